#!/bin/bash
# Usage: FILE PROGRAM ARGUMENT...
# Runs the program with the variables of the file, if the node has it: they say where the API server is.
set -a
# shellcheck source=/dev/null
[[ ! -f $1 ]] || source "$1"
exec "${@:2}"
