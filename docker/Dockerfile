# From the repository's root: docker build -f docker/Dockerfile -t walpost .
ARG BASE=debian:13-slim

FROM ${BASE} AS build
WORKDIR /src
# The tools are a layer of their own, which outlasts changes to the code.
COPY scripts scripts
RUN scripts/setup deb
COPY . .
RUN scripts/package

FROM ${BASE}
LABEL org.opencontainers.image.title=walpost \
      org.opencontainers.image.description="Transactional-outbox relay from PostgreSQL to Kafka"
COPY --from=build /src/build/walpost_*.deb /tmp/
RUN useradd --uid 10001 --user-group --home-dir /etc/walpost --shell /usr/sbin/nologin walpost \
 && apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
      ca-certificates /tmp/walpost_*.deb \
 # A platform may run the image as any user.
 && chmod 755 /etc/walpost \
 && apt-get clean \
 && rm -rf /tmp/walpost_*.deb /var/lib/apt/lists/*
# A number, so that Kubernetes can tell that it is not root.
USER 10001:10001
WORKDIR /etc/walpost
EXPOSE 9464
ENTRYPOINT ["walpost"]
CMD ["run"]
