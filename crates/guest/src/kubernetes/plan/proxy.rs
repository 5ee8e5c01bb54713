//! kube-proxy.

use std::collections::BTreeMap;

use hostplane_api::workers::{AddOn, ClusterSettings};
use hostplane_engine::{Component, Data, Manifest, Mount, kinds, to_json};
use hostplane_objects::{Container, Volume};
use hostplane_release::Reference;
use serde::Serialize;

use super::add_on::add_on;
use super::workload::{on_every_node, probe, system_pod};
use super::{access, api_server};

const NAME: &str = "kube-proxy";
const FOLDER: &str = "/etc/kube-proxy";
const LOCK: &str = "/run/xtables.lock";
const HEALTH_PORT: u16 = 10256;
/// The first minor version in which that mode needs no feature gate.
const NFTABLES_SINCE: u32 = 31;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Configuration<'a> {
    api_version: &'static str,
    kind: &'static str,
    client_connection: ClientConnection,
    #[serde(rename = "clusterCIDR")]
    cluster_cidr: String,
    mode: &'static str,
    conntrack: Conntrack,
    #[serde(skip_serializing_if = "Option::is_none")]
    feature_gates: Option<&'a BTreeMap<String, bool>>,
}

#[derive(Serialize)]
struct ClientConnection {
    kubeconfig: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Conntrack {
    max_per_core: u32,
}

pub fn plan(settings: &ClusterSettings, release_image: &str) -> Component {
    let image = settings.add_ons.get(&AddOn::KubeProxy);
    add_on(NAME, image, |component, image| {
        let has_nftables = has_nftables(image, release_image);
        access::add_account(component, NAME, "system:node-proxier");
        let gates = settings
            .feature_gates
            .as_ref()
            .filter(|set| minor(image) == Some(set.minor));
        let configuration = to_json(&Configuration {
            api_version: "kubeproxy.config.k8s.io/v1alpha1",
            kind: "KubeProxyConfiguration",
            client_connection: ClientConnection {
                kubeconfig: format!("{FOLDER}/kubeconfig"),
            },
            cluster_cidr: settings.pod_networks.join(","),
            mode: if has_nftables { "nftables" } else { "iptables" },
            // The kernel's own size stays. A worker that is a container may not change it.
            conntrack: Conntrack { max_per_core: 0 },
            feature_gates: gates.map(|set| &set.gates),
        });
        let files = Data::from([
            ("config.json".into(), format!("{configuration:#}").into()),
            // `kubeadm upgrade node` fails on a ConfigMap of this name that lacks this entry.
            ("config.conf".into(), format!("{configuration:#}").into()),
            (
                "kubeconfig".into(),
                api_server::kubeconfig(settings, NAME).into(),
            ),
        ]);
        component.add(Manifest::with_data(kinds::CONFIG_MAP, NAME, &files));

        let container = Container::new(NAME, image)
            .command("/usr/local/bin/kube-proxy")
            .flag("config", format!("{FOLDER}/config.json"))
            .flag("hostname-override", "$(NODE_NAME)")
            .env_field_unversioned("NODE_NAME", "spec.nodeName")
            .mount_read_only(Volume::config_map(NAME), FOLDER)
            .when(!has_nftables, |container| {
                container.mount(Volume::host_path("lock", LOCK, "FileOrCreate"), LOCK)
            })
            .readiness(probe(HEALTH_PORT, "/livez", 5))
            .requests("10m", "32Mi")
            .privileged()
            .security(|context| (context.run_as_user, context.run_as_group) = (Some(0), Some(0)));
        let mounts = vec![Mount {
            source: kinds::CONFIG_MAP.named(NAME),
            reloaded: false,
        }];
        component.add(on_every_node(
            NAME,
            system_pod(container).service_account(NAME),
            mounts,
        ));
    })
}

/// The image's own tag counts first: during an upgrade, the release is ahead of it.
fn has_nftables(image: &str, release_image: &str) -> bool {
    minor(image)
        .or(minor(release_image))
        .is_none_or(|minor| minor >= NFTABLES_SINCE)
}

fn minor(image: &str) -> Option<u32> {
    image
        .parse::<Reference>()
        .ok()?
        .tag()?
        .strip_prefix("v1.")?
        .split('.')
        .next()?
        .parse()
        .ok()
}

#[cfg(test)]
mod tests {
    use super::has_nftables;

    #[test]
    fn the_mode_is_one_that_the_running_image_has() {
        assert!(!has_nftables(
            "a.test/kube-proxy:v1.30.9",
            "a.test/kube-apiserver:v1.31.0"
        ));
        assert!(has_nftables(
            "a.test/kube-proxy:v1.31.0",
            "a.test/kube-apiserver:v1.31.0"
        ));
        assert!(!has_nftables(
            "a.test/own:latest",
            "a.test/kube-apiserver:v1.30.9"
        ));
    }
}
