//! A new cluster that starts with data, for `import` and `restore --as`.

use anyhow::ensure;
use hostplane_api::hosted_cluster::CLUSTER;
use hostplane_api::restore::{Backup, Phase};
use hostplane_api::upkeep::HIBERNATE;
use hostplane_backup::Identity;
use hostplane_engine::{Data, Live, Manifest, ObjectId, Subject, kinds};

use crate::management::Management;
use crate::progress::WaitOptions;
use crate::restoring::Restoring;
use crate::upkeep::NamedCluster;
use crate::upload::{Payload, hand_over};

/// A kubelet that met an API server without its data would end every pod. So none starts before that.
pub fn asleep(cluster: Manifest) -> Manifest {
    cluster.annotation(HIBERNATE, "true")
}

/// Whether the namespace is absent, or left from an attempt that was stopped. Any other is somebody's cluster.
pub async fn is_vacant(
    management: &Management,
    inside: &str,
    owner: &str,
    has_other_keys: impl FnOnce(&[Live]) -> bool,
) -> anyhow::Result<bool> {
    let Some(live) = management.find("", &kinds::NAMESPACE.named(inside)).await? else {
        return Ok(true);
    };
    ensure!(
        !live.is_being_deleted(),
        "namespace {inside} is still being deleted"
    );
    Ok(live.annotation(CLUSTER) == Some(owner)
        && management.list(inside, kinds::CLAIM).await?.is_empty()
        && !has_other_keys(&management.list(inside, kinds::SECRET).await?))
}

/// Makes the control plane's namespace with the keys in it.
pub async fn plant(
    management: &Management,
    cluster: &str,
    secrets: Vec<(ObjectId, Data)>,
) -> anyhow::Result<()> {
    let inside = &management.inside(cluster);
    let owner = Subject::new(&management.namespace, cluster).to_string();
    let has_other_keys = |present: &[Live]| {
        let differs =
            |one: &Live, (id, data): &(ObjectId, Data)| one.id() == *id && one.data() != *data;
        (present.iter()).any(|one| secrets.iter().any(|ours| differs(one, ours)))
    };
    ensure!(
        is_vacant(management, inside, &owner, has_other_keys).await?,
        "namespace {inside} exists; delete it, or choose another name"
    );
    let namespace = Manifest::empty(kinds::NAMESPACE, inside).annotation(CLUSTER, &owner);
    management.create_if_absent("", namespace).await?;
    for (id, data) in secrets {
        let secret = Manifest::with_data(id.kind, &id.name, &data);
        management.create_if_absent(inside, secret).await?;
    }
    Ok(())
}

/// Wakes the cluster as its API servers start on the data, and not before.
pub async fn load_and_wake(
    cluster: NamedCluster<'_>,
    described: Backup,
    snapshot: &mut dyn Payload,
    waiting: &WaitOptions,
) -> anyhow::Result<()> {
    let mut restoring = Restoring::create(cluster, Some(described), None).await?;
    // The keys are in place already, so the restore brings none.
    let (entries, _) = Identity::default().into_entries()?;
    hand_over(&mut restoring, &entries, snapshot, waiting).await?;
    restoring.await_phase(Phase::Starting, waiting).await?;
    if matches!(restoring.status.phase, Phase::Starting | Phase::Succeeded) {
        cluster.annotate(HIBERNATE, None).await?;
    }
    restoring.await_end(waiting).await?;
    if restoring.status.phase != Phase::Succeeded {
        cluster.annotate(HIBERNATE, Some("true")).await?;
    }
    restoring.check_success()
}
