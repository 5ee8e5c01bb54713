#!/usr/bin/env bash
# Stands in for systemctl, and logs what changes a unit. Its kubelet joins with the certificate /srv/node.pem.
set -eu

words=()
for word; do [[ $word == -* ]] || words+=("$word"); done
verb=${words[0]} unit=${words[1]-}
file=/etc/systemd/system/$unit state=/run/units/$unit

start() {
    echo "$verb $unit" >>/run/units/log
    touch "$state.active"
    if [[ $unit == kubelet.service ]]; then
        tar -xzf /opt/cni/cni-plugins.tgz -C /opt/cni/bin
        [[ ! -e /srv/node.pem ]] || install -D /srv/node.pem /var/lib/kubelet/pki/kubelet-client-current.pem
    fi
}

case $verb in
daemon-reload) ;;
cat) cat "$file" ;;
show) if [[ $* == *MainPID* ]]; then echo 100; elif [[ -e $file ]]; then echo "$file"; fi ;;
is-failed) false ;;
is-active) [[ -e $state.active ]] && echo active ;;
is-enabled)
    [[ -e $file ]]
    if [[ -L $file ]]; then echo masked; elif [[ -e $state.enabled ]]; then echo enabled; else echo disabled; fi
    ;;
enable) [[ -f $file ]] && touch "$state.enabled" ;;
disable) [[ -f $file ]] && rm -f "$state.enabled" ;;
start) [[ -e $state.active ]] || start ;;
try-restart) [[ ! -e $state.active ]] || start ;;
restart) start ;;
stop) rm "$state.active" && echo "stop $unit" >>/run/units/log ;;
*) exit 64 ;;
esac
