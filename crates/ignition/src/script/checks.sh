# What can be known to be wrong before anything is changed.
# shellcheck disable=SC2153 # The server sets ARCH and POOL.

KUBELET_KUBECONFIG=/var/lib/kubelet/kubeconfig

check_machine() {
    local program arch
    for program in base64 cmp curl find findmnt getent grep gzip sed setpriv sha256sum sha512sum sort \
        systemctl tar timeout; do
        has "$program" || fail "install $program first"
    done
    case $(uname -m) in
    x86_64) arch=amd64 ;;
    aarch64) arch=arm64 ;;
    *) arch=$(uname -m) ;;
    esac
    [[ $arch == "$ARCH" ]] || fail "this machine is $arch, and pool $POOL is for $ARCH"
}

one_authority_a_line() {
    base64 -d | tr -d '\r\n' | sed 's/-----END CERTIFICATE-----/&\n/g'
}

# As the file `cluster` holds it.
membership() {
    printf '%s\n' "$POOL" "$API_SERVER"
    printf %s "$API_AUTHORITIES" | one_authority_a_line
}

# Those of the last run, and those that a rotation has given the kubelet since.
known_authorities() {
    tail -n +3 "$STATE/cluster"
    [[ ! -f $KUBELET_KUBECONFIG ]] ||
        sed -n 's/^[ -]*certificate-authority-data: *//p' "$KUBELET_KUBECONFIG" | tr -d \" | one_authority_a_line
}

# A cluster is known by its authorities, since its address may move or pass to another cluster.
check_membership() {
    local pool server path
    if [[ -f $STATE/cluster ]]; then
        { read -r pool && read -r server; } <"$STATE/cluster"
        grep -qFxf <(known_authorities) <(membership) ||
            fail "this machine belongs to another cluster, at $server; run hostplane-leave first"
        [[ $pool == "$POOL" ]] || fail "this machine belongs to pool $pool; run hostplane-leave first"
        return
    fi
    ! exists /etc/kubernetes/kubelet.conf ||
        fail "this machine has joined in another way; run kubeadm reset, and remove the package kubelet"
    for path in "$KUBELET_KUBECONFIG" /var/lib/kubelet/pki/kubelet-client-current.pem \
        /var/lib/rancher/{k3s,rke2}/agent /var/snap/microk8s/current; do
        ! exists "$path" || fail "this machine has joined in another way, as $path shows; undo that, or take a new machine"
    done
    ! grep -qsx kubelet /proc/[0-9]*/comm || fail "a kubelet already runs on this machine; remove it first"
    path=$(systemctl show --property=FragmentPath --value kubelet.service)
    [[ -z $path ]] || fail "this machine has a kubelet of its own, in $path; remove it first"
}

# VERSION WHOSE
check_containerd_version() {
    # Kubernetes 1.38 asks the runtime for its cgroup driver.
    local least=1.6
    ((MINOR < 38)) || least=2.0
    printf '%s\n' "$least" "$1" | sort --version-sort --check=quiet ||
        fail "Kubernetes 1.$MINOR needs containerd $least or later, and $2 has $1"
}

is_as_packaged() {
    local sum
    if has dpkg-query; then
        sum=$(md5sum <"$1")
        [[ $(dpkg-query --show --showformat='${Conffiles}\n' 'containerd*' 2>/dev/null) == *" $1 ${sum%% *}"* ]]
    else
        has rpm && rpm --query --file "$1" >/dev/null && [[ $(rpm --verify --file "$1") != *" $1"* ]]
    fi
}

check_containerd() {
    local config=/etc/containerd/config.toml version remedy="to replace its configuration, add --take-containerd"
    if has containerd; then
        read -r _ _ version _ < <(containerd --version)
        check_containerd_version "${version#v}" "this machine"
        [[ -e $STATE/installing ]] || systemctl cat containerd.service >/dev/null 2>&1 ||
            fail "containerd is installed without the unit containerd.service"
    else
        has apt-get || has dnf || fail "install containerd first"
    fi
    if $TAKES_CONTAINERD || [[ -f $STATE/cluster ]]; then return; fi
    ! has dockerd || fail "Docker uses this machine's containerd; $remedy"
    [[ ! -s $config ]] || is_as_packaged "$config" || containerd config default 2>/dev/null | cmp -s - "$config" ||
        fail "somebody has changed $config; $remedy"
}

# The payload allows cgroup v1 unless a KubeletConfig says otherwise.
check_cgroups() {
    if grep -qs '"failCgroupV1": *true' "$(staged /etc/kubernetes/kubelet.yaml)" &&
        [[ $(stat -fc %T /sys/fs/cgroup 2>/dev/null) != cgroup2fs ]]; then
        fail "the pool's kubelet refuses cgroup v1; boot with systemd.unified_cgroup_hierarchy=1, or unset failCgroupV1"
    fi
}

check_paths() {
    local row kind path above
    for row in "${!PATHS[@]}"; do
        kind=${KINDS[row]} path=${PATHS[row]} above=${PATHS[row]%/*}
        check_account passwd "${OWNERS[row]%%:*}" "${path@Q}"
        check_account group "${OWNERS[row]#*:}" "${path@Q}"
        while [[ -n $above ]] && ! exists "$above"; do above=${above%/*}; done
        [[ -d $above/ ]] || is_ours "$above" || fail "${path@Q} lies below ${above@Q}, which is no folder"
        [[ $kind == generated || $kind == directory && -d $path || -w $above/ || ! -d $above/ ]] ||
            fail "${path@Q} is on a read-only file system"
        if [[ $kind == hard ]]; then
            exists "${TARGETS[row]}" || [[ -n $(staged "${TARGETS[row]}") ]] || fail "the target of ${path@Q} is missing"
        fi
        if ! exists "$path" || is_ours "$path" || is_in_place "$row"; then continue; fi
        if [[ $kind == part ]]; then
            is_plain_file "$path" || fail "${path@Q} is not a plain file"
        elif [[ -d $path && ! -L $path ]]; then
            fail "${path@Q} is a folder; remove it first"
        else
            ${OVERWRITES[row]} || fail "${path@Q} exists, and its MachineConfig does not say overwrite: true"
        fi
    done
}

is_ours() {
    [[ -d $(record_of whole "$1") || -d $(record_of parent "$1") ]]
}
