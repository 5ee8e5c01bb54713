//! Deleting a HostedCluster, one step in each pass. What a later step removes, an earlier one needs.

use hostplane_control_plane::controller::lifecycle::is_deletion_confirmed;
use hostplane_control_plane::tenancy;
use hostplane_engine::object::Fields;
use hostplane_engine::{Kind, Namespace, Subject, kinds, patch};
use serde_json::Value;

use crate::{cluster_api, guard, namespace};

/// Why nothing may be deleted yet. Admission refuses such a request, but the deletion of a CRD gets past it.
pub fn unconfirmed(inner: Namespace, hosted: &Value) -> Option<String> {
    let name = hosted.name();
    (tenancy::belongs_to(inner, &Subject::of(hosted)) && !is_deletion_confirmed(&hostplane_engine::Live::<()>::new(kinds::HOSTED_CLUSTER, hosted.clone()))).then(|| {
        format!(
            "the deletion is not confirmed, so the cluster runs on; `hostplane delete cluster {name}` destroys it; \
             to keep it, save this HostedCluster, remove its finalizer, and create it again"
        )
    })
}

/// What the deletion waits for, or `None` when nothing of the cluster is left.
pub async fn advance(
    home: Namespace<'_>,
    inner: Namespace<'_>,
    hosted: &Value,
) -> anyhow::Result<Option<String>> {
    let (root, subject) = (home.cluster.root(), Subject::of(hosted));
    // A cluster that was refused its namespace must not take the rightful owner's down.
    let is_ours = tenancy::belongs_to(inner, &subject);
    if is_ours {
        // Cluster API deletes no machine of a paused Cluster.
        cluster_api::set_paused(inner, hosted, false).await?;
    }
    if let Some(awaited) = remove(
        home,
        kinds::NODE_POOL,
        &hostplane_control_plane::tenancy::pools_of(home, hosted.name())
            .into_iter()
            .map(hostplane_engine::Live::into_json)
            .collect::<Vec<_>>(),
    )
    .await?
    {
        return Ok(Some(awaited));
    }
    let Some(live) = root
        .get(&kinds::NAMESPACE.named(inner.name))
        .filter(|_| is_ours)
    else {
        return Ok(None);
    };
    // One that was refused, and so has no namespace of its own, has nothing to lose.
    let has_data = |nested: &Subject| {
        tenancy::belongs_to(home.cluster.namespace(&namespace::name(nested)), nested)
    };
    if let Some(nested) = inner
        .list(kinds::HOSTED_CLUSTER)
        .iter()
        .map(Subject::of)
        .find(has_data)
    {
        return Ok(Some(format!(
            "waiting for HostedCluster {nested} to leave the namespace, since it would go with it"
        )));
    }
    // The mark may be only on the control plane, which is about to go.
    let live = patch::converge(
        root,
        kinds::NAMESPACE,
        &live,
        &namespace::mark(inner, &subject),
    )
    .await?;
    patch::converge(root, kinds::NAMESPACE, &live, &guard::confirmation(hosted)).await?;
    if let Some(control_plane) = inner.get(&kinds::CONTROL_PLANE.named(hosted.name())) {
        patch::converge(
            inner,
            kinds::CONTROL_PLANE,
            &control_plane,
            &guard::confirmation(hosted),
        )
        .await?;
    }
    for kind in [kinds::CAPI_CLUSTER, kinds::CONTROL_PLANE] {
        if let Some(awaited) = remove(inner, kind, &inner.fetch_all(kind).await?).await? {
            return Ok(Some(awaited));
        }
    }
    remove(root, kinds::NAMESPACE, &[live]).await
}

async fn remove(
    namespace: Namespace<'_>,
    kind: &'static Kind,
    objects: &[Value],
) -> anyhow::Result<Option<String>> {
    for object in objects {
        patch::delete(namespace, kind, object).await?;
    }

    let mut awaited = Vec::new();
    for id in objects.iter().map(|object| kind.named(object.name())) {
        awaited.extend(
            namespace
                .fetch(&id)
                .await?
                .map(|left| format!("{id}{}", hindrance(&left))),
        );
    }
    Ok(
        (!awaited.is_empty())
            .then(|| format!("waiting for the deletion of {}", awaited.join(", "))),
    )
}

fn hindrance(object: &Value) -> String {
    let remaining = [
        "NamespaceFinalizersRemaining",
        "NamespaceContentRemaining",
        "NamespaceDeletionDiscoveryFailure",
    ];
    let reported = remaining
        .iter()
        .filter_map(|name| object.condition(name))
        .find(|condition| condition["status"] == "True");
    let finalizers: Vec<_> = object["metadata"]["finalizers"]
        .items()
        .iter()
        .map(Fields::text)
        .collect();
    match reported {
        Some(condition) => format!(" ({})", condition["message"].text()),
        None if finalizers.is_empty() => String::new(),
        None => format!(" (held by {})", finalizers.join(" and ")),
    }
}
