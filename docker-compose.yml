# A shared MLflow server. Run `make secrets` once, then `docker compose up -d`; see docs/server.md.
name: cicy-mlflow

services:
  postgres:
    image: postgres:17.5
    restart: unless-stopped
    environment:
      POSTGRES_USER: mlflow
      POSTGRES_DB: mlflow
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run make secrets}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=mlflow]
      interval: 5s
      retries: 20

  mlflow:
    build:
      dockerfile_inline: |
        FROM python:3.14.8-slim
        RUN pip install --no-cache-dir "mlflow[auth]==3.19.0" psycopg2-binary==2.9.13
        RUN useradd mlflow && install -d -o mlflow /srv/mlflow
        USER mlflow
    restart: unless-stopped
    depends_on:
      postgres:
        condition: service_healthy
    # Artifacts and the database of logins both land in the working folder, which is a volume.
    working_dir: /srv/mlflow
    volumes:
      - files:/srv/mlflow
    configs:
      - source: auth
        target: /etc/mlflow-auth.ini
    environment:
      MLFLOW_AUTH_CONFIG_PATH: /etc/mlflow-auth.ini
      # libpq reads these, which keeps the password off the command line.
      PGHOST: postgres
      PGPASSWORD: ${POSTGRES_PASSWORD:?run make secrets}
      MLFLOW_AUTH_ADMIN_PASSWORD: ${MLFLOW_AUTH_ADMIN_PASSWORD:?run make secrets}
      MLFLOW_FLASK_SERVER_SECRET_KEY: ${MLFLOW_FLASK_SERVER_SECRET_KEY:?run make secrets}
      MLFLOW_SERVER_ENABLE_JOB_EXECUTION: "false"
      MLFLOW_DISABLE_TELEMETRY: "true"
    command:
      - mlflow
      - server
      - --app-name=basic-auth
      - --backend-store-uri=postgresql+psycopg2://mlflow@/mlflow
      - --artifacts-destination=./artifacts
      - --allowed-hosts=localhost,localhost:*,127.0.0.1,127.0.0.1:*,mlflow:5000,${CICY_HOST:-localhost},${CICY_HOST:-localhost}:*
      # The UI's search is a POST, which is refused from any origin that is not listed.
      - --cors-allowed-origins=http://${CICY_HOST:-localhost}:${CICY_PORT:-5000},https://${CICY_HOST:-localhost}:${CICY_PORT:-5000},http://${CICY_HOST:-localhost},https://${CICY_HOST:-localhost}
      - --workers=2
      # After 5 s by default, uvicorn closes an idle connection and kills a worker that is busy.
      - --uvicorn-opts=--timeout-keep-alive 3600 --timeout-worker-healthcheck 60
      - --host=0.0.0.0
      - --port=5000
    ports:
      - ${CICY_BIND:-127.0.0.1}:${CICY_PORT:-5000}:5000
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import urllib.request; urllib.request.urlopen("http://localhost:5000/health")
      interval: 10s
      start_period: 60s

configs:
  auth:
    content: |
      [mlflow]
      # So that any user can train, register and stack. Deleting needs more.
      default_permission = EDIT
      database_uri = sqlite:///basic_auth.db
      admin_username = admin
      authorization_function = mlflow.server.auth:authenticate_request_basic_auth
      # Hashing the password on each request would add a minute to every run.
      auth_cache_ttl_seconds = 60

volumes:
  database:
  files:
