#!/bin/bash
# Puts the FeatureGate manifest into the file $1.
printf '%s' "${FEATURE_GATE_YAML:?}" >"${1:?}"
