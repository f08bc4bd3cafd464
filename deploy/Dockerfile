# Two images, for amd64 and arm64. From the repository's root:
#   docker buildx build --platform linux/amd64,linux/arm64 -f deploy/Dockerfile --target server -t facequorum-server .
#   docker buildx build --platform linux/amd64,linux/arm64 -f deploy/Dockerfile --target client -t facequorum-client .
FROM --platform=$BUILDPLATFORM python:3.14-slim-bookworm AS wheel
COPY . /source
RUN pip wheel --no-cache-dir --no-deps --wheel-dir /wheel /source

FROM python:3.14-slim-bookworm AS base
# A new volume takes its owner from the folder that it is mounted on.
RUN useradd --uid 10001 --home-dir /var/lib/facequorum facequorum \
    && install -d -m 700 -o facequorum /var/lib/facequorum /etc/facequorum/ray /etc/facequorum/tls
ENV HOME=/var/lib/facequorum \
    FACEQUORUM_TLS=/etc/facequorum/tls
WORKDIR /var/lib/facequorum
ENTRYPOINT ["facequorum"]

FROM base AS client
RUN --mount=from=wheel,source=/wheel,target=/wheel pip install --no-cache-dir --only-binary :all: /wheel/*.whl
USER 10001
CMD ["status"]

FROM base AS server
RUN --mount=from=wheel,source=/wheel,target=/wheel \
    pip install --no-cache-dir --only-binary :all: "$(echo /wheel/*.whl)[server]"
ENV FACEQUORUM_DATA=/var/lib/facequorum/data \
    FACEQUORUM_LISTEN=0.0.0.0:50551 \
    FACEQUORUM_MONITOR_LISTEN=127.0.0.1:50590 \
    FACEQUORUM_LOG_FORMAT=json \
    RAY_USAGE_STATS_ENABLED=0
USER 10001
EXPOSE 50551 50580
HEALTHCHECK --interval=10s --start-period=3m CMD ["python", "-c", "import http.client, os, sys; link = http.client.HTTPConnection(os.environ['FACEQUORUM_MONITOR_LISTEN']); link.request('GET', '/readyz'); sys.exit(link.getresponse().status != 200)"]
CMD ["serve"]
