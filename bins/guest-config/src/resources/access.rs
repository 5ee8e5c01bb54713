//! What kubelets and the API server may do to each other.

use hostplane_engine::{Component, ComponentName, Manifest, kinds};
use serde_json::{Value, json};

use super::SYSTEM_NAMESPACE;

const RBAC: &str = "rbac.authorization.k8s.io";

/// The roles are Kubernetes' own. Its controller manager approves a client certificate for whoever
/// holds the matching one. Newcomers have none, since it would approve any node's name for them.
pub fn plan() -> Component {
    let named = |kind, name| json!({ "apiGroup": RBAC, "kind": kind, "name": name });
    let (newcomers, nodes) = (
        named("Group", hostplane_api::join::GROUP),
        named("Group", "system:nodes"),
    );
    let renewal = "system:certificates.k8s.io:certificatesigningrequests:selfnodeclient";
    let api_server = named("User", "system:kube-apiserver");

    let mut component = Component::new(ComponentName("access"));
    component.add(binding(
        "create-csrs-for-bootstrapping",
        "system:node-bootstrapper",
        &newcomers,
    ));
    component
        .unwanted
        .push(kinds::CLUSTER_ROLE_BINDING.named("hostplane:node-bootstrap-approval"));
    component.add(binding("system-bootstrap-node-renewal", renewal, &nodes));
    component.add(binding(
        "hostplane:kubelet-api",
        "system:kubelet-api-admin",
        &api_server,
    ));
    component
}

/// The ServiceAccount `name`, which holds `role` in the whole cluster.
pub fn add_account(component: &mut Component, name: &str, role: &str) {
    let account = json!({ "kind": "ServiceAccount", "namespace": SYSTEM_NAMESPACE, "name": name });
    component.add(Manifest::new(kinds::SERVICE_ACCOUNT, name, json!({})));
    component.add(binding(&format!("hostplane:{name}"), role, &account));
}

fn binding(name: &str, role: &str, subject: &Value) -> Manifest {
    let role = json!({ "apiGroup": RBAC, "kind": "ClusterRole", "name": role });
    Manifest::new(
        kinds::CLUSTER_ROLE_BINDING,
        name,
        json!({ "roleRef": role, "subjects": [subject] }),
    )
}
