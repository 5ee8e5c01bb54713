//! A machine that its owner has prepared for `kubeadm join`, with what Kubernetes' packages install.

use crate::mirror;

pub const FILES: [(&str, &str); 5] = [
    (
        "/usr/lib/systemd/system/kubelet.service",
        "[Unit]
Description=Kubernetes node agent
After=containerd.service
StartLimitIntervalSec=0

[Service]
ExecStart=/usr/bin/kubelet
Restart=always
RestartSec=10

[Install]
WantedBy=multi-user.target
",
    ),
    // kubeadm writes the files that this names.
    (
        "/usr/lib/systemd/system/kubelet.service.d/10-kubeadm.conf",
        "[Service]
EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env
EnvironmentFile=-/etc/default/kubelet
ExecStart=
ExecStart=/usr/bin/kubelet --config=/var/lib/kubelet/config.yaml --kubeconfig=/etc/kubernetes/kubelet.conf \
--bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf $KUBELET_KUBEADM_ARGS $KUBELET_EXTRA_ARGS
",
    ),
    (
        "/etc/default/kubelet",
        "KUBELET_EXTRA_ARGS=--config-dir=/etc/kubernetes/kubelet.conf.d\n",
    ),
    (
        "/etc/containerd/config.toml",
        r#"version = 2

[plugins."io.containerd.grpc.v1.cri"]
cni.bin_dir = "/opt/cni/bin"
registry.config_path = "/etc/containerd/certs.d"
containerd.runtimes.runc.runtime_type = "io.containerd.runc.v2"
containerd.runtimes.runc.options.SystemdCgroup = true
"#,
    ),
    (
        "/etc/sysctl.d/80-kubernetes.conf",
        "net.bridge.bridge-nf-call-iptables = 1\nnet.ipv4.ip_forward = 1\n",
    ),
];

/// Installs the programs of that version of Kubernetes, and runs the line that `join-command` printed.
pub fn script(version: &str, line: &str) -> String {
    let (programs, plugins) = (mirror::programs_url(version), mirror::cni_plugins_url());
    // That check judges the host's kernel and its version of cgroups.
    let line = format!(
        "{} --ignore-preflight-errors=SystemVerification",
        line.trim()
    );
    format!(
        "set -euo pipefail
for program in kubelet kubeadm; do
    echo \"Downloading {programs}/$program\"
    curl --fail --silent --show-error --output /usr/bin/$program {programs}/$program
    chmod 755 /usr/bin/$program
done
mkdir -p /opt/cni/bin /etc/kubernetes/manifests
curl --fail --silent --show-error {plugins} | tar -xzC /opt/cni/bin
systemctl enable kubelet
{line}
"
    )
}
