# A Ray cluster, MLflow on PostgreSQL, and the nightly job. docs/clusters.md explains it.
name: writerid-bench

x-cpu-image: &cpu-image
  build:
    context: ..
    dockerfile: docker/Dockerfile
    args: {TORCH: cpu, USER_ID: "${USER_ID:-1000}"}
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-ray-token: &ray-token
  RAY_AUTH_MODE: token
  RAY_AUTH_TOKEN: ${RAY_AUTH_TOKEN:?put a secret in docker/.env}

x-ray-node: &ray-node
  <<: *cpu-image
  environment: *ray-token
  # Ray keeps decoded images and features here, and Docker's default is 64 MB. Under 10 GB, Ray on
  # a large host uses the disk instead. This is a limit, and takes no memory until it is filled.
  shm_size: ${SHM_SIZE:-16gb}
  networks: [cluster]

x-checks: &checks
  interval: 5s
  start_period: 2m

x-worker: &worker
  <<: *ray-node
  restart: unless-stopped
  depends_on:
    ray-head: {condition: service_healthy}
  healthcheck:
    <<: *checks
    test: [CMD, bash, -c, ": </dev/tcp/$$HOSTNAME/6380"]

services:
  postgres:
    image: postgres:17-bookworm
    restart: unless-stopped
    environment:
      POSTGRES_USER: mlflow
      POSTGRES_DB: mlflow
      POSTGRES_PASSWORD: &password ${POSTGRES_PASSWORD:?put a secret in docker/.env}
    volumes: ["postgres:/var/lib/postgresql/data"]
    networks: [database]
    healthcheck:
      <<: *checks
      # Over TCP: while it sets itself up, it already answers on its socket.
      test: [CMD, pg_isready, --host=postgres, --port=5432, --username=mlflow]

  mlflow:
    <<: *cpu-image
    restart: unless-stopped
    command:
      - mlflow
      - server
      - --backend-store-uri=postgresql+psycopg://mlflow@postgres:5432/mlflow
      - --artifacts-destination=/var/artifacts
      - --host=0.0.0.0
      - --port=5000
      - --allowed-hosts=mlflow:5000,localhost:*,127.0.0.1:*
      - --cors-allowed-origins=http://mlflow:5000
      - --workers=${MLFLOW_WORKERS:-2}
    environment:
      PGPASSWORD: *password
      MLFLOW_DISABLE_TELEMETRY: "true"
      MLFLOW_SERVER_ENABLE_JOB_EXECUTION: "false"
    ports: ["127.0.0.1:5000:5000"]
    volumes: ["artifacts:/var/artifacts"]
    networks: [cluster, database]
    depends_on:
      postgres: {condition: service_healthy}
    healthcheck:
      <<: *checks
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://mlflow:5000/health')"]

  ray-head:
    <<: *ray-node
    restart: unless-stopped
    command: [writerid-bench, node, --head, --port=6379, --num-cpus=0, --num-gpus=0]
    healthcheck:
      <<: *checks
      test: [CMD, bash, -c, ": </dev/tcp/$$HOSTNAME/6379"]

  cpu-worker:
    <<: *worker
    command:
      - writerid-bench
      - node
      - --address=ray-head:6379
      - --node-manager-port=6380
      - --num-cpus=${WORKER_CPUS:-4}
      - --num-gpus=0

  gpu-worker:
    <<: *worker
    profiles: [gpu]
    build:
      context: ..
      dockerfile: docker/Dockerfile
      args: {TORCH: cuda, USER_ID: "${USER_ID:-1000}"}
    command:
      - gpu-node.sh
      - /var/gpu-claims
      - --address=ray-head:6379
      - --node-manager-port=6380
      - --num-cpus=${WORKER_CPUS:-4}
    volumes: ["gpu-claims:/var/gpu-claims"]
    deploy:
      replicas: ${GPU_WORKERS:-1}
      resources:
        reservations:
          devices: [{driver: nvidia, count: all, capabilities: [gpu]}]

  nightly:
    <<: *ray-node
    profiles: [nightly]
    command:
      - nightly.sh
      - ray-head:6379
      - http://mlflow:5000
      - /mnt/sweeps
      - /var/workspace
      - /mnt/site/leaderboard
    environment:
      <<: *ray-token
      HF_HOME: /var/workspace/cache/hub
      XDG_CONFIG_HOME: /var/workspace/config
    volumes:
      - workspace:/var/workspace
      - ${DATASETS:?name the folder of datasets in docker/.env}:/mnt/data:ro
      - ${SWEEPS:?name the folder of sweep files in docker/.env}:/mnt/sweeps:ro
      - ${SITE:?name a folder for the leaderboard in docker/.env}:/mnt/site
    depends_on:
      cpu-worker: {condition: service_healthy}
      gpu-worker: {condition: service_healthy, required: false}
      mlflow: {condition: service_healthy, required: false}

networks:
  cluster:
  database: {internal: true}

volumes:
  postgres:
  artifacts:
  workspace:
  gpu-claims:
