#!/bin/sh
# Writes a kubelet's drop-in that reserves a share of this machine for the system.
# Usage: reserve.sh FILE [MEMORY_IN_KIB CORES]
set -eu

read -r _ total _ </proc/meminfo
left=$((${2:-$total} / 1024))
cores=${3:-$(nproc)}

# MIB:PERCENT. The larger the machine, the smaller the share.
memory=0
for tier in 4096:25 4096:20 8192:10 114688:6 "$left:2"; do
    part=$((left < ${tier%:*} ? left : ${tier%:*}))
    memory=$((memory + part * ${tier#*:} / 100))
    left=$((left - part))
done

printf '{"apiVersion":"kubelet.config.k8s.io/v1beta1","kind":"KubeletConfiguration","systemReserved":{"cpu":"%dm","memory":"%dMi","ephemeral-storage":"1Gi"}}\n' \
    $((60 + 12 * (cores - 1))) "$memory" >"$1"
