#!/bin/bash
# Once the URL $1 answers, becomes the command that follows it.
url=$1
shift
until curl --insecure --fail --silent --show-error --max-time 10 --output /dev/null "$url"; do
    echo "waiting for $url"
    sleep 2
done
exec "$@"
