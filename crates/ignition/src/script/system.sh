# Packages, the kernel and units.

# COMMAND... On a new machine, automatic updates often hold the package manager's locks.
patiently() {
    local deadline=$((SECONDS + TIMEOUT)) log=$WORK/files/log has_said=false
    until "$@" >"$log" 2>&1; do
        if ((SECONDS >= deadline)); then
            tail -n 20 "$log" >&2
            fail "cannot install containerd"
        fi
        $has_said || say "Trying $1 again: $(tail -n 1 "$log")"
        has_said=true
        sleep 5
    done
}

# The CNI plug-ins call iptables.
install_containerd() {
    local options=() version
    if has containerd && [[ ! -e $STATE/installing ]]; then
        has iptables || say "Warning: iptables is missing, and most pod networks need it"
        return
    fi
    say "Installing containerd"
    if has apt-get; then
        export DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1
        options=(-o Dpkg::Options::=--force-confold)
        [[ ! -f $WORK/authorities ]] || options+=(-o "Acquire::https::CAInfo=$WORK/authorities")
        patiently apt-get "${options[@]}" update
        version=$(apt-cache policy containerd | sed -n 's/^ *Candidate: \([0-9]*:\)\?\([0-9]\)/\2/p')
        [[ -n $version ]] || fail "apt has no package containerd; check its sources, or install containerd first"
        check_containerd_version "$version" apt
        [[ ! -e $STATE/installing ]] || patiently dpkg --force-confold --configure --pending
        install -D -m 600 /dev/null "$STATE/installing"
        patiently apt-get "${options[@]}" install --yes --no-install-recommends containerd iptables
    else
        [[ ! -f $WORK/authorities ]] || options=("--setopt=sslcacert=$WORK/authorities")
        install -D -m 600 /dev/null "$STATE/installing"
        patiently dnf "${options[@]}" install --assumeyes containerd iptables
    fi
    rm "$STATE/installing"
    check_containerd
}

# A container may change neither, and a module may be built in, so a failure only warns.
apply_kernel_settings() {
    local path module settings=()
    for path in "${PATHS[@]}"; do
        if [[ $path == /etc/sysctl.d/*.conf ]]; then
            settings+=("$path")
        elif [[ $path == /etc/modules-load.d/*.conf && -f $path ]]; then
            while read -r module || [[ -n $module ]]; do
                [[ -z $module || $module == [\#\;]* || -d /sys/module/${module//-/_} ]] ||
                    modprobe -- "$module" 2>/dev/null || say "Warning: cannot load the kernel module ${module@Q}"
            done <"$path"
        fi
    done
    if ((${#settings[@]})); then
        PATH=$PATH:/usr/lib/systemd:/lib/systemd systemd-sysctl "${settings[@]}" ||
            say "Warning: not every kernel setting could be made"
    fi
    [[ $(</proc/sys/net/ipv4/ip_forward) == 1 ]] || say "Warning: net.ipv4.ip_forward is off, and pods need it"
}

enablement() { systemctl is-enabled -- "$1" 2>/dev/null || true; }

remember_units() {
    local entry unit
    for entry in "${UNITS[@]}"; do
        unit=${entry#*.}
        [[ ! -f $STATE/units/$entry ]] || continue
        mark_pending "$unit"
        write_record "$STATE/units/$entry" "$(enablement "$unit"),$(systemctl is-active -- "$unit" 2>/dev/null || true)"
    done
}

# containerd and the kubelet come last, so that units which are ordered before them are under way.
apply_units() {
    local entry unit pending
    reload_if_pending
    for entry in "${UNITS[@]}"; do
        unit=${entry#*.}
        case ${entry%%.*},$(enablement "$unit") in
        enabled, | enabled,not-found) say "Warning: this machine has no unit $unit to enable" ;;
        enabled,disabled | enabled,indirect) systemctl --quiet enable -- "$unit" ;;
        disabled,enabled) systemctl --quiet disable -- "$unit" ;;
        esac
        [[ -e $STATE/pending/$unit && $unit != containerd.service && $unit != kubelet.service ]] || continue
        if [[ $entry == disabled.* || $entry == masked.* ]]; then
            systemctl stop -- "$unit" 2>/dev/null || true
        elif [[ $entry == enabled.* && $unit != *@.* && $(enablement "$unit") == enabled ]]; then
            systemctl --no-block restart -- "$unit" || say "Warning: cannot start $unit"
            rm "$STATE/pending/$unit"
        fi
    done
    for pending in "$STATE"/pending/*; do
        unit=${pending##*/}
        [[ $unit == containerd.service || $unit == kubelet.service ]] || refresh_unit "$unit"
    done
    start containerd.service
    start kubelet.service
}

start() {
    local verb=start
    if [[ -e $STATE/pending/$1 ]]; then
        verb=restart
        say "Starting $1 anew"
    fi
    timeout "$((TIMEOUT + 1))" systemctl "$verb" "$1" || fail_with_log "$1" "$1 does not start"
    rm -f "$STATE/pending/$1"
}

# UNIT MESSAGE. The frames of a Go program's stack would push its cause out of sight.
fail_with_log() {
    journalctl --no-pager --quiet --lines 2000 --output cat --unit "$1" |
        grep -Ev '^([[:space:]]|$|goroutine [0-9]|created by |[^ ]+\(.*\)$)' | tail -n 20 >&2 || true
    fail "$2"
}
