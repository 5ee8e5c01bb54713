#!/bin/bash
# Writes a snapshot of this member to stdout.
set -euo pipefail
tls=/etc/etcd/tls
client=(etcdctl --endpoints=https://localhost:2379 --cacert="$tls/etcd-ca/ca.crt"
    --cert="$tls/client/etcd-client.crt" --key="$tls/client/etcd-client.key")
# The container may have these set, and etcdctl refuses a variable beside its flag.
unset "${!ETCDCTL_@}"
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
# After this read, the member has every write that was acknowledged.
"${client[@]}" get --keys-only health >/dev/null
"${client[@]}" snapshot save "$folder/snapshot" >&2
cat "$folder/snapshot"
