# The settings above this line are POOL, SERVER, AUTHORITY, REQUEST and perhaps a proxy's variables.

usage() {
    cat <<USAGE
Makes this machine a worker of pool $POOL, or brings it up to date. Run it as root.

  --take-containerd   Replace the configuration of a containerd that is in other use
  --timeout=SECONDS   How long to wait for each of the server, apt and the kubelet [default: 600]
  --leave             Leave the cluster and put back what was replaced, as hostplane-leave does
USAGE
}

fail() {
    printf 'hostplane: %s\n' "$*" >&2
    exit 1
}

# The token goes through a pipe, since every user can read a process's arguments. The empty folder
# takes the place of the system's authorities.
ask() {
    printf %s "$REQUEST" | curl --disable --config - --silent --show-error --proto =https \
        --cacert "$work/authority" --capath "$work/empty" --connect-timeout 10 --max-time 300 \
        --dump-header "$work/headers" --output "$work/answer" --write-out '%{http_code}' 2>"$work/error"
}

fetch() {
    deadline=$(($(date +%s) + timeout))
    said=
    while :; do
        status=$(ask) || status="curl $?"
        case $status in
        200) return ;;
        404) fail "the cluster's build of Hostplane is too old to serve a script; run hostplane repin" ;;
        422) fail "$(cat "$work/answer")" ;;
        'curl 60') fail "$SERVER has no certificate from the cluster's authority: $(head -n 1 "$work/error")" ;;
        511) why="$SERVER does not know the token; if it has expired or was revoked, run hostplane user-data again" ;;
        curl*) why="cannot reach $SERVER: $(head -n 1 "$work/error")" ;;
        *) why="$SERVER answers with status $status" ;;
        esac
        [ "$(date +%s)" -lt "$deadline" ] || fail "$why"
        [ "$status" = "$said" ] || printf 'hostplane: Trying again: %s\n' "$why" >&2
        said=$status
        sleep 3
    done
}

# A new machine may still join as it was told to, but one that has joined must not go back.
check_age() {
    grep -qi '^hostplane-superseded:' "$work/headers" || return 0
    why="pool $POOL has changed since this script was made; run hostplane user-data again"
    [ ! -e /var/lib/hostplane-worker/cluster ] || fail "$why"
    printf 'hostplane: Warning: %s\n' "$why" >&2
}

main() {
    set -eu
    timeout=600
    takes_containerd=false
    for option; do
        case $option in
        --take-containerd) takes_containerd=true ;;
        --timeout | --timeout= | --timeout=0?* | --timeout=*[!0-9]*) fail "write --timeout=SECONDS" ;;
        --timeout=*) timeout=${option#*=} ;;
        --leave)
            [ -x /usr/local/sbin/hostplane-leave ] || fail "this machine has not joined by this script"
            exec /usr/local/sbin/hostplane-leave
            ;;
        -h | --help) usage && exit ;;
        *) fail "unknown option $option; try --help" ;;
        esac
    done
    [ "$(id -u)" = 0 ] || fail "run this as root"
    for program in bash curl; do
        command -v "$program" >/dev/null || fail "install $program first"
    done

    work=$(mktemp -d)
    trap 'rm -rf "$work"' EXIT
    trap 'exit 1' HUP INT TERM
    mkdir "$work/empty"
    printf %s "$AUTHORITY" >"$work/authority"
    fetch
    check_age
    bash "$work/answer" "$timeout" "$takes_containerd" </dev/null
}

# With the braces, a copy that was cut short does nothing.
{ main "$@"; }
