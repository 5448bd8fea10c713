# A fleet on one machine. docs/how-to/operations.md shows how to write the .env that it needs.
name: workyard

x-workyard: &workyard
  build:
    context: .
    dockerfile: deploy/Dockerfile
  env_file:
    - path: .env  # any WORKYARD_* setting
      required: false
  environment: &environment
    WORKYARD_REDIS_URL: redis://:${REDIS_PASSWORD:?set it in .env, as docs/how-to/operations.md shows}@redis:6379/0
  volumes:
    - ${APP_FOLDER:-./examples}:/app:ro  # WORKYARD_APP is imported from here
  depends_on:
    redis:
      condition: service_healthy
  init: true
  restart: unless-stopped
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-checks: &checks
  interval: 15s
  timeout: 10s
  retries: 3
  start_period: 60s

services:
  redis:
    image: redis:8-alpine
    command:
      - redis-server
      - /etc/redis/redis.conf
      - --bind
      - 0.0.0.0
      - --port
      - "6379"
      - --requirepass
      - ${REDIS_PASSWORD:?set it in .env, as docs/how-to/operations.md shows}
      - --appendfsync
      - ${REDIS_APPENDFSYNC:-everysec}
      - --maxmemory
      - ${REDIS_MAXMEMORY:-2gb}
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD}
    volumes:
      - ./deploy/redis.conf:/etc/redis/redis.conf:ro
      - redis-data:/data
    ports: ["127.0.0.1:${REDIS_PORT:-6379}:6379"]
    healthcheck:
      <<: *checks
      interval: 2s
      start_period: 5m  # a large AOF takes a while to load
      test: [CMD-SHELL, "redis-cli -p 6379 ping | grep -q PONG"]
    restart: unless-stopped
    stop_grace_period: 30s

  api:
    <<: *workyard
    command: [workyard, serve, --host, 0.0.0.0, --port, "8000"]
    environment:
      <<: *environment
      WORKYARD_API_TOKENS: ${WORKYARD_API_TOKENS:?set it in .env, as docs/how-to/operations.md shows}
    ports: ["${PUBLISH_ON:-127.0.0.1}:${API_PORT:-8000}:8000"]
    healthcheck:
      <<: *checks
      test: [CMD, python, -c, "import httpx; httpx.get('http://127.0.0.1:8000/readyz', trust_env=False).raise_for_status()"]

  # It has no port and no fixed name, so that `--scale worker=N` works.
  worker:
    <<: *workyard
    command: [workyard, worker, --concurrency, "${WORKER_CONCURRENCY:-4}", --grace, "25"]
    stop_grace_period: 35s  # longer than --grace, or Docker would kill it before it has handed its steps back
    healthcheck:
      <<: *checks
      test: [CMD-SHELL, 'workyard workers --json | grep -qF "@$$(uname -n)\""']  # its heartbeat is in Redis

  flower:
    <<: *workyard
    command: [workyard, flower, --host, 0.0.0.0, --port, "5555"]
    environment:
      <<: *environment
      FLOWER_BASIC_AUTH: ${FLOWER_BASIC_AUTH:?set it in .env, as docs/how-to/operations.md shows}
    ports: ["${PUBLISH_ON:-127.0.0.1}:${FLOWER_PORT:-5555}:5555"]
    healthcheck:
      <<: *checks
      test: [CMD, python, -c, "import httpx; httpx.get('http://127.0.0.1:5555/healthcheck', trust_env=False).raise_for_status()"]

volumes:
  redis-data:
