# docker build --target cpu --tag seesay .
# docker build --target gpu --tag seesay:gpu .
FROM python:3.11-slim AS base
LABEL org.opencontainers.image.title="Seesay" \
      org.opencontainers.image.licenses="Apache-2.0 AND GPL-3.0-or-later" \
      org.opencontainers.image.description="Holds PyAV's build of FFmpeg, with the GPL encoders x264 and x265."
ENV PIP_NO_CACHE_DIR=1 SEESAY_HOST=0.0.0.0 SEESAY_DATA_DIR=/data SEESAY_MODELS_DIR=/models RAY_USAGE_STATS_ENABLED=0
RUN useradd --create-home --uid 1000 seesay && install --directory --owner seesay /data /models /home/seesay/.ray
VOLUME /data /models
EXPOSE 8000
HEALTHCHECK --start-period=30s CMD ["python", "-c", "import urllib.request as web; web.urlopen('http://127.0.0.1:8000/healthz')"]
CMD ["seesay", "serve"]

FROM base AS gpu
# Without a card it then stops with the reason, and does not run on the CPU.
ENV SEESAY_DEVICE=cuda
RUN --mount=target=/source pip install --constraint /source/constraints.txt '/source[gpu,other-models,ray]'
USER seesay

FROM base AS cpu
# PyPI's torch brings 4 GB of NVIDIA's libraries.
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
RUN --mount=source=constraints.txt,target=/constraints.txt \
    pip install --constraint /constraints.txt --no-deps --index-url "$TORCH_INDEX" torch
RUN --mount=target=/source pip install --constraint /source/constraints.txt '/source[ray]'
USER seesay
