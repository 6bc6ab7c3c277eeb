# All three parts. Give the catalog files with --set-file: see docs/guides/deployment.md.
image:
  repository: registry.example.com/lakegate

secrets:
  env: [lakegate-env]

config:
  catalogs: {lake: lake.properties, tracka: tracka.properties, source: source.properties}
  source:
    connect: {url: "http://connect.example.com:8083"}
  kafka:
    brokers: ["kafka-1.example.com:9092"]
    topics: 'ifs\.IFSAPP\..*'
  track_a:
    user: ${ENV:LAKEGATE_TRACKA_WRITER_USER}
    password: ${ENV:LAKEGATE_TRACKA_WRITER_PASSWORD}
  gateway:
    trino: http://trino.example.com:8080
  exports:
    - tables: [orders_tab]
      to: abfss://erp@acme.dfs.core.windows.net/silver
      auth: key
      every: 5m

bridge:
  secrets: [lakegate-source]

gateway:
  tls: {secret: lakegate-tls}

exportJobs:
  nightly:
    schedule: "0 2 * * *"
    tables: [cft_cost_heavy]
    to: abfss://erp@acme.dfs.core.windows.net/silver
    args: [--auth, key, --bandwidth, 20Mbit/s]
