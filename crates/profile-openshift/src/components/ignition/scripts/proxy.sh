#!/bin/bash
# Serves the certificate in the folder $1, and passes requests on to $2, which the authority $3 vouches for.
# Its own files go into the folder $4.
set -euo pipefail
certificate=$1 server=$2 authority=$3 work=$4

# HAProxy wants both in one file. The first may lack its last line break.
umask 077
{
    cat "$certificate/tls.crt"
    echo
    cat "$certificate/tls.key"
} >"$work/serving.pem"

cat >"$work/haproxy.cfg" <<END
listen machines
    mode http
    bind :::8443 v4v6 ssl crt $work/serving.pem alpn http/1.1
    timeout client 30s
    timeout connect 5s
    timeout server 30s
    server payloads $server ssl verify required ca-file $authority alpn http/1.1 check
END
exec haproxy -f "$work/haproxy.cfg"
