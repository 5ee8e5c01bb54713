#!/bin/sh
# Points LINK at the first resolv.conf whose servers a pod can reach, which those on loopback are not.
# Usage: choose-resolvers.sh LINK CANDIDATE...
set -eu

link=$1
shift
server='^[[:space:]]*nameserver[[:space:]]+'
loopback="$server(127\.|::1([^[:xdigit:]:]|\$))"
mkdir -p "${link%/*}"

# A link follows later changes, such as a new lease.
for candidate; do
    if grep -Eqs "$server" "$candidate" && ! grep -Eq "$loopback" "$candidate"; then
        exec ln -sfn "$candidate" "$link"
    fi
done
# A local resolver may not have learnt its servers yet.
for candidate; do
    if [ -e "$candidate" ] && ! grep -Eq "$loopback" "$candidate"; then
        echo "$candidate names no server, so pods cannot resolve outside names yet" >&2
        exec ln -sfn "$candidate" "$link"
    fi
done

grep -Evs "$loopback" "$1" >"$link.new" || true
mv -f "$link.new" "$link"
grep -Eq "$server" "$link" ||
    echo "$1 names no server that pods can reach; set resolvConf in a KubeletConfig" >&2
