# A secret is always a reference, {name: SECRET, key: KEY}, to a Secret in the release's namespace.

image:
  # Build it from deploy/Dockerfile, and push it to your own registry.
  repository: draftgate
  # The default is the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# The text of the TOML config, as from `--set-file config=draftgate.toml`. The services reload a change.
# A source's `rate_limit` holds in each pod of intake and of mcp, so divide what you want by their number.
config: ""

# The text of each schema file that the config names, by its file name, as from
# `--set-file 'schemas.refund\.json=refund.json'`. They are put beside the config.
schemas: {}

# The secrets that the config names, each given only to the services listed:
#   CRM_TOKEN: {name: crm, key: token, services: [intake, review]}             "env:CRM_TOKEN"
#   SMTP_PASSWORD: {name: smtp, key: password, services: [sender], file: true} "file:/secrets/SMTP_PASSWORD"
# A changed Secret is reloaded if it has `file: true`. A variable changes only with a new pod.
secrets: {}

nats:
  url: nats://nats:4222
  # For streams that are yet to be created. Use 3 on a cluster of NATS 2.10.27 or later.
  streamReplicas: 1
  # Sign in with `user` and `password`, with `creds`, or with `nkey`. All but `user` are secrets.
  user: ""
  password: {}
  creds: {}
  nkey: {}
  # TLS: the server's authority, and a client certificate with its key.
  ca: {}
  cert: {}
  key: {}

postgres:
  # A URL with no password in it, and the `password` secret. If it is empty, `urlSecret` is used.
  url: ""
  password: {}
  urlSecret: {name: draftgate, key: database-url}
  # The server's authority. It makes `verify-full` the default sslmode.
  ca: {}

# One NATS and one Postgres pod in place of the two sections above, with no TLS and no backups.
trial:
  enabled: false
  storageClass: ""
  # Adds the NATS user `consumer`, for sends that you deliver yourself. It is fixed at the first install.
  consumer: false
  nats:
    image: nats:2.15-alpine
    storage: 5Gi
    resources:
      requests: {cpu: 100m, memory: 128Mi}
      limits: {memory: 1Gi}
  postgres:
    image: postgres:18
    storage: 5Gi
    resources:
      requests: {cpu: 100m, memory: 256Mi}
      # Its buffers grow with the data, to the 2 GB of files/postgres.conf.
      limits: {memory: 3Gi}

# A job that runs before each install and upgrade. Without it, and in a trial, the services migrate.
migration:
  enabled: true
  deadlineSeconds: 900

log:
  level: info
  format: json

# Where OpenTelemetry traces go.
otlpEndpoint: ""

# For every service. A key under `services.NAME` replaces the same key here.
defaults:
  replicas: 1
  resources:
    requests: {cpu: 50m, memory: 64Mi}
    limits: {memory: 512Mi}
  # {minReplicas, maxReplicas, cpuPercent} replaces `replicas` with an autoscaler.
  autoscaling: {}
  # Allows one pod at a time to be evicted.
  disruptionBudget: false
  # With `networkPolicy.enabled`, these rules and DNS are all that it may reach. Empty means anything.
  egress: []
  env: []
  podAnnotations: {}
  podLabels: {}
  serviceAccountName: ""
  priorityClassName: ""
  nodeSelector: {}
  tolerations: []
  affinity: {}

# Each also takes `enabled: false`.
services:
  intake: {}
  projector: {}
  approver: {}
  review: {}
  drafter: {}
  notifier: {}
  sender: {}
  # For agents. Before you enable it, add `mcp` to the `services` of every source's token.
  mcp: {enabled: false}

# The two may share a host, or differ in host and class so that only intake is public.
ingress:
  intake:
    enabled: false
    host: ""
    className: ""
    annotations: {}
    tlsSecret: ""
    # /mcp is routed here too, if that service is enabled.
    # Routes of review that producers need. Add /v1/slack/interactions if Slack cannot reach review's host.
    reviewPaths: [/v1/receipts, /v1/tickets, /v1/claims, /v1/files]
  review:
    enabled: false
    host: ""
    className: ""
    annotations: {}
    tlsSecret: ""

# Lists of NetworkPolicy peers. Whoever is not listed is shut out.
networkPolicy:
  enabled: false
  intakeFrom: []
  reviewFrom: []
  mcpFrom: []
  metricsFrom: []
  # Who else may reach a trial's NATS.
  consumerFrom: []

# These two need the Prometheus operator.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
prometheusRule:
  enabled: false
  labels: {}
