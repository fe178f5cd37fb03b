# A guarded replica of a managed database; docs/replica.md has the rest. From the project's root, with policy/guard.yaml there:
#   export POSTGRES_PASSWORD=... COPILOT_GUARD_SOURCE_URL=postgresql://app:...@shop.example.com/shop?sslmode=require
#   export COMPOSE_FILE=docker/replica.compose.yaml
#   docker compose up --build --wait
#   docker compose exec replica createuser --pwprompt --role pg_read_all_data llm
#   docker compose exec replica copilot-guard replica create --policy /policy/guard.yaml
# Run `copilot-guard replica drop` before `docker compose down --volumes`, or the source keeps WAL for a replica that is gone.
name: copilot-guard-replica

services:
  replica:
    build:
      context: ..
      dockerfile: docker/Dockerfile
      args:
        # No older than the source.
        PG_VERSION_TAG: ${PG_VERSION_TAG:-18}
    # While it is down, the source holds WAL for it.
    restart: unless-stopped
    shm_size: 1gb
    ports:
      - 127.0.0.1:${REPLICA_PORT:-5432}:5432
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set a password for the replica's superuser}
      PGDATA: /replica/data
      PGUSER: postgres
      COPILOT_GUARD_DATABASE_URL: postgresql://postgres@/postgres
      COPILOT_GUARD_SOURCE_URL: ${COPILOT_GUARD_SOURCE_URL:?set the URL of the managed database}
    volumes:
      - data:/replica
      # The folder, as a container keeps the old version of a single file that an editor or git replaces.
      - ${POLICY_FOLDER:-../policy}:/policy:ro
      - ./replica.sql:/docker-entrypoint-initdb.d/replica.sql:ro
    healthcheck:
      # The server listens on TCP only once it is set up.
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, postgres]
      interval: 2s
      retries: 30

volumes:
  data:
