//! What the network operator runs in the control plane, and its rights to do so.

use hostplane_api::control_plane::PlatformKind;
use hostplane_control_plane::annotations::RESTART_DATE;
use hostplane_engine::kinds;
use hostplane_objects::Right;
use hostplane_objects::rbac::PolicyRule;
use hostplane_objects::rbac::{rule_for_names, rules};
use serde_json::json;

use crate::component::Parts;
use crate::components::guest_operators::{Operand, awaited};
use crate::context::Context;
use hostplane_engine::Desired;
use hostplane_engine::Patch;

const OVN: Operand = (
    "ovnkube-control-plane",
    "ovnkube-control-plane",
    "ovn-kubernetes",
);
const IDENTITY: Operand = ("network-node-identity", "approver", "ovn-kubernetes");
const MULTUS: Operand = (
    "multus-admission-controller",
    "multus-admission-controller",
    "multus-admission-controller",
);
const CLOUD: Operand = (
    "cloud-network-config-controller",
    "controller",
    "cloud-network-config-controller",
);

pub const OPERANDS: [Operand; 4] = [OVN, IDENTITY, MULTUS, CLOUD];

const OVER_THE_CONTROL_PLANE: [Right; 2] = [
    (
        "hypershift.openshift.io",
        "hostedcontrolplanes",
        "get list watch",
    ),
    ("hypershift.openshift.io", "hostedcontrolplanes/status", "*"),
];
const FOR_OVN: [Right; 5] = [
    ("", "events configmaps pods secrets services", "*"),
    ("apps", "statefulsets deployments", "*"),
    (
        "monitoring.coreos.com monitoring.rhobs",
        "servicemonitors prometheusrules",
        "*",
    ),
    ("policy", "poddisruptionbudgets", "*"),
    ("route.openshift.io", "routes routes/custom-host", "*"),
];

pub fn plan(cx: &Context, parts: &mut Parts) {
    let has_ovn = cx.spec.networking.network_type.as_deref() == Some("OVNKubernetes");
    let has_multus = cx.has_multus();
    // Elsewhere the operator makes no such Deployment, so waiting for it would never end.
    let has_cloud = matches!(
        cx.platform,
        PlatformKind::Aws | PlatformKind::Azure | PlatformKind::OpenStack
    );
    let mut rights = if has_ovn {
        rules(&FOR_OVN)
    } else {
        rights_without_ovn()
    };
    rights.extend(rules(&OVER_THE_CONTROL_PLANE));
    parts.rights(cx, rights);

    let expected = [
        (OVN, has_ovn),
        (IDENTITY, has_ovn),
        (CLOUD, has_ovn && has_cloud),
        (MULTUS, has_multus),
    ];
    let expected = expected
        .into_iter()
        .filter_map(|(operand, is_expected)| is_expected.then_some(operand));
    parts.awaited_operands = awaited(cx, &Vec::from_iter(expected));

    // The operator knows nothing of this annotation.
    if let Some(date) = &cx.annotations.restart_date {
        let patch = json!({ "spec": { "template": { "metadata": { "annotations": { RESTART_DATE: date } } } } });
        let restart = |(name, ..): Operand| {
            Desired::if_present(kinds::DEPLOYMENT.named(name)).always(Patch::of(&patch))
        };
        parts.actions.extend(
            [OVN, IDENTITY]
                .into_iter()
                .chain(has_multus.then_some(MULTUS))
                .map(restart),
        );
    }
    // From when OVN's databases were in the control plane.
    let services = ["ovnkube-master-external", "ovnkube-master-internal"]
        .map(|name| kinds::SERVICE.named(name));
    let route = cx
        .settings
        .has_routes
        .then(|| kinds::ROUTE.named("ovnkube-sbdb"));
    parts
        .actions
        .extend(services.into_iter().chain(route).map(Desired::absent));
}

fn rights_without_ovn() -> Vec<PolicyRule> {
    let webhooks = [MULTUS.0, IDENTITY.0];
    let mut rights = rules(&[("apps", "statefulsets deployments", "list watch")]);
    rights.extend([
        rule_for_names(("apps", "deployments", "*"), &webhooks),
        rule_for_names(("", "services", "*"), &webhooks),
        rule_for_names(
            ("", "configmaps", "get list watch"),
            &["openshift-service-ca.crt", "root-ca"],
        ),
        rule_for_names(
            ("", "configmaps", "get list watch create patch update"),
            &["ovnkube-identity-cm"],
        ),
    ]);
    rights
}
