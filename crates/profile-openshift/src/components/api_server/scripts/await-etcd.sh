#!/bin/bash
# The Service has no address until a member is ready, and the API server would crash meanwhile.
name=etcd-client.$POD_NAMESPACE.svc
until nslookup "$name" >/dev/null; do
    echo "waiting for $name to resolve"
    sleep 1
done
