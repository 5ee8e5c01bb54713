//! The ConfigMaps that kubeadm reads on a worker, and the rights to read them.

use hostplane_api::join::TOKEN_GROUP;
use hostplane_api::workers::ClusterSettings;
use hostplane_engine::{Component, ComponentName, Manifest, kinds, to_json};
use hostplane_objects::rbac::{self, Binding, Subject, group};
use hostplane_runtime::yaml;
use ipnet::IpNet;
use serde::Serialize;

use super::documents;
use crate::names::SYSTEM_NAMESPACE;

const NAME: ComponentName = ComponentName("kubeadm");
/// Of the roles and their bindings. A cluster that kubeadm once set up has others, which stay.
const ROLE: &str = "hostplane:kubeadm";
const PUBLIC_NAMESPACE: &str = "kube-public";
const CLUSTER_INFO: &str = "cluster-info";
const KUBEADM_CONFIG: &str = "kubeadm-config";
const KUBELET_CONFIG: &str = "kubelet-config";
/// That of the tokens which `kubeadm token create` and Cluster API make. Ours stay out of it, since
/// a binding that kubeadm left behind would approve any node's name for them.
const KUBEADM_GROUP: &str = "system:bootstrappers:kubeadm:default-node-token";

/// Each component with its namespace.
pub fn plan(
    settings: &ClusterSettings,
    service_networks: &[IpNet],
    authorities: &str,
) -> anyhow::Result<[(&'static str, Component); 2]> {
    Ok([
        (SYSTEM_NAMESPACE, system(settings, service_networks)?),
        (PUBLIC_NAMESPACE, public(settings, authorities)?),
    ])
}

/// Discovery comes before the machine trusts the server, so it sends no token.
fn public(settings: &ClusterSettings, authorities: &str) -> anyhow::Result<Component> {
    let mut component = Component::new(NAME);
    let kubeconfig = documents::discovery(settings, authorities);
    // The controller manager adds a signature for each token.
    component.add(config_map(CLUSTER_INFO, "kubeconfig", &kubeconfig)?.shared());
    let anybody = [
        rbac::user("system:anonymous"),
        group("system:authenticated"),
    ];
    let_read(&mut component, &[CLUSTER_INFO], anybody.into());
    Ok(component)
}

fn system(settings: &ClusterSettings, service_networks: &[IpNet]) -> anyhow::Result<Component> {
    let mut component = Component::new(NAME);
    let cluster = documents::cluster(settings, service_networks);
    component.add(config_map(
        KUBEADM_CONFIG,
        "ClusterConfiguration",
        &cluster,
    )?);
    let kubelet = documents::kubelet(settings);
    component.add(config_map(KUBELET_CONFIG, "kubelet", &kubelet)?);

    let tokens = [TOKEN_GROUP, KUBEADM_GROUP];
    // A node reads them again in `kubeadm upgrade node`.
    let readers = tokens.into_iter().chain(["system:nodes"]).map(group);
    let_read(
        &mut component,
        &[KUBEADM_CONFIG, KUBELET_CONFIG],
        readers.collect(),
    );
    // kubeadm refuses to join under the name of a Node that is Ready.
    component.add(rbac::cluster_role(
        ROLE,
        &rbac::rules(&[("", "nodes", "get")]),
    ));
    let binding = Binding::new(&kinds::CLUSTER_ROLE.named(ROLE), tokens.map(group));
    component.add(Manifest::of(kinds::CLUSTER_ROLE_BINDING, ROLE, &binding));
    Ok(component)
}

fn let_read(component: &mut Component, config_maps: &[&str], readers: Vec<Subject>) {
    let rule = rbac::rule_for_names(("", "configmaps", "get"), config_maps);
    let role = kinds::ROLE.named(ROLE);
    component.add(rbac::role(ROLE, &[rule]));
    component.add(Manifest::of(
        kinds::ROLE_BINDING,
        ROLE,
        &Binding::new(&role, readers),
    ));
}

/// In YAML, because some network plug-ins look for the pod network line by line.
fn config_map(name: &str, entry: &str, document: &impl Serialize) -> anyhow::Result<Manifest> {
    let data = [(entry.into(), yaml::to_string(&to_json(document))?.into())].into();
    Ok(Manifest::with_data(kinds::CONFIG_MAP, name, &data))
}
