# One gateway, its PostgreSQL and Prometheus. docs/deployment.md has the steps.
name: remit

x-password: &password ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD in .env, beside this file}

services:
  remit:
    build: ../..
    environment:
      PGPASSWORD: *password
      HOME: /tmp
    env_file:
      - {path: upstreams.env, required: false} # the ${NAMES} in remit.yaml
    volumes:
      - ./remit:/etc/remit:ro # the folder, since a mounted file does not follow an editor's save
      - state:/var/lib/remit
    ports:
      - 127.0.0.1:8080:8080
      - 127.0.0.1:8081:8081
    networks: [default, database]
    depends_on:
      postgres: {condition: service_healthy}
    init: true
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    stop_grace_period: 40s # calls drain for 25, and then the trail is sealed
    restart: unless-stopped

  postgres:
    image: postgres:18
    environment:
      POSTGRES_USER: remit_owner
      POSTGRES_PASSWORD: *password
      POSTGRES_DB: remit
      POSTGRES_INITDB_ARGS: --encoding=UTF8
    volumes:
      - database:/var/lib/postgresql
    networks: [database]
    healthcheck:
      # Over TCP, which the server that only creates the database does not answer.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=remit_owner, --dbname=remit]
      interval: 2s
      retries: 30
    shm_size: 256mb
    restart: unless-stopped

  prometheus:
    image: prom/prometheus:v3.5.0
    volumes:
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ../prometheus/alerts.yml:/etc/prometheus/alerts.yml:ro
      - metrics:/prometheus
    ports:
      - 127.0.0.1:9090:9090
    restart: unless-stopped

networks:
  database: {internal: true}

volumes:
  database:
  metrics:
  state:
