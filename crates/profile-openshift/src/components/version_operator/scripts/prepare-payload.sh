#!/bin/bash
# Copies a release's manifests to where the operator reads them, without those that match a pattern.
set -euo pipefail
source=$1 payload=$2 removals=$3
shift 3

for folder in manifests release-manifests; do
  # An earlier attempt may have left half a copy.
  rm -rf "${payload:?}/$folder"
  cp -R "$source/$folder" "$payload/$folder"
done
cd "$payload"
for pattern; do
  # shellcheck disable=SC2086 # The shell is to expand it.
  rm -f -- $pattern
done
# This name sorts before those of all operators.
printf '%s' "$removals" >release-manifests/0000_01_cleanup.yaml
