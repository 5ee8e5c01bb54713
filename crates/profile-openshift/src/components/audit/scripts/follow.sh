#!/bin/bash
# Copies the audit log, $1, to the container's log, across rotations.
tail --bytes=+1 -F -- "$1" &
follower=$!
# The first process of a container gets no signal that it does not ask for.
trap 'kill "$follower"; exit 0' TERM
wait "$follower"
