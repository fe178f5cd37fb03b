# The example shop with its guarded role. From the project's root:
#   docker compose -f docker/compose.yaml up --build --wait
#   docker compose -f docker/compose.yaml exec shop psql -U llm postgres
#   docker compose -f docker/compose.yaml down --volumes
name: copilot-guard-demo

services:
  shop:
    build:
      context: ..
      dockerfile: docker/Dockerfile
    # It asks for no password, so it gets no network.
    network_mode: none
    environment:
      POSTGRES_HOST_AUTH_METHOD: trust
    volumes:
      - ../examples/shop:/docker-entrypoint-initdb.d:ro
    healthcheck:
      # The server listens on TCP only once the shop is loaded.
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, postgres]
      interval: 2s
      retries: 30
