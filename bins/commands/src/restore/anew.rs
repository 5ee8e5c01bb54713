//! Making a cluster that does not exist, for a restore. Its keys come first, so that the operator makes none.

use anyhow::ensure;
use hostplane_api::hosted_cluster::CLUSTER;
use hostplane_api::member::RESTORE;
use hostplane_api::upkeep::{COMPLETED, CONFIRM_DELETION, HIBERNATE, NODE_PORTS, PINNED_IMAGE};
use hostplane_backup::{Contents, Identity};
use hostplane_engine::{Live, Manifest, Patch, Subject, kinds};
use serde::Serialize;

use crate::management::{Management, refusal};
use crate::seeding::is_vacant;
use crate::upkeep::NamedCluster;
use crate::views::Cluster;

/// Annotations about a moment in the old cluster's life. Backups of format 1 may hold each.
const LEFT_BEHIND: [&str; 7] = [
    COMPLETED,
    CONFIRM_DELETION,
    HIBERNATE,
    NODE_PORTS,
    PINNED_IMAGE,
    RESTORE,
    "hostplane.dev/restore-step",
];

pub(super) async fn create_cluster(
    cluster: NamedCluster<'_>,
    contents: &Contents,
) -> anyhow::Result<()> {
    let (management, inside) = (cluster.management, &cluster.inside());
    let (home, owner) = (
        &management.namespace,
        Subject::new(contents.cluster.namespace(), contents.cluster.name()).to_string(),
    );
    let has_other_keys = |secrets: &[Live]| {
        let find = |name: &str| {
            secrets
                .iter()
                .find(|one| one.name() == name)
                .map(Live::data)
        };
        Identity::of(contents).is_contradicted(find)
    };
    ensure!(
        is_vacant(management, inside, &owner, has_other_keys).await?,
        "namespace {inside} exists, with data or other keys; to keep those, create its HostedCluster again; else delete it first"
    );
    check_users_keys(management, contents).await?;
    let missing = contents.missing_keys.join(", ");
    ensure!(
        missing.is_empty(),
        "the cluster had lost {missing} when this backup was made; take an older one"
    );

    super::ensure_home(management).await?;
    for saved in &contents.referenced {
        management
            .create_if_absent(home, saved.manifest(saved.id().kind))
            .await?;
    }
    let namespace = Manifest::empty(kinds::NAMESPACE, inside).annotation(CLUSTER, &owner);
    management.create_if_absent("", namespace).await?;
    for key in &contents.keys {
        management
            .create_if_absent(inside, key.manifest(key.id().kind))
            .await?;
    }
    for service in &contents.services {
        match management
            .create_if_absent(inside, service.manifest(kinds::SERVICE))
            .await
        {
            // Its port is taken. The operator picks another, and the restore's status tells of it.
            Err(error) if refusal(&error) == Some(422) => {}
            outcome => outcome?,
        }
    }
    for pool in &contents.pools {
        management
            .create_if_absent(home, pool.manifest(kinds::NODE_POOL))
            .await?;
    }
    let mut hosted = contents.cluster.manifest(kinds::HOSTED_CLUSTER);
    let unpaused = Patch::new().spec(&Unpaused { paused_until: () });
    let removals = LEFT_BEHIND
        .iter()
        .fold(unpaused, |patch, key| patch.annotation(key, None));
    json_patch::merge(&mut hosted.body, removals.json());
    management.create(hosted).await.map(drop)
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Unpaused {
    /// It is written as null, which removes the field.
    paused_until: (),
}

/// Any other Secret that exists, such as a pull secret, is likely to be newer, and stays.
async fn check_users_keys(management: &Management, contents: &Contents) -> anyhow::Result<()> {
    // Without these, the data is of no use.
    let spec = contents.cluster.view::<Cluster>().spec;
    let keys = spec.secret_encryption.unwrap_or_default().aescbc;
    let named = [
        keys.active_key,
        keys.backup_key,
        spec.service_account_signing_key,
    ];
    for name in named.iter().flatten().map(|reference| &reference.name) {
        let id = kinds::SECRET.named(name);
        let saved = contents.referenced.iter().find(|saved| saved.id() == id);
        let live = management.find(&management.namespace, &id).await?;
        ensure!(
            saved
                .zip(live)
                .is_none_or(|(saved, live)| saved.data() == live.data()),
            "Secret {name} exists, and holds another key than the backup needs; move it away first"
        );
    }
    Ok(())
}
