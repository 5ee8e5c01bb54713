//! Deleting a pool. It needs no HostedCluster, pull secret or release.

use anyhow::Context;
use hostplane_api::hosted_cluster::SCOPE;
use hostplane_api::workers::NODE_POOL;
use hostplane_control_plane::tenancy;
use hostplane_engine::FINALIZER;
use hostplane_engine::{Blocked, Cluster, Kind, Live, Namespace, Pass, Step, Subject, kinds};
use jiff::Timestamp;

use crate::machines;
use crate::pool::{annotated, cluster_of, plane_of, secrets_of};
use crate::secrets::Sweep;
use crate::templates::{TEMPLATE_KINDS, is_image_cache_of};
use crate::views::NodePool;

/// Karpenter's operator makes Secrets in the name of a pool that does not exist.
const KARPENTER: &str = "karpenter";

/// Succeeds once nothing of the pool is left.
pub async fn advance(cluster: &Cluster, pool: &Live<NodePool>) -> Result<(), Blocked> {
    let owner = cluster_of(pool);
    let name = plane_of(&owner);
    let exists = cluster.root().has(&kinds::NAMESPACE.named(&name));
    let holder = tenancy::owner(cluster, &name);
    if !pool.has_finalizer(FINALIZER)
        || !exists
        || holder.as_ref().is_some_and(|holder| *holder != owner)
    {
        return Ok(());
    }
    // Once its control plane is gone, a namespace may say nothing of whose it is. Then only the
    // annotation, which has the pool's namespace too, shows what is ours.
    let (plane, key) = (cluster.namespace(&name), pool.subject().to_string());
    let is_ours = |object: &&Live| match (object.kind(), object.annotation(NODE_POOL)) {
        (_, Some(annotation)) => annotation == key,
        _ if holder.is_none() => false,
        (kinds::MACHINE_HEALTH_CHECK, None) => object.name() == pool.name(),
        (kinds::CONFIG_MAP, None) => object.label(NODE_POOL) == Some(pool.name()),
        (kinds::DATA_VOLUME, None) => is_image_cache_of(pool, object),
        _ => false,
    };
    let pass = Pass::new(plane, None);
    let delete_all = async |kinds: &[&'static Kind]| -> anyhow::Result<()> {
        for &kind in kinds {
            // Cluster API does not let go of what is paused.
            let steps = |object| {
                [
                    Step::update(object, machines::pause_mark(false)),
                    Step::delete(object),
                ]
            };
            let present = present(plane, kind).await?;
            let steps = present.iter().filter(is_ours).flat_map(steps).collect();
            pass.take_all(steps).await?;
        }
        Ok(())
    };
    delete_all(&[
        kinds::MACHINE_HEALTH_CHECK,
        kinds::MACHINE_DEPLOYMENT,
        kinds::MACHINE_SET,
    ])
    .await?;
    delete_all(&TEMPLATE_KINDS).await?;
    delete_all(&[kinds::CONFIG_MAP]).await?;
    // In this order and past the cache, since each kind makes the next.
    for kind in [
        kinds::MACHINE_DEPLOYMENT,
        kinds::MACHINE_SET,
        kinds::MACHINE,
    ] {
        let left = annotated(fetch(plane, kind).await?, &key);
        if !left.is_empty() {
            let names: Vec<_> = left.iter().map(Live::name).collect();
            return Err(Blocked::waiting(format!(
                "the deletion of {} {}",
                kind.name,
                names.join(", ")
            )));
        }
    }
    Ok(delete_all(&[kinds::SECRET, kinds::DATA_VOLUME]).await?)
}

/// Retires the Secrets of a pool that went without its finalizer, or that a restore has yet to bring.
pub async fn sweep_orphans(
    home: Namespace<'_>,
    pool: &Subject,
    scope: &str,
    now: Timestamp,
) -> anyhow::Result<()> {
    let pool_key = pool.to_string();
    for cluster in home.names(kinds::HOSTED_CLUSTER) {
        let owner = Subject::new(home.name, cluster);
        let name = plane_of(&owner);
        let plane = home.cluster.namespace(&name);
        let is_ours = |hosted: Live| hosted.annotation(SCOPE).unwrap_or_default() == scope;
        if pool.name != KARPENTER
            && plane
                .names(kinds::SECRET)
                .iter()
                .any(|secret| secret.contains(&pool.name))
            && home
                .get(&kinds::HOSTED_CLUSTER.named(&owner.name))
                .is_some_and(is_ours)
            && tenancy::belongs_to(plane, &owner)
            && !secrets_of(plane, &pool_key).is_empty()
            && home
                .fetch::<()>(&kinds::NODE_POOL.named(&pool.name))
                .await?
                .is_none()
        {
            let sweep = Sweep {
                live: [].into(),
                spares_user_data: false,
                now,
            };
            let steps = sweep.steps(&plane, secrets_of(plane, &pool_key));
            Pass::new(plane, None).take_all(steps).await?;
        }
    }
    Ok(())
}

/// A kind that was installed a moment ago is not in the cache yet.
async fn present(plane: Namespace<'_>, kind: &'static Kind) -> anyhow::Result<Vec<Live>> {
    if plane.cluster.has(kind) {
        Ok(plane.list(kind))
    } else {
        fetch(plane, kind).await
    }
}

async fn fetch(plane: Namespace<'_>, kind: &'static Kind) -> anyhow::Result<Vec<Live>> {
    plane
        .fetch_all(kind)
        .await
        .with_context(|| format!("cannot list {}", kind.plural))
}
