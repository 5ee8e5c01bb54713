//! flannel: a pod network over VXLAN.

use hostplane_api::guest::FLANNEL as NAME;
use hostplane_api::workers::ClusterSettings;
use hostplane_engine::{Component, Data, Manifest, Mount, kinds, to_json};
use hostplane_objects::rbac::{Right, cluster_role, rules};
use hostplane_objects::{Container, Probe, UpdatePolicy, Volume};
use hostplane_runtime::links;
use serde::Serialize;

use super::add_on::add_on;
use super::workload::{confined_root, on_every_node, system_pod};
use super::{access, api_server};
use crate::names::SYSTEM_NAMESPACE;

const ROLE: &str = "hostplane:flannel";
const FOLDER: &str = "/etc/kube-flannel";
/// Where flanneld writes its node's subnets, and `flannel-cni` reads them.
const SUBNET_FOLDER: &str = "/run/flannel";
const CNI_FOLDER: &str = "/etc/cni/net.d";
const LOCK: &str = "/run/xtables.lock";
const RIGHTS: &[Right] = &[
    ("", "nodes", "get list watch"),
    ("", "nodes/status", "patch"),
];
/// Every worker holds a token with those rights. It must be able to do no more with it than its kubelet can.
const LIMITS: &[(&str, &str)] = &[
    (
        "object.metadata.name in request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([])",
        "flannel may change only the Node on which its pod runs",
    ),
    (
        "object.metadata.?labels == oldObject.metadata.?labels \
         && dyn(object.metadata).?ownerReferences == dyn(oldObject.metadata).?ownerReferences",
        "flannel may not change a Node's labels or owners",
    ),
];

/// flanneld's `net-conf.json`. It keeps its rules with iptables, which follows the node to nftables.
#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct Network<'a> {
    #[serde(rename = "EnableIPv4")]
    has_ipv4: bool,
    #[serde(rename = "Network", skip_serializing_if = "Option::is_none")]
    ipv4: Option<&'a String>,
    #[serde(rename = "EnableIPv6")]
    has_ipv6: bool,
    #[serde(rename = "IPv6Network", skip_serializing_if = "Option::is_none")]
    ipv6: Option<&'a String>,
    backend: Backend,
}

#[derive(Serialize)]
#[serde(tag = "Type", rename_all = "lowercase")]
enum Backend {
    Vxlan,
}

pub fn plan(settings: &ClusterSettings) -> Component {
    let images = settings.flannel.as_ref();
    add_on(
        NAME,
        images.map(|images| &images.daemon),
        |component, image| {
            let limits = UpdatePolicy {
                name: "hostplane-flannel",
                user: &format!("system:serviceaccount:{SYSTEM_NAMESPACE}:{NAME}"),
                resource: "nodes/status",
                rules: LIMITS,
            };
            component.objects.extend(limits.finish().map(Into::into));
            component.add(cluster_role(ROLE, &rules(RIGHTS)));
            access::add_account(component, NAME, ROLE);
            let files = Data::from([
                ("net-conf.json".into(), network(settings).into()),
                (
                    "kubeconfig".into(),
                    api_server::kubeconfig(settings, NAME).into(),
                ),
            ]);
            component.add(Manifest::with_data(kinds::CONFIG_MAP, NAME, &files));
            let pod = system_pod(daemon(image))
                .container(cni(images.map_or("", |images| &images.cni)))
                .service_account(NAME);
            let mount = Mount {
                source: kinds::CONFIG_MAP.named(NAME),
                reloaded: false,
            };
            component.add(on_every_node(NAME, pod, vec![mount]));
        },
    )
}

fn network(settings: &ClusterSettings) -> String {
    let ranges = || settings.pod_networks.iter();
    let ipv4 = ranges().find(|range| !range.contains(':'));
    let ipv6 = ranges().find(|range| range.contains(':'));
    let network = Network {
        has_ipv4: ipv4.is_some(),
        ipv4,
        has_ipv6: ipv6.is_some(),
        ipv6,
        backend: Backend::Vxlan,
    };
    format!("{:#}", to_json(&network))
}

/// In memory, so that what it says is never from before a reboot.
fn subnets() -> Volume {
    Volume::in_memory("subnets")
}

/// It takes the interface of the default route. A Node that its cloud has not initialised has no
/// address to go by. Its image stays writable, since iptables sets its own links at the first call.
fn daemon(image: &str) -> Container {
    confined_root(Container::new(NAME, image))
        .add_capability("NET_ADMIN")
        .add_capability("NET_RAW")
        .args("--kube-subnet-mgr --ip-masq")
        .flag("kubeconfig-file", format!("{FOLDER}/kubeconfig"))
        .flag("net-config-path", format!("{FOLDER}/net-conf.json"))
        .env_field_unversioned("NODE_NAME", "spec.nodeName")
        .mount_read_only(Volume::config_map(NAME), FOLDER)
        .mount(subnets(), SUBNET_FOLDER)
        .mount(Volume::host_path("lock", LOCK, "FileOrCreate"), LOCK)
        .requests("50m", "50Mi")
}

/// The pod is ready once flanneld has set the node up, and the configuration is written.
fn cni(image: &str) -> Container {
    let program = links::path(links::CONTROL_PLANE_OPERATOR);
    let is_written = Probe::exec(&[&program, links::FLANNEL_CNI, "--once"]);
    confined_root(Container::new(links::FLANNEL_CNI, image))
        .read_only_root()
        .command_list([&program, links::FLANNEL_CNI])
        .mount_read_only(subnets(), SUBNET_FOLDER)
        .mount(
            Volume::host_path("cni", CNI_FOLDER, "DirectoryOrCreate"),
            CNI_FOLDER,
        )
        .startup(is_written.every(5).timeout(5).failures(u16::MAX))
        .requests("1m", "8Mi")
}
