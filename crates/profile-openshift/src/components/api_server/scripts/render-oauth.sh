#!/bin/bash
# Adds the kinds that go with OpenShift's OAuth servers to the folder $1.
set -euo pipefail
scratch=$(mktemp -d)
mkdir "$scratch/given" "$scratch/made"
# It is given no feature gates, so that it cannot replace those that are rendered already.
authentication-operator render --rendered-manifest-dir="$scratch/given" --asset-output-dir="$scratch/made" \
    --cluster-profile=ibm-cloud-managed --payload-version="$PAYLOAD_VERSION"
cp -- "$scratch"/made/* "$1"
