# The order of the steps, and the wait for the kubelet.

CERTIFICATE=/var/lib/kubelet/pki/kubelet-client-current.pem

enrol() {
    install -d -m 700 "$STATE"
    mkdir -p "$STATE"/{paths,units,users,pending} /usr/local/sbin
    printf %s "$LEAVE" >"$WORK/files/leave"
    replace /usr/local/sbin/hostplane-leave install -T -m 755 "$WORK/files/leave"
    if [[ -f $STATE/cluster && $(<"$STATE/cluster") != "$(membership)" ]]; then
        # The kubelet writes it anew, with the new address and authorities, and keeps its certificate.
        mark_pending kubelet.service
        rm -f "$KUBELET_KUBECONFIG"
    fi
    write_record "$STATE/cluster" "$(membership)"
    # A kubelet reads the credential for joining only as it starts.
    [[ -e $CERTIFICATE ]] || mark_pending kubelet.service
}

# PATH ARGUMENT...
as_kubelet() {
    curl --disable --silent --show-error --fail --max-time 10 --cacert "$WORK/files/api-authorities" \
        --cert "$CERTIFICATE" "${@:2}" "$API_SERVER$1" 2>&1
}

# Prints the Node's name, or fails with the reason why there is none.
find_node() {
    local answer name review='{"apiVersion":"authentication.k8s.io/v1","kind":"SelfSubjectReview"}'
    if [[ ! -e $CERTIFICATE ]]; then
        echo "it has got no certificate from $API_SERVER"
        return 1
    fi
    if ! answer=$(as_kubelet /apis/authentication.k8s.io/v1/selfsubjectreviews \
        --header 'Content-Type: application/json' --data "$review") || [[ ! $answer =~ \"system:node:([^\"]+)\" ]]; then
        echo "$API_SERVER does not take its certificate: ${answer%%$'\n'*}"
        return 1
    fi
    name=${BASH_REMATCH[1]}
    if ! as_kubelet "/api/v1/nodes/$name" >/dev/null; then
        echo "it has not registered the Node $name"
        return 1
    fi
    echo "$name"
}

kubelet_process() { systemctl show --property=MainPID --value kubelet.service; }

# The Node may be from before a change at which the kubelet exits, so that has to keep running too.
await_node() {
    local deadline=$((SECONDS + TIMEOUT)) process outcome entry
    printf %s "$API_AUTHORITIES" | base64 -d >"$WORK/files/api-authorities"
    say "Waiting for the kubelet to join"
    while :; do
        process=$(kubelet_process)
        sleep 3
        if [[ $process == 0 || $process != "$(kubelet_process)" ]]; then
            outcome="it keeps exiting"
        elif outcome=$(find_node); then
            break
        fi
        ((SECONDS < deadline)) || fail_with_log kubelet.service "the kubelet has not joined: $outcome"
    done
    for entry in "${UNITS[@]}"; do
        if [[ $entry == enabled.* ]] && systemctl --quiet is-failed -- "${entry#*.}" 2>/dev/null; then
            say "Warning: ${entry#*.} has failed"
        fi
    done
    say "This machine is the Node $outcome of pool $POOL. To undo that, run hostplane-leave."
}

# TIMEOUT TAKES_CONTAINERD
main() {
    # shellcheck disable=SC2034 # The checks use it.
    TIMEOUT=$1 TAKES_CONTAINERD=$2
    begin
    check_machine
    check_membership
    check_containerd

    # /tmp may be in memory, and apt reads the authorities as another user.
    WORK=$(mktemp -d /var/tmp/hostplane-worker.XXXXXX)
    trap 'rm -rf "$WORK"' EXIT
    chmod 711 "$WORK"
    mkdir -m 700 "$WORK/files"
    describe
    copy_trust_anchors
    list_generated
    each_account plan
    check_cgroups
    check_paths

    install_containerd
    enrol
    claim_scratch /etc/cni/net.d /var/lib/cni /var/log/containers /var/log/pods
    release
    remember_units
    each_account apply
    apply_paths
    update_trust
    apply_kernel_settings
    apply_units
    await_node
}

# With the braces, a copy that was cut short does nothing.
{ main "$@"; }
