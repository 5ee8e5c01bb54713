//! Who may connect to a control plane's pods: its own pods, monitoring, and anybody on the ports
//! that are published. So one control plane reaches no more of another than the internet does.

use hostplane_api::control_plane::PlatformKind;
use hostplane_api::hosted_cluster::Spec;
use hostplane_control_plane::{IGNITION_PORT, TUNNEL_PORT};
use hostplane_reconcile::{Component, ComponentName, Plain, kinds};
use serde_json::{Value, json};

use hostplane_release::Profile;

pub const NAME: ComponentName = ComponentName("network-policies");
/// As OpenShift labels the namespaces of its Prometheus.
const MONITORING: (&str, &str) = ("network.openshift.io/policy-group", "monitoring");

pub fn plan(spec: &Spec, profile: Profile) -> Component {
    let api_port = spec.networking.api_server.pod_port();
    let monitoring = json!({ "namespaceSelector": { "matchLabels": { MONITORING.0: MONITORING.1 } } });
    let mut component = Component::new(NAME);
    component.add(policy("same-namespace", &json!({}), &json!({ "from": [{ "podSelector": {} }] })));
    component.add(policy("openshift-monitoring", &json!({}), &json!({ "from": [monitoring] })));
    component.add(published("kas", "kube-apiserver", &[api_port, TUNNEL_PORT]));
    component.add(published("ignition-server", "ignition-server", &[IGNITION_PORT]));
    if spec.platform.kind == PlatformKind::KubeVirt {
        // These pods are the workers, which serve the cluster's own Services.
        let machines = json!({ "matchLabels": { "kubevirt.io": "virt-launcher" } });
        component.add(policy("virt-launcher", &machines, &json!({})));
    }
    if profile == Profile::OpenShift {
        component.add(published("ignition-server-proxy", "ignition-server-proxy", &[8443]));
        component.add(published("oauth-openshift", "oauth-openshift", &[6443]));
        component.add(published("router", "private-router", &[8443]));
    }
    component
}

fn published(name: &str, app: &str, ports: &[u16]) -> Plain {
    let ports: Vec<_> = ports.iter().map(|port| json!({ "port": port, "protocol": "TCP" })).collect();
    policy(name, &json!({ "matchLabels": { "app": app } }), &json!({ "ports": ports }))
}

fn policy(name: &str, pods: &Value, rule: &Value) -> Plain {
    let spec = json!({ "podSelector": pods, "policyTypes": ["Ingress"], "ingress": [rule] });
    Plain::new(kinds::NETWORK_POLICY, name, json!({ "spec": spec }))
}
