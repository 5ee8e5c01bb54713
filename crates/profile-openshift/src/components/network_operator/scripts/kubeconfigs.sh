#!/bin/bash
# Writes a kubeconfig for each of the two clusters. They name their tokens' files, which are renewed.
set -euo pipefail
folder=$1 own_namespace=$2 guest_server=$3

write() {
  local file=$1 server=$2 authority=$3 token=$4 namespace=$5
  cat >"$folder/$file" <<END
apiVersion: v1
kind: Config
current-context: $file
contexts: [{name: $file, context: {cluster: $file, user: operator, namespace: "$namespace"}}]
clusters: [{name: $file, cluster: {server: "$server", certificate-authority: $authority}}]
users: [{name: operator, user: {tokenFile: $token}}]
END
}

secrets=/var/run/secrets/kubernetes.io
host=$KUBERNETES_SERVICE_HOST
[[ $host != *:* ]] || host="[$host]"
write management "https://$host:$KUBERNETES_SERVICE_PORT" "$secrets/serviceaccount/ca.crt" \
  "$secrets/serviceaccount/token" "$own_namespace"
write hosted "$guest_server" /etc/certificate/ca/ca.crt "$secrets/hosted/token" openshift-network-operator
