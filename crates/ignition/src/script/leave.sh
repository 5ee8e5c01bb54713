# Leaving the cluster. It needs neither a token nor the network.

remove_pods() {
    local id ctr=(ctr --namespace k8s.io)
    has ctr && systemctl --quiet is-active containerd.service || return 0
    for id in $("${ctr[@]}" tasks list --quiet); do
        # containerd may have removed it by itself meanwhile.
        "${ctr[@]}" tasks delete --force "$id" >/dev/null 2>&1 || true
    done
    for id in $("${ctr[@]}" containers list --quiet); do
        "${ctr[@]}" containers delete "$id" || say "Cannot remove the container $id"
    done
}

leave() {
    local pending
    (($# == 0)) || fail "this takes no arguments; it leaves the cluster and puts back what joining replaced"
    begin
    if [[ -f $STATE/cluster ]]; then
        if systemctl cat kubelet.service >/dev/null 2>&1; then systemctl stop kubelet.service; fi
        remove_pods
        empty_folder /var/lib/kubelet
        release
        update_trust
        for pending in "$STATE"/pending/*; do refresh_unit "${pending##*/}"; done
    fi
    rm -rf "$STATE" /usr/local/sbin/hostplane-leave
    say "This machine has left. Delete its Node with kubectl, and reboot to clear the pods' network."
}

{ leave "$@"; }
