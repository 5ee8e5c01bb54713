#!/bin/bash
# Gives the guest what the operator needs before it can start.
set -euo pipefail
manifests=$1/manifests

# The guest takes a moment to serve a kind that has just been defined.
persist() {
  for _ in {1..300}; do
    "$@" && return
    echo "Trying again: $*"
    sleep 1
  done
  echo "Giving up: $*" >&2
  return 1
}
ensure_namespace() { oc get namespace "$1" >/dev/null 2>&1 || oc create namespace "$1"; }
apply_cluster_version() { oc apply -f - <<<"$CLUSTER_VERSION_JSON"; }

persist ensure_namespace openshift-config
persist ensure_namespace openshift-config-managed
for definition in "$manifests"/0000_00_cluster-version-operator_01_clusterversions*; do
  persist oc apply -f "$definition"
done
persist apply_cluster_version
persist oc apply -f "$manifests"
