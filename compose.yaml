# The production set-up of docs/deployment.md. Put POSTGRES_PASSWORD and any settings in .env.
x-fairweather: &fairweather
  build: .
  env_file: .env
  environment:
    DATABASE_URL: postgres://fairweather:${POSTGRES_PASSWORD:?set it in .env}@postgres/fairweather
    REDIS_URL: redis://redis/0
  volumes: [data:/data]
  restart: unless-stopped
  depends_on:
    migrate: {condition: service_completed_successfully}
    redis: {condition: service_started}

services:
  migrate:
    <<: *fairweather
    command: fairweather migrate
    restart: "no"
    depends_on:
      postgres: {condition: service_healthy}
  web:
    <<: *fairweather
    command: gunicorn -c python:scheduler_site.gunicorn_conf --bind 0.0.0.0:8000
    ports: ["127.0.0.1:8000:8000"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/healthz')"]
      start_period: 30s
  rounds:
    <<: *fairweather
    command: celery -A scheduler_site worker -Q rounds -c 2
  polls:
    <<: *fairweather
    command: celery -A scheduler_site worker -Q polls -c 4
  analysis:
    <<: *fairweather
    command: celery -A scheduler_site worker -Q analysis -c 2
  beat:
    <<: *fairweather
    command: celery -A scheduler_site beat

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: fairweather
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes: [postgres:/var/lib/postgresql/data]
    restart: unless-stopped
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, fairweather]
      interval: 2s
      retries: 30
  redis:
    image: redis:7
    command: [redis-server, --save, ""]
    restart: unless-stopped

volumes:
  data:
  postgres:
