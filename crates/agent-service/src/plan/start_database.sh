# Starts PostgreSQL from an sclorg image. $1 is its volume.
# The image upgrades data when asked to, and refuses to start if it is asked needlessly.
set -eu
marker=$1/userdata/PG_VERSION
if [[ -s $marker ]] && ! grep -qxF "$POSTGRESQL_VERSION" "$marker"; then
  echo "upgrading the data to PostgreSQL $POSTGRESQL_VERSION"
  export POSTGRESQL_UPGRADE=hardlink
fi
exec run-postgresql
