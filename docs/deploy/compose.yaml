# Unbuilt: no container engine has run this file yet.
#
# Put POSTGRES_PASSWORD, REDIS_PASSWORD and JEVMEMORY_SECRET_KEY, each from `openssl rand -hex 32`,
# in a file that only you can read. Then, from the repository's root:
#
#   docker compose -f docs/deploy/compose.yaml --env-file THAT_FILE up
#
# The first start prints an operator's login and an API key.
name: jevmemory

services:
  jevmemory:
    build:
      context: ../..
      dockerfile: docs/deploy/Dockerfile
    command: [serve, --host, 0.0.0.0, --workers, "2"]
    environment:
      DATABASE_URL: postgres://jevmemory:${POSTGRES_PASSWORD:?}@postgres/jevmemory
      REDIS_URL: redis://:${REDIS_PASSWORD:?}@redis/0
      JEVMEMORY_SECRET_KEY: ${JEVMEMORY_SECRET_KEY:?}
      JEVMEMORY_ALLOWED_HOSTS: ${JEVMEMORY_ALLOWED_HOSTS:-}
      JEVMEMORY_TLS_PROXY: ${JEVMEMORY_TLS_PROXY:-}
    ports: ["127.0.0.1:8000:8000"]
    volumes: ["data:/data"]
    depends_on:
      postgres: { condition: service_healthy }
      redis: { condition: service_started }
    restart: unless-stopped
    stop_grace_period: 30s

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: jevmemory
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, jevmemory]
      interval: 2s
      retries: 30
    restart: unless-stopped

  redis:
    image: redis:7
    # Only a cache. It holds recent messages, so it writes nothing to disk.
    command: >
      redis-server --requirepass ${REDIS_PASSWORD:?} --save "" --maxmemory 256mb --maxmemory-policy allkeys-lru
    restart: unless-stopped

volumes:
  data:
  postgres:
