//! What kubelets and the API server may do to each other.

use hostplane_engine::{Component, ComponentName, Manifest, kinds};
use hostplane_objects::rbac::{account, cluster_role_binding, group, user};

use crate::names::SYSTEM_NAMESPACE;

/// The roles are Kubernetes' own. Its controller manager approves a client certificate for whoever
/// holds the matching one. Newcomers have none, since it would approve any node's name for them.
pub fn plan() -> Component {
    let renewal = "system:certificates.k8s.io:certificatesigningrequests:selfnodeclient";
    let mut component = Component::new(ComponentName("access"));
    for (name, role, subject) in [
        (
            "create-csrs-for-bootstrapping",
            "system:node-bootstrapper",
            group(hostplane_api::join::GROUP),
        ),
        (
            "system-bootstrap-node-renewal",
            renewal,
            group("system:nodes"),
        ),
        (
            "hostplane:kubelet-api",
            "system:kubelet-api-admin",
            user("system:kube-apiserver"),
        ),
    ] {
        component.add(cluster_role_binding(name, role, subject));
    }
    component
        .unwanted
        .push(kinds::CLUSTER_ROLE_BINDING.named("hostplane:node-bootstrap-approval"));
    component
}

/// The ServiceAccount `name`, which holds `role` in the whole cluster.
pub fn add_account(component: &mut Component, name: &str, role: &str) {
    component.add(Manifest::empty(kinds::SERVICE_ACCOUNT, name));
    component.add(cluster_role_binding(
        &format!("hostplane:{name}"),
        role,
        account(SYSTEM_NAMESPACE, name),
    ));
}
