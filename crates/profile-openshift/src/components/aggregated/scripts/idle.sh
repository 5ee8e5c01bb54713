# shellcheck shell=bash
# Gives a probe a container to run in. As process 1, a bare sleep would ignore the request to stop.
trap 'kill "$!"; exit 0' TERM
sleep infinity &
wait
