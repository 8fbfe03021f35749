name: tfkg
services:
  serving:
    image: tensorflow/serving:2.20.0
    platform: linux/amd64
    entrypoint: ["bash", "/models/serve.sh"]
    volumes:
      - .:/models:ro
    ports:
      - "127.0.0.1:${TFKG_GRPC_PORT:-8500}:8500"
      - "127.0.0.1:${TFKG_REST_PORT:-8501}:8501"
