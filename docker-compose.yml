# docker compose up                                             on the CPU
# docker compose up seesay-gpu                                  on an NVIDIA GPU
# docker compose up seesay-ray ray-worker --scale ray-worker=2  on Ray
x-service: &service
  build: { context: ., target: cpu }
  init: true
  restart: unless-stopped
  # Open events get their final captions first.
  stop_grace_period: 45s
  ports: ["127.0.0.1:8000:8000"]
  environment: { SEESAY_TOKEN: "${SEESAY_TOKEN:-}", SEESAY_WORKERS: "${SEESAY_WORKERS:-}" }
  volumes: [data:/data, models:/models]

services:
  seesay: *service

  seesay-gpu:
    <<: *service
    profiles: [gpu]
    build: { context: ., target: gpu }
    deploy:
      resources:
        reservations:
          devices: [{ driver: nvidia, count: 1, capabilities: [gpu] }]

  # The gateway's node is Ray's head, and takes no worker. It makes Ray's token on its first start.
  seesay-ray:
    <<: *service
    profiles: [ray]
    shm_size: 512mb
    environment: { SEESAY_TOKEN: "${SEESAY_TOKEN:-}", SEESAY_RAY_ADDRESS: auto, RAY_AUTH_MODE: token }
    volumes: [data:/data, models:/models, ray-token:/home/seesay/.ray]
    command:
      - sh
      - -c
      - >-
        ray get-auth-token --generate >/dev/null &&
        ray start --head --num-cpus=0 --num-gpus=0 --include-dashboard=false --object-store-memory=200000000 &&
        exec seesay serve

  # It is restarted until the head and its token are there.
  ray-worker:
    build: { context: ., target: cpu }
    profiles: [ray]
    init: true
    restart: unless-stopped
    shm_size: 512mb
    healthcheck: { disable: true }
    environment: { RAY_AUTH_MODE: token }
    volumes: [models:/models, "ray-token:/home/seesay/.ray:ro"]
    command: ray start --block --address=seesay-ray:6379 --num-cpus=2 --object-store-memory=200000000

volumes:
  data:
  models:
  ray-token:
