# Start with `deploy/up`, which makes the secrets. Secrets that your config names go into
# web.env, drafter.env, notifier.env or sender.env, so that each reaches only its service.
name: draftgate

x-environment: &environment
  DRAFTGATE_CONFIG: /etc/draftgate/draftgate.toml
  DRAFTGATE_LISTEN: 0.0.0.0:8470
  DRAFTGATE_METRICS_LISTEN: 0.0.0.0:9470
  DRAFTGATE_LOG_FORMAT: ${DRAFTGATE_LOG_FORMAT:-text}
  DRAFTGATE_WAIT_FOR_SERVERS: 1m
  # Passed on only if it is set.
  OTEL_EXPORTER_OTLP_ENDPOINT:
  DATABASE_URL: postgres://draftgate@postgres:5432/draftgate
  PGPASSWORD: ${POSTGRES_PASSWORD:?run deploy/up}
  NATS_URL: nats://nats:4222
  NATS_USER: services
  NATS_PASSWORD: ${NATS_SERVICES_PASSWORD:?run deploy/up}

x-draftgate: &draftgate
  image: draftgate
  pull_policy: never
  environment: *environment
  volumes:
    # The mount of a single file would keep the old one when an editor replaces it.
    - ./config:/etc/draftgate:ro
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-service: &service
  <<: *draftgate
  restart: unless-stopped
  # A service drains within 25 seconds.
  stop_grace_period: 30s
  depends_on:
    migrate: {condition: service_completed_successfully}
  healthcheck:
    test: [CMD, draftgate, ready]
    interval: 5s
    timeout: 5s
    start_period: 1m

services:
  nats:
    image: nats:2.15-alpine
    command: [--config, /etc/nats/nats.conf, --port, "4222", --http_port, "8222"]
    environment:
      NATS_SERVICES_PASSWORD: ${NATS_SERVICES_PASSWORD:?run deploy/up}
      NATS_PRODUCER_PASSWORD: ${NATS_PRODUCER_PASSWORD:?run deploy/up}
      NATS_REVIEWER_PASSWORD: ${NATS_REVIEWER_PASSWORD:?run deploy/up}
      # An older .env lacks it, and an empty one would let anyone in.
      NATS_CONSUMER_PASSWORD: ${NATS_CONSUMER_PASSWORD:-${NATS_SERVICES_PASSWORD}}
    labels:
      draftgate.config-sum: ${NATS_CONFIG_SUM:-}
    volumes:
      - ./nats.conf:/etc/nats/nats.conf:ro
      - nats:/data
    ports: ["${NATS_PUBLISH:-127.0.0.1:4222}:4222"]
    restart: unless-stopped
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8222/healthz"]
      interval: 5s
      start_period: 1m

  postgres:
    image: postgres:18
    command: [-c, config_file=/etc/postgresql/postgres.conf, -c, "listen_addresses=*"]
    environment:
      POSTGRES_USER: draftgate
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run deploy/up}
    labels:
      draftgate.config-sum: ${POSTGRES_CONFIG_SUM:-}
    volumes:
      - ./helm/files/postgres.conf:/etc/postgresql/postgres.conf:ro
      - postgres:/var/lib/postgresql
    shm_size: 256mb
    restart: unless-stopped
    healthcheck:
      # Over TCP, since the image's first, temporary server listens only on its socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --port, "5432", --username, draftgate]
      interval: 5s
      start_period: 1m

  migrate:
    <<: *draftgate
    # The other services run the image that is built here.
    build: {context: .., dockerfile: deploy/Dockerfile}
    pull_policy: build
    command: [migrate]
    depends_on:
      nats: {condition: service_healthy}
      postgres: {condition: service_healthy}

  # Intake, review and mcp share a process, so that one address serves the whole API without a proxy.
  web:
    <<: *service
    command: [serve, intake, review, mcp, --no-migrate]
    environment:
      <<: *environment
      ADMIN_TOKEN: ${ADMIN_TOKEN:?run deploy/up}
      DEMO_TOKEN: ${DEMO_TOKEN:?run deploy/up}
    env_file: [{path: web.env, required: false}]
    ports: ["${DRAFTGATE_PUBLISH:-127.0.0.1:8470}:8470"]

  projector:
    <<: *service
    command: [serve, projector, --no-migrate]

  approver:
    <<: *service
    command: [serve, approver, --no-migrate]

  drafter:
    <<: *service
    command: [serve, drafter, --no-migrate]
    env_file: [{path: drafter.env, required: false}]

  notifier:
    <<: *service
    command: [serve, notifier, --no-migrate]
    env_file: [{path: notifier.env, required: false}]

  sender:
    <<: *service
    command: [serve, sender, --no-migrate]
    env_file: [{path: sender.env, required: false}]

volumes:
  nats:
  postgres:
