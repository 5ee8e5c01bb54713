#!/bin/bash
# The operator takes no kubeconfig, so this makes the container look like one in the guest.
set -euo pipefail
account=$1 authority=$2
export KUBERNETES_SERVICE_HOST=kube-apiserver KUBERNETES_SERVICE_PORT=$3
shift 3

printf '%s' "$WATCH_NAMESPACE" >"$account/namespace"
cp -f "$authority" "$account/ca.crt"

# The token comes from another container, and the account's rights from the version operator.
is_allowed() {
  [[ -s $account/token ]] || return
  printf 'Authorization: Bearer %s' "$(<"$account/token")" |
    curl --fail --silent --show-error --max-time 10 --output /dev/null --header @- --cacert "$account/ca.crt" \
      "https://$KUBERNETES_SERVICE_HOST:$KUBERNETES_SERVICE_PORT/apis/config.openshift.io/v1/featuregates"
}
trap 'exit 143' TERM
until is_allowed; do
  echo "Waiting for a token that may read the guest's feature gates"
  sleep 2
done
exec "$@"
