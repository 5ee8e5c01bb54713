use hostplane_engine::kinds::{ENDPOINT_SLICE, MACHINE, SERVICE};
use hostplane_engine::object::Fields;
use serde_json::{Value, json};

use super::{OpenShift, VIRTUAL_MACHINE};
use crate::support::wait_until;

#[test]
fn services_of_this_cluster_lead_to_its_virtual_machines() {
    const CLUSTER: &str = "cluster.x-k8s.io/cluster-name";
    let platform = json!({ "type": "KubeVirt", "kubevirt": { "generateID": "id" } });
    let cluster = OpenShift::new(
        json!({ "metadata": { "labels": { CLUSTER: "ours" } }, "spec": { "platform": platform } }),
    );
    let hosted = &cluster.0.hosted;

    let add_service = |name, owner: &str, selector: Value| {
        let labels = json!({ CLUSTER: owner, "cluster.x-k8s.io/tenant-service-name": "web" });
        let spec = json!({ "ports": [{ "port": 443, "targetPort": 30443 }], "selector": selector });
        cluster.add_at_home(
            SERVICE,
            name,
            json!({ "metadata": { "labels": labels }, "spec": spec }),
        );
    };
    add_service(
        "default-ingress-passthrough-service-id",
        "none",
        Value::Null,
    );
    add_service("web", "ours", Value::Null);
    add_service("selecting", "ours", json!({ "a": "b" }));
    add_service("foreign", "theirs", Value::Null);
    let labels = json!({
        "kubernetes.io/service-name": "foreign",
        "endpointslice.kubernetes.io/managed-by": "control-plane-operator.hypershift.openshift.io",
    });
    let theirs =
        json!({ "metadata": { "labels": labels }, "addressType": "IPv4", "endpoints": [] });
    cluster.add_at_home(ENDPOINT_SLICE, "foreign", theirs);
    let addresses = ["192.0.2.7", "169.254.0.2", "2001:db8::7"]
        .map(|text| json!({ "type": "InternalIP", "address": text }));
    cluster.add_machine("m", json!({ "status": { "addresses": addresses } }));
    let operator = cluster.start("KubeVirt", "machine");
    let machine = cluster.add_at_home(VIRTUAL_MACHINE, "m", json!({}));

    let slice = cluster.expect_at_home(ENDPOINT_SLICE, "web-m-ipv4", |_| true);
    let conditions = json!({ "ready": false, "serving": false, "terminating": false });
    assert_eq!(
        slice["endpoints"],
        json!([{ "addresses": ["192.0.2.7"], "conditions": conditions }])
    );
    assert_eq!(slice["ports"][0]["port"], 30443);
    assert_eq!(
        slice["metadata"]["ownerReferences"][0]["uid"],
        machine.uid()
    );
    hosted.patch_status(MACHINE, "m", &json!({ "phase": "Running" }));
    cluster.expect_at_home(ENDPOINT_SLICE, "web-m-ipv4", |slice| {
        slice["endpoints"][0]["conditions"]["ready"] == true
    });
    cluster.assert_settled(&operator, "machine", ENDPOINT_SLICE);

    hosted.delete(SERVICE, "web");
    wait_until("the Service's slice to go", || {
        hosted.get(ENDPOINT_SLICE, "web-m-ipv4").is_none()
    });
    let left = hosted.list(ENDPOINT_SLICE);
    assert_eq!(
        Vec::from_iter(left.iter().map(Value::name)),
        ["default-ingress-passthrough-service-id-m-ipv4", "foreign"]
    );
}
