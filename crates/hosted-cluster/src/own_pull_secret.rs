//! The operator's pull secret, with which a Kubernetes control plane's pods get our image.
//!
//! It is kept apart from the cluster's own, which its owner and every worker can read.

use hostplane_api::PULL_SECRET_ENTRY;
use hostplane_control_plane::Settings;
use hostplane_control_plane::names::OWN_PULL_SECRET;
use hostplane_engine::{
    Blocked, Cluster, Component, ComponentName, Data, Live, Manifest, Namespace, ObjectId, Pass,
    Patch, Subject, kinds,
};
use hostplane_release::Profile;
use serde::Serialize;

const NAME: ComponentName = ComponentName("pull-secret");

#[derive(Serialize)]
struct Typed {
    r#type: &'static str,
}

pub fn copy() -> ObjectId {
    kinds::SECRET.named(OWN_PULL_SECRET)
}

/// Every cluster, if `changed` is the source of their copies.
pub fn users(cluster: &Cluster, settings: &Settings, changed: &Live) -> Vec<Subject> {
    let is_source =
        |source: &Subject| changed.kind() == kinds::SECRET && changed.subject() == *source;
    if !settings.pull_secret.as_ref().is_some_and(is_source) {
        return Vec::new();
    }
    let of_namespace = |namespace: String| {
        let names = cluster.namespace(&namespace).names(kinds::HOSTED_CLUSTER);
        (names.into_iter()).map(move |name| Subject::new(&namespace, name))
    };
    let namespaces = cluster.namespaces_with(kinds::HOSTED_CLUSTER);
    namespaces.into_iter().flat_map(of_namespace).collect()
}

/// The last good copy stays while the source is unusable.
pub async fn keep(
    inner: Namespace<'_>,
    settings: &Settings,
    profile: Profile,
) -> Result<(), Blocked> {
    let mut component = Component::new(NAME);
    match &settings.pull_secret {
        Some(source) if profile == Profile::Kubernetes => {
            component.add(read(inner.cluster, source)?)
        }
        _ => component.unwanted.push(copy()),
    }
    Pass::new(inner, None).run(&[component]).await.check()
}

fn read(cluster: &Cluster, Subject { namespace, name }: &Subject) -> Result<Manifest, Blocked> {
    let id = kinds::SECRET.named(name);
    let source: Live = cluster.namespace(namespace).get(&id).unwrap_or_default();
    let credentials = source.entry(PULL_SECRET_ENTRY).ok_or_else(|| {
        Blocked::failed(format!(
            "the operator's --pull-secret: namespace {namespace} has no {id} with the entry {PULL_SECRET_ENTRY}"
        ))
    })?;
    let data = Data::from([(PULL_SECRET_ENTRY.into(), credentials)]);
    let typed = Patch::of(&Typed {
        r#type: "kubernetes.io/dockerconfigjson",
    });
    Ok(Manifest::with_data(kinds::SECRET, OWN_PULL_SECRET, &data).set(typed))
}
