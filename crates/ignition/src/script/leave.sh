# Leaving the cluster. It needs neither a token nor the network.

remove_pods() {
    local id ctr=(ctr --namespace k8s.io)
    has ctr && systemctl --quiet is-active containerd.service || return 0
    say "Removing the pods"
    for id in $("${ctr[@]}" tasks list --quiet); do
        # Alone, `delete --force` finds the processes by their cgroup, and waits for ever for one that
        # systemd has moved. containerd may also have removed the task by itself meanwhile.
        "${ctr[@]}" tasks kill --signal KILL "$id" &>/dev/null || true
        timeout 60 "${ctr[@]}" tasks delete --force "$id" &>/dev/null || (($? != 124)) ||
            fail "the container $id does not end; reboot, and run this again"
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
