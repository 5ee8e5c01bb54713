#!/bin/bash
set -eu
read -r ETCD_INITIAL_CLUSTER_STATE <"$1"
export ETCD_INITIAL_CLUSTER_STATE
exec etcd
