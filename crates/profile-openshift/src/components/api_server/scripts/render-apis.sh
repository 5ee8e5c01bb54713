#!/bin/bash
# Fills the folder $1 with what kas-bootstrap creates: OpenShift's first kinds, the feature gates,
# and the manifest $2.
set -euo pipefail
scratch=$(mktemp -d)
mkdir "$scratch/given" "$scratch/made"
printf '%s\n' "$FEATURE_GATE_YAML" >"$scratch/given/99_feature-gate.yaml"
render --rendered-manifest-dir="$scratch/given" --asset-output-dir="$scratch/made" \
    --cluster-profile=ibm-cloud-managed --payload-version="$PAYLOAD_VERSION"
cp -- "$scratch"/made/manifests/* "$1"
# Last, because the renderer has written the state of each gate into this file.
cp -- "$scratch"/given/* "$1"
printf '%s\n' "$2" >"$1/hcco-rolebinding.yaml"
