//! What a component's pods say that its workload does not: some are still ending, or have run a release.

use hostplane_api::upkeep::ROTATE_ADMIN;
use hostplane_engine::object::Fields;
use hostplane_engine::{CONFIG_HASH, ComponentName, Kind, Namespace, kinds};
use hostplane_release::{Image, Release};
use serde_json::Value;

use crate::Config;
use crate::components::{api_server, etcd};
use crate::workload::{COMPONENT_LABEL, RELEASE_IMAGE};

pub fn of(namespace: Namespace, component: ComponentName) -> impl Iterator<Item = Value> {
    let pods = namespace.mentioning(
        kinds::POD,
        &format!("\"{COMPONENT_LABEL}\":\"{component}\""),
    );
    let pods = pods
        .into_iter()
        .filter_map(move |name| namespace.get(&kinds::POD.named(name)));
    // One that was evicted stays listed, and runs nothing.
    pods.filter(|pod| !matches!(pod["status"]["phase"].text(), "Failed" | "Succeeded"))
}

/// Whether it has a pod, or may get one.
pub fn runs(namespace: Namespace, kind: &'static Kind, component: ComponentName) -> bool {
    let is_scaled_up = |workload: Value| {
        workload["spec"]["replicas"] != 0 || workload["status"]["replicas"].count() > 0
    };
    namespace
        .get(&kind.named(component.0))
        .is_some_and(is_scaled_up)
        || of(namespace, component).next().is_some()
}

pub fn is_ready(pod: &Value) -> bool {
    !pod.is_being_deleted()
        && pod
            .condition("Ready")
            .is_some_and(|ready| ready["status"] == "True")
}

/// One that is ending still serves for a while, and our cache may not know yet that it is ending.
pub fn former_api_server(namespace: Namespace) -> Option<Value> {
    let servers = namespace
        .get(&kinds::DEPLOYMENT.named(api_server::NAME.0))
        .unwrap_or_default();
    let differs = |pod: &Value| {
        [CONFIG_HASH, ROTATE_ADMIN]
            .iter()
            .any(|key| pod.annotation(key) != servers["spec"]["template"].annotation(key))
    };
    of(namespace, api_server::NAME).find(|pod| pod.is_being_deleted() || differs(pod))
}

/// The container, or its status, of that name.
pub fn named<'a>(containers: &'a Value, name: &str) -> &'a Value {
    containers
        .items()
        .iter()
        .find(|container| container["name"] == name)
        .unwrap_or(&Value::Null)
}

/// The image in etcd's template, and the release with which that came.
pub fn etcd_release(namespace: Namespace) -> Option<(String, String)> {
    let template = &namespace.get(&kinds::STATEFUL_SET.named(etcd::NAME.0))?["spec"]["template"];
    let image = named(&template["spec"]["containers"], etcd::NAME.0)["image"].as_str()?;
    Some((image.into(), template.annotation(RELEASE_IMAGE)?.into()))
}

/// The versions that may have written to etcd. One whose image could not be pulled has not.
pub fn versions_begun(namespace: Namespace, config: &Config) -> Vec<String> {
    let etcd_would_change =
        etcd_release(namespace).map(|(image, _)| image) != config.images.get(Image::Etcd);
    let mut versions = Vec::new();
    for component in [api_server::NAME]
        .into_iter()
        .chain(etcd_would_change.then_some(etcd::NAME))
    {
        let record = namespace
            .get(&kinds::COMPONENT.named(component.0))
            .unwrap_or_default();
        versions.extend(record["status"]["version"].as_str().map(String::from));
        for pod in of(namespace, component) {
            let has_started =
                !named(&pod["status"]["containerStatuses"], component.0)["containerID"].is_null();
            let release = pod
                .annotation(RELEASE_IMAGE)
                .and_then(|image| image.parse::<Release>().ok());
            versions.extend(
                release
                    .filter(|_| has_started)
                    .map(|release| release.version().into()),
            );
        }
    }
    versions
}
