# shellcheck shell=bash
# Copies the image's authorities to where the server reads them, and adds the guest's service signer.
set -euo pipefail
system=$1 trusted=$2 signer=$3

# The originals are read-only. Copies like them would stop a second run.
cp --recursive --no-preserve=mode --remove-destination "$system"/* "$trusted"
if [[ -f $signer ]]; then
  { echo; cat "$signer"; } >>"$trusted/tls-ca-bundle.pem"
fi
