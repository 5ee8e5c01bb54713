#!/bin/bash
# Fills an empty volume from the snapshot at RESTORE_URL_ETCD, which may hold a credential and is never shown.
set -euo pipefail
data=$1 state=$2 cluster=$3

if [[ -e $data ]]; then
    present=$(ls -A "$data")
    if [[ $present ]]; then
        echo "Nothing is restored, since $data is not empty."
        exit 0
    fi
fi
read -r start <"$state"
if [[ $start == existing ]]; then
    echo "Nothing is restored, since the other members have newer data."
    exit 0
fi

own_url=,$cluster
own_url=${own_url#*",$HOSTNAME="}
own_url=${own_url%%,*}

snapshot=$(mktemp)
staged=$data.restoring
trap 'rm -rf "$snapshot" "$staged"' EXIT
rm -rf "$staged"
curl --fail --silent --show-error --location --globoff --proto =http,https --max-filesize 16G \
    --connect-timeout 30 --speed-limit 1024 --speed-time 60 --output "$snapshot" --url "$RESTORE_URL_ETCD"

restore=(etcdctl snapshot restore)
if command -v etcdutl >/dev/null; then
    # Workers may have seen later revisions than the snapshot's. This makes them list everything again.
    restore=(etcdutl snapshot restore --bump-revision=1000000000 --mark-compacted)
fi
# It verifies the snapshot's checksum. Without the members' names, each would become a cluster of its own.
"${restore[@]}" "$snapshot" --data-dir="$staged" \
    --name="$HOSTNAME" --initial-advertise-peer-urls="$own_url" --initial-cluster="$cluster"
# Half a restore must never pass for data.
sync --file-system "$staged"
mv --no-target-directory "$staged" "$data"
echo "The snapshot is restored."
