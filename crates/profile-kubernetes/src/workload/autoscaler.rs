//! A VerticalPodAutoscaler for each workload. Nothing waits for these.

use hostplane_engine::object::Fields;
use hostplane_engine::{Component, ComponentName, Manifest, Object, kinds};
use serde_json::{Value, json};

use crate::Config;
use crate::components::WORKLOADS;

pub fn autoscalers(config: &Config, components: &[Component]) -> Component {
    let mut component = Component::new(ComponentName("autoscalers"));
    // `plan` strikes out whatever is in use.
    component
        .unwanted
        .extend(WORKLOADS.map(|name| kinds::AUTOSCALER.named(name.0)));
    for object in components.iter().flat_map(|component| &component.objects) {
        let Object::Manifest(Manifest { id, body, .. }) = object else {
            continue;
        };
        if !kinds::WORKLOADS.contains(&id.kind) {
            continue;
        }
        // It changes the requests of pods and not of their template, so it and the operator never disagree.
        let policy = |container: &Value| json!({ "containerName": container["name"], "minAllowed": container["resources"]["requests"], "controlledValues": "RequestsOnly" });
        let policies: Value = body["spec"]["template"]["spec"]["containers"]
            .items()
            .iter()
            .map(policy)
            .collect();
        let spec = json!({
            "targetRef": { "apiVersion": id.kind.api_version(), "kind": id.kind.name, "name": id.name },
            "updatePolicy": { "updateMode": config.annotations.upkeep.update_mode() },
            "resourcePolicy": { "containerPolicies": policies },
        });
        component.add(Manifest::new(
            kinds::AUTOSCALER,
            &id.name,
            json!({ "spec": spec }),
        ));
    }
    component
}
