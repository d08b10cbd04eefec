# A stack to try walpost with, not for production: the passwords are public and Kafka has none.
# Start it with: docker compose -f docker/compose.yaml up --build
name: walpost

services:
  postgres:
    image: postgres:17
    command: [postgres, -c, wal_level=logical]
    environment:
      POSTGRES_DB: app
      POSTGRES_PASSWORD: postgres
    volumes:
      - ../sql/outbox.sql:/docker-entrypoint-initdb.d/outbox.sql:ro
    ports: ["127.0.0.1:5432:5432"]
    healthcheck:
      # Over TCP, since the server that runs the first-start scripts has only a Unix socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=postgres]
      interval: 2s
      retries: 60

  kafka:
    image: apache/kafka:4.4.0
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: STACK://:19092,HOST://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: STACK://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: STACK:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: STACK
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_NUM_PARTITIONS: 3
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    ports: ["127.0.0.1:9092:9092"]
    healthcheck:
      test: [CMD, bash, -c, ": </dev/tcp/127.0.0.1/19092"]
      interval: 2s
      retries: 60

  walpost:
    build:
      context: ..
      dockerfile: docker/Dockerfile
    image: walpost:0.1.0
    command: [run, --init]
    environment:
      WALPOST_POSTGRES_URL: postgresql://postgres@postgres/app
      WALPOST_POSTGRES_PASSWORD: postgres
      WALPOST_KAFKA_BROKERS: kafka:19092
      WALPOST_HTTP_LISTEN: 0.0.0.0:9464
    ports: ["127.0.0.1:9464:9464"]
    depends_on:
      postgres: {condition: service_healthy}
      kafka: {condition: service_healthy}
    restart: on-failure
    # Longer than delivery.shutdown_timeout.
    stop_grace_period: 35s
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

  prometheus:
    image: prom/prometheus:v3.5.0
    volumes:
      - ./prometheus:/etc/prometheus:ro
    ports: ["127.0.0.1:9090:9090"]

  grafana:
    image: grafana/grafana:12.1.0
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/walpost/dashboard.json
    volumes:
      - ./grafana:/etc/grafana/walpost:ro
      - ./grafana/datasource.yaml:/etc/grafana/provisioning/datasources/walpost.yaml:ro
      - ./grafana/provider.yaml:/etc/grafana/provisioning/dashboards/walpost.yaml:ro
    ports: ["127.0.0.1:3000:3000"]
