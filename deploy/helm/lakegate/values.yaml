image:
  # No public image exists. Build it from the Dockerfile, and push it to your own registry.
  repository: lakegate
  # The default is the chart's appVersion. A digest wins over the tag.
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# lakegate.yaml. As under `lakegate run`, a part runs if it has a section: the bridge for `kafka`, the gateway for
# `gateway.trino` or `.clusters`, and the exporter for `exports`. The chart sets data_dir, the listeners, and the
# gateway's TLS, tokens and replicas. Write each secret as ${ENV:NAME}.
config: {}

# With true, running pods take up a changed table, group, export or share by themselves, and keep their old config if the new
# one is bad. Any other change still restarts them.
reloadConfig: false

# Files to mount beside lakegate.yaml, by name: Trino's catalog files, CA certificates, and gold's SQL,
# with `gold: {dir: .}`. Gold runs in the bridge's pods.
files: {}

# The chart holds no secret. It refers to Secrets that you have made.
secrets:
  # Each key of these becomes a variable in every pod. Unless only the gateway runs, one must be
  # LAKEGATE_METRICS_TOKEN, 16 or more random characters, with which the pods ask each other for their status.
  env: []
  # Each key of these becomes the file /etc/lakegate-secrets/SECRET/KEY in every pod.
  files: []

# Variables that aren't secret, such as TZ or HTTPS_PROXY.
env: {}

bridge:
  replicas: 1
  # As secrets.env, but for the bridge's pods alone. The source's password belongs here: no other part reads the source.
  secrets: []
  # For each replica's key index. Use a fast disk; its loss costs only the time to rebuild it.
  storage: {size: 50Gi, className: ""}
  resources:
    requests: {cpu: "2", memory: 2Gi}
    limits: {memory: 4Gi}
  pod: {} # annotations, labels, nodeSelector, tolerations, affinity, priorityClassName

gateway:
  replicas: 2
  # The Secret whose key tokens.json is the file that `lakegate token create` writes. It may come later.
  # The default is RELEASE-tokens.
  tokensSecret: ""
  tls:
    # A Secret with tls.crt and tls.key. With several replicas, the certificate must also cover
    # *.RELEASE-gateway-peers.NAMESPACE.svc, and the key caKey must hold its CA. An empty caKey trusts the image's CAs.
    secret: ""
    caKey: ca.crt
    # Or: the Ingress or load balancer has the certificate, and the pods speak plain HTTP.
    atProxy: false
  service: {type: ClusterIP, port: 8443, annotations: {}, loadBalancerSourceRanges: []}
  # Unless tls.atProxy is set, the controller must speak HTTPS to the pods, and many need an annotation for that.
  # For ingress-nginx it is nginx.ingress.kubernetes.io/backend-protocol: HTTPS.
  ingress: {host: "", className: "", tlsSecret: "", annotations: {}}
  # For each replica's spool, audit log and share cache. By default the spool and each share's cache may take
  # 50 GiB, and the audit log has no limit until config.gateway.audit_bytes gives it one.
  storage: {size: 120Gi, className: ""}
  resources:
    requests: {cpu: "1", memory: 1Gi}
    limits: {memory: 4Gi}
  # Keep it above gateway.drain_timeout.
  terminationGracePeriodSeconds: 60
  pod: {}

# The pod that follows config.exports, and those of the jobs below.
exporter:
  # For the row indexes, of up to 20 bytes for each exported row. A job gets as much of its node's disk, and keeps nothing.
  storage: {size: 50Gi, className: ""}
  resources:
    requests: {cpu: 500m, memory: 512Mi}
    limits: {memory: 2Gi}
  pod: {}

# Exports as CronJobs, by name. Each runs `lakegate export TABLES --to TO ARGS`.
#   nightly: {schedule: "0 2 * * *", timeZone: Europe/Warsaw, tables: [orders_tab], to: "abfss://...", args: [--auth, sas]}
exportJobs: {}

# Space in /tmp, where an export builds its files.
tmpSize: 4Gi

metrics:
  port: 9470
  # A PodMonitor needs the Prometheus operator.
  podMonitor: {enabled: false, labels: {}}

serviceAccount:
  # For Azure workload identity, say.
  annotations: {}

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}

securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
