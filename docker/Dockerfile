# Build from the repository's root: docker build -f docker/Dockerfile --build-arg TORCH=cuda .
ARG TORCH=cpu

FROM python:3.14-slim-bookworm AS base
ENV PYTHONUNBUFFERED=1 \
    PIP_NO_CACHE_DIR=1 \
    PIP_ROOT_USER_ACTION=ignore \
    PIP_CONSTRAINT=/opt/requirements.lock
COPY requirements.lock /opt/

FROM base AS cpu
RUN pip install --no-deps --index-url https://download.pytorch.org/whl/cpu torch torchvision

# These wheels bring CUDA's libraries. The host needs only its driver and container toolkit.
FROM base AS cuda
RUN pip install torch torchvision

FROM ${TORCH} AS program
RUN --mount=target=/source pip install '/source[postgresql]'
COPY --chmod=755 docker/*.sh /usr/local/bin/
# A new volume takes the owner of the folder that it covers.
ARG USER_ID=1000
RUN useradd --create-home --no-log-init --uid "${USER_ID}" writerid \
    && install -d -o writerid /var/workspace /var/artifacts /var/gpu-claims
USER ${USER_ID}
WORKDIR /var/workspace
CMD ["writerid-bench", "--help"]

# With --target kuberay. KubeRay starts Ray itself, probes it with wget, and submits to its job server.
FROM program AS kuberay
USER root
RUN apt-get update && apt-get install --yes --no-install-recommends wget \
    && rm -rf /var/lib/apt/lists/* \
    && pip install 'ray[default]'
ENV RAY_USAGE_STATS_ENABLED=0 \
    MALLOC_MMAP_THRESHOLD_=1073741824 \
    MALLOC_TRIM_THRESHOLD_=1073741824 \
    MALLOC_ARENA_MAX=1
ARG USER_ID=1000
USER ${USER_ID}

FROM program
