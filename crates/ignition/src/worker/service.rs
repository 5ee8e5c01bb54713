//! The kubelet's unit, and the scripts that fit it to its machine before each start.

use hostplane_api::views::read;
use hostplane_api::workers::{Cloud, NODE_POOL};
use serde::Deserialize;
use serde_json::Value;

use super::Worker;
use super::files::{
    BOOTSTRAP_KUBECONFIG, CNI_ARCHIVE, CNI_PROGRAMS, KUBECONFIG, KUBELET, KUBELET_CONFIG,
    KUBELET_DROP_INS, PROGRAM, RESOLVERS, file,
};
use crate::config::File;

const UNPACK: &str = "/opt/bin/unpack-cni-plugins";
const CHOOSE_RESOLVERS: &str = "/opt/bin/choose-resolvers";
const IDENTIFY: &str = "/opt/bin/identify-node";
/// systemd reads it anew for each command of the unit.
const NAME_VARIABLES: &str = "/run/kubelet/name.env";
const METADATA_SERVICE: &str = "http://169.254.169.254";
/// The machine's own, and the upstream servers of each resolver that listens on loopback.
const RESOLVER_FILES: &str = "/etc/resolv.conf /run/systemd/resolve/resolv.conf \
                              /run/NetworkManager/no-stub-resolv.conf /run/dnsmasq/resolv.conf";
/// Afterburn's units on Fedora CoreOS and on Flatcar, which run only if another wants them.
const AFTERBURN: &str = " afterburn.service coreos-metadata.service";

pub fn scripts() -> [File; 3] {
    [
        (UNPACK, include_str!("unpack-plugins.sh")),
        (CHOOSE_RESOLVERS, include_str!("choose-resolvers.sh")),
        (IDENTIFY, include_str!("identify-node.sh")),
    ]
    .map(|(path, script)| file(path, PROGRAM, script))
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Identity {
    #[serde(rename = "providerID")]
    provider_id: String,
}

impl Worker {
    pub(super) fn kubelet_unit(&self, settings: &Value) -> String {
        let pool = &self.pool;
        let external = if self.has_cloud_controller {
            " --cloud-provider=external"
        } else {
            ""
        };
        let (cloud, afterburn) = match self.cloud {
            Some(Cloud::Aws) => (format!(" aws {METADATA_SERVICE}"), ""),
            Some(Cloud::Azure) => (format!(" azure {METADATA_SERVICE}"), ""),
            Some(Cloud::KubeVirt) => (" kubevirt".into(), AFTERBURN),
            Some(Cloud::OpenStack) => (" openstack".into(), AFTERBURN),
            Some(Cloud::PowerVs) => (" powervs".into(), AFTERBURN),
            None => (String::new(), ""),
        };
        // A drop-in would win over a KubeletConfig.
        let provider = match read::<Identity>(settings).provider_id.is_empty() {
            true => format!("{KUBELET_DROP_INS}/10-provider.conf"),
            false => "/dev/null".into(),
        };
        // On a machine that was running already, the signal has logind read its new delay.
        format!(
            "[Unit]\n\
             Description=Kubernetes node agent\n\
             Wants=containerd.service network-online.target{afterburn}\n\
             After=containerd.service network-online.target systemd-logind.service{afterburn}\n\
             StartLimitIntervalSec=0\n\
             \n\
             [Service]\n\
             EnvironmentFile=-{NAME_VARIABLES}\n\
             EnvironmentFile=-/etc/default/kubelet\n\
             ExecStartPre={UNPACK} {CNI_ARCHIVE} {CNI_PROGRAMS}\n\
             ExecStartPre={CHOOSE_RESOLVERS} {RESOLVERS} {RESOLVER_FILES}\n\
             ExecStartPre={IDENTIFY} {NAME_VARIABLES} {provider}{cloud}\n\
             ExecStartPre=-systemctl kill --signal=HUP systemd-logind.service\n\
             ExecStart={KUBELET} --config={KUBELET_CONFIG} --config-dir={KUBELET_DROP_INS} \
             --bootstrap-kubeconfig={BOOTSTRAP_KUBECONFIG} --kubeconfig={KUBECONFIG} \
             $KUBELET_NAME_ARGS --node-labels={NODE_POOL}={pool}{external} $KUBELET_EXTRA_ARGS\n\
             Restart=always\n\
             RestartSec=5\n\
             \n\
             [Install]\n\
             WantedBy=multi-user.target\n"
        )
    }
}
