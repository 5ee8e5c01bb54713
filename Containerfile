# Debian 12, which has long-term support until June 2028. A later C library would give the binary
# symbols that the overlay's RHEL 9 lacks.
ARG BUILDER=docker.io/library/rust:1.95-bookworm
# It has glibc, and no shell.
ARG BASE=gcr.io/distroless/cc-debian13
# For the target `overlay`: the image `hypershift` of an OpenShift 4.21 release.
ARG RELEASE_OPERATOR=scratch

# The compiler runs on this machine's architecture, whichever the image is for.
FROM --platform=$BUILDPLATFORM $BUILDER AS build
ARG TARGETARCH
WORKDIR /source
COPY scripts/build-image scripts/
RUN scripts/build-image prepare "$TARGETARCH"
# What `--version` prints. The build context has no git history.
ARG HOSTPLANE_REVISION
COPY . .
RUN scripts/build-image build "$TARGETARCH" /image

# OpenShift's pods run bash and control-plane-pki-operator from the operator's image, so this one keeps them.
FROM $RELEASE_OPERATOR AS overlay
COPY --from=build /image/ /usr/bin/
# This fails unless RELEASE_OPERATOR names such an image.
RUN ["/bin/bash", "-c", "test -x /usr/bin/control-plane-pki-operator && control-plane-operator --version"]
# By these HyperShift's parent operator learns what it may leave to this one.
LABEL io.openshift.hypershift.control-plane-operator-applies-management-kas-network-policy-label=true \
      io.openshift.hypershift.control-plane-operator-creates-aws-sg=true \
      io.openshift.hypershift.control-plane-operator-manages-ignition-server=true \
      io.openshift.hypershift.control-plane-operator-manages.cluster-autoscaler=true \
      io.openshift.hypershift.control-plane-operator-manages.cluster-machine-approver=true \
      io.openshift.hypershift.control-plane-operator-manages.decompress-decode-config=true \
      io.openshift.hypershift.control-plane-operator-skips-haproxy=true \
      io.openshift.hypershift.control-plane-operator-subcommands=true \
      io.openshift.hypershift.control-plane-operator-supports-kas-custom-kubeconfig=true \
      io.openshift.hypershift.control-plane-operator.v2-isdefault=true \
      io.openshift.hypershift.control-plane-pki-operator-signs-csrs=true \
      io.openshift.hypershift.hosted-cluster-config-operator-reports-node-count=true \
      io.openshift.hypershift.ignition-server-healthz-handler=true \
      io.openshift.hypershift.restricted-psa=true \
      io.openshift.release.operator=true
ENTRYPOINT ["/usr/bin/control-plane-operator"]

FROM $BASE AS hostplane
COPY --from=build /image/ /usr/bin/
LABEL org.opencontainers.image.title=hostplane \
      org.opencontainers.image.description="Runs Kubernetes control planes as pods of a management cluster"
# A number, so that the kubelet can check runAsNonRoot.
USER 65532:65532
ENTRYPOINT ["/usr/bin/hostplane"]
