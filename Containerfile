ARG BUILDER=docker.io/library/rust:1.95-bookworm
# The same Debian release as the builder, for its C library. It has no shell.
ARG BASE=gcr.io/distroless/cc-debian12

FROM $BUILDER AS build
# What `--version` prints. The build context has no git history.
ARG HOSTPLANE_REVISION
WORKDIR /source
COPY . .
RUN cargo build --release --locked \
 && install -D target/release/hostplane /image/hostplane \
 && /image/hostplane install-links /image

FROM $BASE
COPY --from=build /image/ /usr/bin/
LABEL org.opencontainers.image.title=hostplane \
      org.opencontainers.image.description="Runs Kubernetes control planes as pods of a management cluster"
# A number, so that the kubelet can check runAsNonRoot.
USER 65532:65532
ENTRYPOINT ["/usr/bin/hostplane"]
