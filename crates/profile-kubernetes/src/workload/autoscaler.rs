//! A VerticalPodAutoscaler for each workload. Nothing waits for these.

use hostplane_api::views::Labels;
use hostplane_api::views::PodsOf;
use hostplane_engine::{Component, ComponentName, Manifest, kinds};
use serde::{Deserialize, Serialize};

use crate::Config;
use crate::components::WORKLOADS;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Autoscaler<'a> {
    target_ref: Target<'a>,
    update_policy: UpdatePolicy,
    resource_policy: ResourcePolicy,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Target<'a> {
    api_version: String,
    kind: &'static str,
    name: &'a str,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct UpdatePolicy {
    update_mode: &'static str,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ResourcePolicy {
    container_policies: Vec<ContainerPolicy>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ContainerPolicy {
    container_name: String,
    min_allowed: Labels,
    controlled_values: &'static str,
}

pub fn autoscalers(config: &Config, components: &[Component]) -> Component {
    let mut component = Component::new(ComponentName("autoscalers"));
    // `plan` strikes out whatever is in use.
    component.unwanted = WORKLOADS.map(|name| kinds::AUTOSCALER.named(name.0)).into();
    // It changes the requests of pods and not of their template, so it and the operator never disagree.
    let policy = |container: Container| ContainerPolicy {
        container_name: container.name,
        min_allowed: container.resources.requests,
        controlled_values: "RequestsOnly",
    };
    let manifests = components.iter().flat_map(Component::manifests);
    for workload in manifests.filter(|one| kinds::WORKLOADS.contains(&one.id.kind)) {
        let (id, pod) = (&workload.id, workload.view::<PodsOf<PodSpec>>().into_spec());
        let spec = Autoscaler {
            target_ref: Target {
                api_version: id.kind.api_version(),
                kind: id.kind.name,
                name: &id.name,
            },
            update_policy: UpdatePolicy {
                update_mode: config.annotations.upkeep.update_mode(),
            },
            resource_policy: ResourcePolicy {
                container_policies: pod.containers.into_iter().map(policy).collect(),
            },
        };
        component.add(Manifest::with_spec(kinds::AUTOSCALER, &id.name, &spec));
    }
    component
}

/// A pod's spec, for what its containers request.
#[derive(Default, Deserialize)]
#[serde(default)]
struct PodSpec {
    containers: Vec<Container>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Container {
    name: String,
    resources: Resources,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Resources {
    requests: Labels,
}
