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

FROM ${TORCH}
RUN --mount=target=/source pip install '/source[postgresql]'
COPY --chmod=755 docker/*.sh /usr/local/bin/
# A new volume takes the owner of the folder that it covers.
ARG USER_ID=1000
RUN useradd --create-home --no-log-init --uid "${USER_ID}" writerid \
    && install -d -o writerid /var/workspace /var/artifacts /var/gpu-claims
USER ${USER_ID}
WORKDIR /var/workspace
CMD ["writerid-bench", "--help"]
