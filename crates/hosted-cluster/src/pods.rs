//! What the pods that this controller plans itself have in common.

use hostplane_api::views::Labels;
use hostplane_control_plane::limits::{MEMORY_LIMITS, MemoryLimits};
use hostplane_engine::Live;
use hostplane_objects::{Container, Pod, k8s};
use hostplane_runtime::links;
use serde::Deserialize;

use crate::views;

/// Unlike the parsed spec, it tells an empty field from an absent one, as a pod's template does.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Placement {
    node_selector: Option<Labels>,
    tolerations: Option<Vec<k8s::Toleration>>,
}

/// It runs `control-plane-operator` without any privilege.
pub fn container(name: &str, image: &str, memory: &str) -> Container {
    Container::new(name, image)
        .pull_if_not_present()
        .command_word(&links::path(links::CONTROL_PLANE_OPERATOR))
        .requests("10m", memory)
        .unprivileged()
        .read_only_root()
        .log_as_termination_message()
}

/// Places and limits a finished pod as the cluster's control plane is. `folder_size` is for its
/// folders on disk.
pub fn confined(pod: Pod, hosted: &Live, folder_size: &str) -> Pod {
    let Placement {
        node_selector,
        tolerations,
    } = views::spec(hosted);
    // A bad value is for the control plane to refuse.
    let limits = hosted
        .annotation(MEMORY_LIMITS)
        .and_then(|text| text.parse().ok());
    let limits: MemoryLimits = limits.unwrap_or_default();
    pod.restricted().change(|spec| {
        (spec.node_selector, spec.tolerations) = (node_selector, tolerations);
        limits.apply(spec, folder_size);
    })
}
