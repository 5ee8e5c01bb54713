#!/bin/sh
# Unpacks the CNI plug-ins once for each archive, so that those of a pod network outlast a restart.
# Usage: unpack-plugins.sh ARCHIVE FOLDER
set -eu

stamp=$2/.unpacked
sum=$(cksum <"$1")
[ "$sum" != "$(cat "$stamp" 2>/dev/null)" ] || exit 0

# containerd may call a plug-in at any moment, so each is replaced by a rename.
staging=$2/.staging
rm -rf "$staging"
mkdir -p "$staging"
tar --no-same-owner -xzf "$1" -C "$staging"
sync "$staging"/*
mv -f "$staging"/* "$2"
rm -rf "$staging"
echo "$sum" >"$stamp"
