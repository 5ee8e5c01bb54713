//! All that sets a worker apart from a real machine. Nothing belongs here that a real one needs too.

use crate::images;
use crate::node::{self, Files, Node, agents};

const UNITS: &str = "/run/systemd/system";
const CNI_TEMPLATE: &str = "/run/cni/template";
const CONTAINERD_CONFIG: &str = "/run/containerd.toml";
const CONTAINERD_CHANGES: &str = "/run/containerd.sed";

/// Unless the cluster `has_pod_network`, the worker gets ours.
pub fn files(node: &Node, has_pod_network: bool) -> anyhow::Result<Files> {
    // No command could find the node any more.
    let watchdog = format!(
        "[Unit]\n\
         Description=Power off once the state folder is deleted\n\
         SuccessAction=poweroff-immediate\n\
         [Service]\n\
         ExecStart=/bin/sh -c 'while sleep 5 && test -e {}; do :; done'\n",
        node.file_inside(node::PLAN)
    );
    // containerd 1 cannot import single settings, so it gets a changed copy of the machine's own.
    let containerd = format!(
        "[Service]\n\
         ExecStartPre=/bin/bash -o pipefail -c 'umask 077; containerd config dump | sed -Ef {CONTAINERD_CHANGES} >{CONTAINERD_CONFIG}'\n\
         ExecStart=\n\
         ExecStart=containerd --config {CONTAINERD_CONFIG}\n"
    );
    let mut files = wanted_unit("state-folder", &watchdog);
    files.extend([
        (
            format!("{UNITS}/containerd.service.d/99-local-machine.conf"),
            containerd,
        ),
        (
            CONTAINERD_CHANGES.to_owned(),
            containerd_changes(node, has_pod_network)?,
        ),
        (CNI_TEMPLATE.to_owned(), agents::cni_config("{{.PodCIDR}}")),
        (
            "/etc/kubernetes/kubelet.conf.d/99-local-machine.conf".to_owned(),
            format!("{:#}\n", agents::shared_host_settings()),
        ),
    ]);
    Ok(files)
}

/// A service of ours that starts at this boot.
pub fn wanted_unit(name: &str, text: &str) -> Files {
    Files::from([
        (format!("{UNITS}/{name}.service"), text.to_owned()),
        (
            format!("{UNITS}/multi-user.target.d/{name}.conf"),
            format!("[Unit]\nWants={name}.service\n"),
        ),
    ])
}

/// For `sed`.
fn containerd_changes(node: &Node, has_pod_network: bool) -> anyhow::Result<String> {
    let set = |key: &str, value: &str| format!("s|^( *{key} = ).+|\\1{value}|\n");
    let mut changes = set("imports", "[]")
        // Lowering a score takes CAP_SYS_RESOURCE.
        + &set("restrict_oom_score_adj", "true")
        // A worker of the folder's format 2 has a config that names no folder for registries.
        + "s|^( *config_path) = \"\"$|\\1 = \"/etc/containerd/certs.d\"|\n"
        // containerd's own default is out of reach.
        + &format!("/^ *sandbox(_image)? = .(registry.k8s|k8s.gcr).io/s|=.*|= \"{}\"|\n", images::sandbox())
        + &format!("/^ *snapshotter = /s|overlayfs|{}|\n", node.snapshotter()?);
    if !has_pod_network {
        // In /run, so that each boot takes the Node's range anew.
        changes += &set("conf_dir", "\"/run/cni/net.d\"");
        changes += &set("conf_template", &format!("\"{CNI_TEMPLATE}\""));
    }
    Ok(changes)
}
