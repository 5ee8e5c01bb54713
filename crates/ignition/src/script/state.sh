# The record of what joining has changed. A change is recorded before it is made, so a run that was
# interrupted can be repeated or undone.
# shellcheck disable=SC2034 # The other parts of the script use these variables.
#
# paths/KIND.HASH     A folder with the file `path`, and what is needed to put that path back
# units/STATE.NAME    Whether the unit was enabled and active
# users/NAME          What the account was like
# pending/NAME        A unit that has yet to hear of a change
# cluster             The pool, the API server and its authorities, one on each line

set -euo pipefail
shopt -s nullglob inherit_errexit
umask 022
export LC_ALL=C PATH=$PATH:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin

STATE=/var/lib/hostplane-worker
# The records that the pool's config still asks for. All others are undone.
declare -A WANTED=()

say() { printf 'hostplane: %s\n' "$*" >&2; }
fail() {
    say "$@"
    exit 1
}
has() { command -v "$1" >/dev/null; }
exists() { [[ -e $1 || -L $1 ]]; }
is_plain_file() { [[ -f $1 && ! -L $1 ]]; }

begin() {
    ((EUID == 0)) || fail "run this as root"
    [[ -d /run/systemd/system ]] || fail "this machine does not run systemd"
    has flock || fail "install flock first"
    exec 9>/run/hostplane-worker.lock
    flock --nonblock 9 || fail "another run of this script has not ended"
    cd /
    # A run that was killed has left its files, some of which are secret.
    rm -rf /var/tmp/hostplane-worker.??????
}

# KIND PATH. The kinds are `whole` for a file or link that is ours, `part` for a file that we add to,
# `directory`, `parent` for a folder that was made on the way, and `scratch` for one that others fill.
record_of() {
    local sum
    sum=$(printf %s "$2" | sha256sum)
    printf %s "$STATE/paths/$1.${sum%% *}"
}

want() { WANTED[$1]=yes; }

# UNIT...
mark_pending() {
    local unit
    for unit; do : >"$STATE/pending/$unit"; done
}

# PATH. Notes who must hear that it changes.
announce() {
    local unit
    case $1 in
    /etc/systemd/system/*)
        unit=${1#/etc/systemd/system/} && unit=${unit%%/*}
        mark_pending "${unit%.d}"
        ;;
    /etc/pki/ca-trust/* | /etc/ssl/certs/* | /usr/local/share/ca-certificates/*)
        : >"$STATE/pending-trust"
        mark_pending containerd.service kubelet.service
        ;;
    /etc/containerd/*) mark_pending containerd.service ;;
    /etc/kubernetes/kubelet* | /etc/default/kubelet) mark_pending kubelet.service ;;
    esac
}

# PATH COMMAND... The command makes what takes the path's place, at the name that is added to it.
replace() {
    local path=$1 new=${1%/*}/.hostplane-new
    shift
    announce "$path"
    rm -f -- "$new"
    "$@" "$new"
    [[ -L $new ]] || sync -- "$new"
    mv -fT -- "$new" "$path"
    if has restorecon; then restorecon -- "$path" || true; fi
}

reload_if_pending() {
    local pending=("$STATE"/pending/*)
    ((${#pending[@]} == 0)) || systemctl daemon-reload
}

update_trust() {
    [[ -e $STATE/pending-trust ]] || return 0
    if has update-ca-certificates; then
        # It warns of every file that holds several certificates, and takes them all the same.
        update-ca-certificates &>/dev/null || fail "update-ca-certificates fails"
    elif has update-ca-trust; then
        update-ca-trust
    fi
    rm "$STATE/pending-trust"
}

# UNIT. One that does not run stays so.
refresh_unit() {
    systemctl --no-block try-restart -- "$1" 2>/dev/null || true
    rm -f "$STATE/pending/$1"
}
