//! The namespaces that no operator of the guest makes.

use hostplane_engine::Desired;
use hostplane_profile_openshift::shared::Capability;

use super::desired::{DesiredExt, ours};
use super::input::Guest;
use super::output::Plan;
use crate::kinds;
use crate::names::SYSTEM_NAMESPACE;

const PLAIN: &str = "apiserver authentication cloud-controller-manager controller-manager etcd \
                     kube-controller-manager kube-scheduler route-controller-manager";

pub fn plan(guest: &Guest, plan: &mut Plan) -> anyhow::Result<()> {
    for name in PLAIN.split(' ') {
        plan.add(ours(kinds::NAMESPACE, &format!("openshift-{name}")));
    }
    plan.add(privileged("openshift-infra"));
    plan.add(
        privileged(SYSTEM_NAMESPACE)
            .label("security.openshift.io/scc.podSecurityLabelSync", "false"),
    );
    plan.add(monitored("openshift-kube-apiserver"));
    if guest.has(Capability::Ingress) {
        plan.add(
            monitored("openshift-ingress").label("network.openshift.io/policy-group", "ingress"),
        );
    }
    Ok(())
}

fn privileged(name: &str) -> Desired {
    let level = |desired: Desired, mode| {
        desired.label(&format!("pod-security.kubernetes.io/{mode}"), "privileged")
    };
    ["audit", "enforce", "warn"]
        .into_iter()
        .fold(ours(kinds::NAMESPACE, name), level)
}

fn monitored(name: &str) -> Desired {
    ours(kinds::NAMESPACE, name).label("openshift.io/cluster-monitoring", "true")
}
