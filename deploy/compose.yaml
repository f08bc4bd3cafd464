# A gateway, Ray's head and two workers. See docs/guides/deployment.md.
name: facequorum

x-image: &image
  image: facequorum-server
  pull_policy: never # the service `node-secrets` builds it
  init: true
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-ray: &ray
  <<: *image
  restart: unless-stopped
  shm_size: 1gb
  tmpfs: [/tmp]
  networks: [ray]
  volumes: ["ray-secrets:/etc/facequorum/ray:ro"]
  environment: &ray-environment
    FACEQUORUM_RAY_SECRETS: /etc/facequorum/ray # the token, and the authority for TLS
    RAY_USAGE_STATS_ENABLED: "0"

services:
  node-secrets:
    <<: *image
    # Only this service builds, because Compose can fail when several build one tag.
    build: {context: .., dockerfile: deploy/Dockerfile, target: server}
    command: [node-secrets, /etc/facequorum/ray]
    network_mode: none
    volumes: ["ray-secrets:/etc/facequorum/ray"]
    healthcheck: {disable: true}

  certs:
    <<: *image
    command: [certs, /etc/facequorum/tls, --host, "${FACEQUORUM_HOST:-localhost}"]
    network_mode: none
    volumes: ["tls:/etc/facequorum/tls"]
    healthcheck: {disable: true}

  head:
    <<: *ray
    command: [node, --head, "head:6379", --cores, "0"]
    depends_on:
      node-secrets: {condition: service_completed_successfully}

  worker:
    <<: *ray
    command: [node, --join, "head:6379"]
    deploy: {replicas: 2}
    depends_on:
      head: {condition: service_healthy}

  server:
    <<: *ray
    command: [serve, --ray, "head:6379", --web-listen, "0.0.0.0:50580", --web-host, "${FACEQUORUM_HOST:-localhost}"]
    networks: [ray, default]
    ports: ["${FACEQUORUM_BIND:-127.0.0.1}:50551:50551", "${FACEQUORUM_BIND:-127.0.0.1}:50580:50580"]
    stop_grace_period: 40s
    environment:
      <<: *ray-environment
      FACEQUORUM_DATABASE: "${FACEQUORUM_DATABASE:-}" # empty for SQLite
    volumes:
      - "ray-secrets:/etc/facequorum/ray:ro"
      - "tls:/etc/facequorum/tls:ro"
      - "home:/var/lib/facequorum"
    depends_on:
      certs: {condition: service_completed_successfully}
      worker: {condition: service_healthy}

networks:
  ray: {internal: true} # no way in or out

volumes:
  home: {}
  ray-secrets: {}
  tls: {}
