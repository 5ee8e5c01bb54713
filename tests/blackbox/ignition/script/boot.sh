#!/usr/bin/env bash
# The first process of machine.py's machine. It ends when its input does.
set -euo pipefail
(($$ == 1))

read -r outer_id _ </proc/self/stat
here=$(dirname "$0") layers=$1/layers root=$1/layers/root
mkdir "$layers"
mount -t tmpfs tmpfs "$layers"
mkdir "$layers"/{upper,work,root}
mount -t overlay overlay -o "lowerdir=/,upperdir=$layers/upper,workdir=$layers/work" "$root"
cd "$root"
for folder in dev opt run srv tmp usr/local; do mount -t tmpfs -o mode=755 tmpfs "$folder"; done
mount -t proc -o ro proc proc
for device in null zero urandom; do cp -a "/dev/$device" dev/; done
ln -s /proc/self/fd dev/fd
ln -s fd/0 dev/stdin

rm -rf etc/{cni,kubernetes,containerd} usr/bin/dockerd var/lib/{kubelet,rancher}
mkdir -p run/systemd/system run/units usr/local/{bin,sbin} etc/containerd
install "$here/systemctl.sh" usr/local/bin/systemctl
for program in ctr journalctl; do ln -s /bin/true "usr/local/bin/$program"; done
for program in apt-get modprobe systemd-sysctl; do ln -s /bin/false "usr/local/bin/$program"; done
echo '[Service]' >etc/systemd/system/containerd.service
touch run/units/containerd.service.{enabled,active}

exec chroot . sh -c "echo machine $outer_id runs; exec cat"
