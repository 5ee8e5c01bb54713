//! Making a cluster that does not exist, for a restore. Its keys come first, so that the operator makes none.

use std::collections::BTreeMap;

use anyhow::ensure;
use hostplane_api::hosted_cluster::CLUSTER;
use hostplane_api::member::RESTORE;
use hostplane_api::upkeep::{CONFIRM_DELETION, HIBERNATE, NODE_PORTS, PINNED_IMAGE};
use hostplane_backup::{Contents, Identity, kind_of};
use hostplane_engine::object::Fields;
use hostplane_engine::{Kind, Subject, kinds};
use serde_json::{Value, json};

use crate::management::{Management, refusal};
use crate::upkeep::Kept;

/// Where a spec names Secrets without which the data is of no use.
const USERS_KEYS: [&str; 3] = [
    "/secretEncryption/aescbc/activeKey/name",
    "/secretEncryption/aescbc/backupKey/name",
    "/serviceAccountSigningKey/name",
];
/// Annotations about a moment in the old cluster's life. Backups of format 1 may hold each.
const LEFT_BEHIND: [&str; 6] = [
    CONFIRM_DELETION,
    HIBERNATE,
    NODE_PORTS,
    PINNED_IMAGE,
    RESTORE,
    "hostplane.dev/restore-step",
];

pub(super) async fn create_cluster(cluster: Kept<'_>, contents: &Contents) -> anyhow::Result<()> {
    let (management, inside) = (cluster.management, &cluster.inside());
    let (home, owner) = (
        &management.namespace,
        Subject::of(&contents.cluster).to_string(),
    );
    check_namespace(management, contents, inside, &owner).await?;
    check_users_keys(management, contents).await?;
    let missing = contents.missing_keys.join(", ");
    ensure!(
        missing.is_empty(),
        "the cluster had lost {missing} when this backup was made; take an older one"
    );

    if management
        .find("", &kinds::NAMESPACE.named(home))
        .await?
        .is_none()
    {
        create_if_absent(
            management,
            "",
            kinds::NAMESPACE,
            &json!({ "metadata": { "name": home } }),
        )
        .await?;
    }
    for object in &contents.referenced {
        create_if_absent(management, home, kind_of(object), object).await?;
    }
    let namespace = json!({ "metadata": { "name": inside, "annotations": { CLUSTER: owner } } });
    create_if_absent(management, "", kinds::NAMESPACE, &namespace).await?;
    for key in &contents.keys {
        create_if_absent(management, inside, kind_of(key), key).await?;
    }
    for service in &contents.services {
        match create_if_absent(management, inside, kinds::SERVICE, service).await {
            // Its port is taken. The operator picks another, and the restore's status tells of it.
            Err(error) if refusal(&error) == Some(422) => {}
            outcome => outcome?,
        }
    }
    for pool in &contents.pools {
        create_if_absent(management, home, kinds::NODE_POOL, pool).await?;
    }
    let (mut hosted, annotations) = (
        contents.cluster.clone(),
        Value::from_iter(LEFT_BEHIND.map(|key| (key, Value::Null))),
    );
    json_patch::merge(
        &mut hosted,
        &json!({ "metadata": { "annotations": annotations }, "spec": { "pausedUntil": null } }),
    );
    management
        .create(kinds::HOSTED_CLUSTER, hosted)
        .await
        .map(drop)
}

/// Any other Secret that exists, such as a pull secret, is likely to be newer, and stays.
async fn check_users_keys(management: &Management, contents: &Contents) -> anyhow::Result<()> {
    for name in USERS_KEYS
        .iter()
        .filter_map(|path| contents.cluster["spec"].pointer(path)?.as_str())
    {
        let saved = contents
            .referenced
            .iter()
            .find(|saved| kind_of(saved) == kinds::SECRET && saved.name() == name);
        let live = management
            .find(&management.namespace, &kinds::SECRET.named(name))
            .await?;
        ensure!(
            saved
                .zip(live)
                .is_none_or(|(saved, live)| saved["data"] == live["data"]),
            "Secret {name} exists, and holds another key than the backup needs; move it away first"
        );
    }
    Ok(())
}

/// It may be left from an attempt that was stopped. Anything else in it is somebody's cluster.
async fn check_namespace(
    management: &Management,
    contents: &Contents,
    inside: &str,
    owner: &str,
) -> anyhow::Result<()> {
    let Some(live) = management.find("", &kinds::NAMESPACE.named(inside)).await? else {
        return Ok(());
    };
    ensure!(
        !live.is_being_deleted(),
        "namespace {inside} is still being deleted"
    );
    let has_claims = !management.list(inside, kinds::CLAIM).await?.is_empty();
    let secrets = management.list(inside, kinds::SECRET).await?;
    let secrets: BTreeMap<_, _> = secrets
        .iter()
        .map(|secret| (secret.name(), secret))
        .collect();
    let has_other_keys =
        Identity::of(contents).is_contradicted(|name| secrets.get(name).copied().cloned());
    ensure!(
        live.annotation(CLUSTER) == Some(owner) && !has_claims && !has_other_keys,
        "namespace {inside} exists, with data or other keys; to keep those, create its HostedCluster again; else delete it first"
    );
    Ok(())
}

async fn create_if_absent(
    management: &Management,
    namespace: &str,
    kind: &'static Kind,
    object: &Value,
) -> anyhow::Result<()> {
    match management.create_in(namespace, kind, object.clone()).await {
        Err(error) if refusal(&error) != Some(409) => Err(error),
        _ => Ok(()),
    }
}
