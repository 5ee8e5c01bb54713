#!/bin/bash
# Empties a released volume, hidden files too.
set -eu
shopt -s dotglob nullglob
cd "$1"
for entry in *; do rm -rf -- "$entry"; done
