# /etc/lakegate/lakegate.yaml, for the systemd units and the compose file. A part runs if it has a section, so remove
# those that you don't need. Secrets go in lakegate.env. docs/reference/configuration.md has every key.
data_dir: /var/lib/lakegate

catalogs:
  # The same files that Trino reads.
  lake: lake.properties
  tracka: tracka.properties
  # The database that Debezium captures: see docs/guides/source.md. Don't give this file to Trino.
  source: source.properties

kafka:
  brokers: ["kafka.example.com:9092"]
  topics: 'ifs\.IFSAPP\..*'

# What the connectors on this Kafka Connect mask or leave out is never read from the source.
source:
  connect: {url: "http://connect.example.com:8083"}

track_a:
  user: ${ENV:LAKEGATE_TRACKA_WRITER_USER}
  password: ${ENV:LAKEGATE_TRACKA_WRITER_PASSWORD}

gateway:
  trino: http://trino.example.com:8080
  listen: ":8443"
  auth: token
  tls: {cert: tls.crt, key: tls.key}

# /metrics, /livez and /readyz, without authentication. Keep this port inside the site.
metrics:
  listen: ":9470"
