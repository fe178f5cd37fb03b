# The official image with the extension and the command. From the project's root:
#   docker build -f docker/Dockerfile --build-arg PG_VERSION_TAG=18 -t copilot-guard .
ARG PG_VERSION_TAG=18

FROM postgres:${PG_VERSION_TAG}-bookworm AS build
COPY . /src
WORKDIR /src
RUN scripts/install-packages.sh package && make deb DIST=/packages

FROM postgres:${PG_VERSION_TAG}-bookworm
RUN --mount=from=build,source=/packages,target=/packages \
    apt-get update && apt-get install -y --no-install-recommends ca-certificates /packages/*.deb && \
    rm -rf /var/lib/apt/lists/*
CMD ["postgres", "-c", "shared_preload_libraries=copilot_guard"]
