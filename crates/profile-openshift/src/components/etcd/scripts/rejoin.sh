#!/bin/bash
# Decides how this member starts. One that lost its volume must get a new ID: under the old one, it
# would break what it promised the others. Each step can be repeated, and the kubelet retries a failure.
set -euo pipefail
data=$1 state=$2 cluster=$3
shift 3
client=(etcdctl "$@")

start_as() {
    echo "$1" >"$state"
    echo "$2"
    exit 0
}

# Empty members would serve an empty cluster to its workers, and two of them would outvote one with data.
start_empty() {
    if [[ ${HAS_SERVED-} ]]; then
        echo "$1 This one has no data, and will not start empty in a cluster that has served." >&2
        exit 1
    fi
    start_as new "$1"
}

declare -A expected
own_url=
for member in ${cluster//,/ }; do
    if [[ ${member%%=*} == "$HOSTNAME" ]]; then own_url=${member#*=}; else expected[${member#*=}]=1; fi
done
: "${own_url:?$HOSTNAME is not one of $cluster}"

# etcd goes by the log too. Even a start that fails leaves a database behind.
if compgen -G "$data/member/wal/*.wal" >/dev/null; then start_as new "This member has its data."; fi
if [[ $cluster != *,* ]]; then start_empty "This is the only member."; fi
# A member answers this even while the quorum is lost, but only if it once had one.
"${client[@]}" get --consistency=s --keys-only health >/dev/null || start_empty "No other member is serving."

members=$("${client[@]}" member list)
old_id=
while IFS=', ' read -r id _ _ url _; do
    if [[ $url == "$own_url" ]]; then
        old_id=$id
    elif [[ ${expected[$url]-} ]]; then
        unset "expected[$url]"
    else
        echo "The cluster has a member at $url, which is not one of $cluster." >&2
        exit 1
    fi
done <<<"$members"
# etcd would not start, and a member that is added and never starts can cost the others their quorum.
if ((${#expected[@]})); then
    echo "The cluster has no member at ${!expected[*]}." >&2
    exit 1
fi

if [[ $old_id ]]; then "${client[@]}" member remove "$old_id"; fi
"${client[@]}" member add "$HOSTNAME" --peer-urls="$own_url"
if [[ -e $data ]]; then mv "$data" "$(mktemp -d "$data.before-rejoin.XXXXXX")"; fi
start_as existing "This member gets its data from the others."
