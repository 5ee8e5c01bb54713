#!/bin/bash
# The release's own renderer fills in the FeatureGate's status, in the file that it is given.
set -eu
work=$1 result=$2
manifest=$work/manifests/99_feature-gate.yaml
mkdir -p "$work/manifests" "$work/assets"
printf '%s\n' "$FEATURE_GATE_YAML" >"$manifest"
cd "$work"
render --payload-version="$PAYLOAD_VERSION" --cluster-profile=ibm-cloud-managed \
    --rendered-manifest-dir="$work/manifests" --asset-output-dir="$work/assets"
cp "$manifest" "$result"
