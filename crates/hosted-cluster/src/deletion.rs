//! Deleting a HostedCluster, one step in each pass. What a later step removes, an earlier one needs.

use hostplane_api::hosted_cluster::SCOPE;
use hostplane_api::views::AnyCondition;
use hostplane_control_plane::controller::lifecycle::is_deletion_confirmed;
use hostplane_control_plane::tenancy;
use hostplane_engine::conditions::Finding;
use hostplane_engine::{Blocked, Live, Namespace, Subject, kinds};

use crate::{cluster_api, guard, namespace, openshift};

/// Why nothing may be deleted yet. Admission refuses such a request, but the deletion of a CRD gets past it.
pub fn unconfirmed(inner: Namespace, hosted: &Live) -> Option<Finding> {
    if !tenancy::belongs_to(inner, &hosted.subject()) || is_deletion_confirmed(hosted) {
        return None;
    }
    let message = format!(
        "the deletion is not confirmed, so the cluster runs on; `hostplane delete cluster {}` destroys it; \
         to keep it, save this HostedCluster, remove its finalizer, and create it again",
        hosted.name()
    );
    Some(Finding::new(false, "DeletionNotConfirmed", message))
}

/// Succeeds when nothing of the cluster is left. Until then it says what it waits for.
pub async fn advance(
    home: Namespace<'_>,
    inner: Namespace<'_>,
    hosted: &Live,
) -> Result<(), Blocked> {
    let (root, subject) = (home.cluster.root(), hosted.subject());
    // A cluster that was refused its namespace must not take the rightful owner's down.
    let is_ours = tenancy::belongs_to(inner, &subject);
    if is_ours {
        // Cluster API deletes no machine of a paused Cluster.
        cluster_api::set_paused(inner, hosted, false).await?;
        openshift::wake_for_cleanup(inner, hosted).await?;
    }
    remove(home, &tenancy::pools_of(home, hosted.name())).await?;
    let live = root.get(&kinds::NAMESPACE.named(inner.name));
    let Some(mut live) = live.filter(|_| is_ours) else {
        return Ok(());
    };
    // One that was refused, and so has no namespace of its own, has nothing to lose.
    let has_data = |nested: &Subject| {
        tenancy::belongs_to(home.cluster.namespace(&namespace::name(nested)), nested)
    };
    let names = inner.names(kinds::HOSTED_CLUSTER).into_iter();
    if let Some(nested) = names
        .map(|name| Subject::new(inner.name, name))
        .find(has_data)
    {
        return Err(Blocked::waiting(format!(
            "HostedCluster {nested} to leave the namespace, since it would go with it"
        )));
    }
    // The mark may be only on the control plane, which is about to go.
    root.update(&mut live, &namespace::mark(&subject)).await?;
    let confirmation = guard::confirmation(hosted);
    root.update(&mut live, &confirmation).await?;
    if let Some(mut control_plane) = inner.get::<()>(&kinds::CONTROL_PLANE.named(hosted.name())) {
        inner.update(&mut control_plane, &confirmation).await?;
        // A bare one whose move has failed is not marked yet, and nobody would release it.
        let ours = namespace::mark(&subject).annotation(SCOPE, hosted.annotation(SCOPE));
        inner.update(&mut control_plane, &ours).await?;
    }
    for kind in [kinds::CAPI_CLUSTER, kinds::CONTROL_PLANE] {
        remove(inner, &inner.fetch_all(kind).await?).await?;
    }
    remove(root, &[live]).await
}

async fn remove(namespace: Namespace<'_>, objects: &[Live]) -> Result<(), Blocked> {
    for object in objects {
        namespace.delete(object).await?;
    }
    let mut awaited = Vec::new();
    for id in objects.iter().map(Live::id) {
        if let Some(left) = namespace.fetch(&id).await? {
            awaited.push(format!("{id}{}", hindrance(&left)));
        }
    }
    match awaited.is_empty() {
        true => Ok(()),
        false => Err(Blocked::waiting(format!(
            "the deletion of {}",
            awaited.join(", ")
        ))),
    }
}

fn hindrance(object: &Live) -> String {
    let remaining = [
        "NamespaceFinalizersRemaining",
        "NamespaceContentRemaining",
        "NamespaceDeletionDiscoveryFailure",
    ];
    let mut reported = remaining.iter().filter_map(|name| object.condition(name));
    let finalizers = object.finalizers();
    match reported.find(AnyCondition::is_true) {
        Some(condition) => format!(" ({})", condition.message),
        None if finalizers.is_empty() => String::new(),
        None => format!(" (held by {})", finalizers.join(" and ")),
    }
}
