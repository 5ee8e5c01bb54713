//! What the pods of etcd and of the API server have run.

use hostplane_api::upkeep::ROTATE_ADMIN;
use hostplane_api::views::{Component, Pod, Workload};
use hostplane_control_plane::controller::pods;
use hostplane_control_plane::names::{self, API_SERVER, ETCD, RELEASE_IMAGE};
use hostplane_engine::{Blocked, CONFIG_HASH, ComponentName, Live, Namespace, Rollout, kinds};
use hostplane_release::Release;

use crate::config::forbidden_step;

/// The API server's Deployment. It is empty if there is none.
pub fn api_servers(namespace: Namespace) -> Live<Workload> {
    namespace.get(&names::api_servers()).unwrap_or_default()
}

/// One that is ending still serves for a while, and our cache may not know yet that it is ending.
pub fn former_api_server(namespace: Namespace) -> Option<Live<Pod>> {
    let template = api_servers(namespace).into_view().spec.template.metadata;
    let differs = |pod: &Live<Pod>| {
        [CONFIG_HASH, ROTATE_ADMIN]
            .iter()
            .any(|key| pod.annotation(key) != template.annotation(key))
    };
    pods::of(namespace, API_SERVER).find(|pod| pod.is_being_deleted() || differs(pod))
}

/// Whether a workload lacks this annotation on a pod. One that is ending counts too, since it still serves.
pub fn is_behind(
    namespace: Namespace,
    name: ComponentName,
    key: &str,
    value: Option<&str>,
) -> bool {
    let workload = namespace.get::<Workload>(&names::kind_of(name).named(name.0));
    workload.is_some_and(|workload| {
        workload.spec.template.metadata.annotation(key) != value
            || !Rollout::of(&workload).is_complete()
            || pods::of(namespace, name).any(|pod| pod.annotation(key) != value)
    })
}

/// The image in etcd's template, and the release with which that came.
pub fn etcd_release(namespace: Namespace) -> Option<(String, String)> {
    let members = namespace.get::<Workload>(&names::etcd_members())?;
    let template = &members.spec.template;
    let image = template.spec.container(ETCD.0)?.image.clone();
    Some((image, template.metadata.annotation(RELEASE_IMAGE)?.into()))
}

/// The versions of the API server that may have written to etcd. One whose image could not be pulled has not.
pub fn versions_begun(namespace: Namespace) -> Vec<String> {
    let record = namespace.get::<Component>(&kinds::COMPONENT.named(API_SERVER.0));
    let started = pods::of(namespace, API_SERVER).filter_map(|pod| {
        pod.status.container(API_SERVER.0)?.container_id.as_ref()?;
        let release: Release = pod.annotation(RELEASE_IMAGE)?.parse().ok()?;
        Some(release.version().to_owned())
    });
    let completed = record.and_then(|record| record.into_view().status.version);
    completed.into_iter().chain(started).collect()
}

/// Whether the control plane in `namespace`, whose pods have all had `completed`, would take this release.
pub fn check_move(namespace: Namespace, completed: &str, to: &Release) -> Result<(), Blocked> {
    let problem = forbidden_step(Some(completed), &versions_begun(namespace), to.minor());
    problem.map_or(Ok(()), |problem| Err(Blocked::invalid(problem)))
}

/// Of the release in the API server's template.
pub fn api_server_minor(namespace: Namespace) -> Option<u32> {
    let template = api_servers(namespace).into_view().spec.template.metadata;
    let release: Release = template.annotation(RELEASE_IMAGE)?.parse().ok()?;
    Some(release.minor())
}
