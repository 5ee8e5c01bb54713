//! Workers that are virtual machines, in the control plane's namespace or in another cluster.

use anyhow::Context as _;
use hostplane_api::control_plane::PlatformKind;
use hostplane_api::hypershift;
use hostplane_objects::rbac::rules;
use hostplane_objects::{Right, Volume};
use serde_json::json;

use super::{MANAGER, manager};
use crate::component::{Declaration, Parts, Planned};
use crate::components::spec::unless_empty;
use crate::config::Config;
use crate::context::Context;
use crate::objects::config_map;
use crate::workload::Workload;

const NAME: &str = "kubevirt-cloud-controller-manager";
const CONFIG: &str = "kubevirt-cloud-config";
const ENTRY: &str = "cloud-config";
const CLUSTER_LABEL: &str = "cluster.x-k8s.io/cluster-name";
/// On whatever is made for the guest among the machines.
pub const OWNER_LABEL: &str = hypershift!("infra-id");
const RIGHTS: &[Right] = &[
    ("", "services", "*"),
    (
        "kubevirt.io",
        "virtualmachineinstances",
        "get list watch update",
    ),
    ("kubevirt.io", "virtualmachines", "get list watch"),
];

pub const COMPONENT: Declaration =
    Declaration::new(NAME, plan).only_if(|config| config.is(PlatformKind::KubeVirt));

/// The machines' namespace, if they are in another cluster.
pub fn external_namespace<'a>(config: &'a Config) -> Option<&'a str> {
    let credentials = config
        .spec
        .platform
        .kubevirt
        .as_ref()?
        .credentials
        .as_ref()?;
    unless_empty(&credentials.infra_namespace)
        .filter(|_| credentials.infra_kube_config_secret.is_some())
}

/// That cluster's kubeconfig, which the parent operator copies.
pub fn credentials(volume: &str) -> Volume {
    Volume::secret("kubevirt-infra-credentials").named(volume)
}

fn plan(cx: &Context, parts: &mut Parts) -> Planned {
    let cluster = cx.object.label(CLUSTER_LABEL);
    let cluster =
        cluster.with_context(|| format!("metadata.labels[{CLUSTER_LABEL}] is not set"))?;
    let (external, folder) = (external_namespace(cx), "/etc/kubernetes/infra-kubeconfig");
    let config = json!({
        "kubeconfig": external.map(|_| format!("{folder}/kubeconfig")).unwrap_or_default(),
        "namespace": external.unwrap_or(cx.namespace),
        "infraLabels": { OWNER_LABEL: cx.spec.infra_id },
        "instancesV2": { "enabled": true, "zoneAndRegionEnabled": false },
        // The config operator writes the EndpointSlices.
        "loadBalancer": { "enabled": true, "selectorless": true, "creationPollInterval": 0 },
    });
    parts.add(config_map(CONFIG, &[(ENTRY, &config.to_string())]));
    parts.rights(cx, rules(RIGHTS));

    let manager = manager(cx, "kubevirt", Volume::config_map(CONFIG), ENTRY)
        .args("--authentication-skip-lookup")
        .flag("cluster-name", cluster)
        .when(external.is_some(), |manager| {
            manager.mount(credentials("infra-kubeconfig"), folder)
        });
    let workload = Workload::deployment(cx, manager)
        .select_by("app", MANAGER)
        .spread();
    parts.workload(workload.service_account(NAME).reaches_management());
    Ok(())
}
