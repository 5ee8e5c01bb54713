//! A restore of a cluster that does not exist. Its keys come first, so that the operator makes none.

use anyhow::ensure;
use hostplane_api::hosted_cluster::CLUSTER;
use hostplane_api::upkeep::{HIBERNATE, RESTORE, RESTORE_STEP};
use hostplane_reconcile::object::Fields;
use hostplane_reconcile::{Subject, kinds};
use serde_json::json;

use super::{Restore, kind_of, tell_of_moved_port};

/// Where a spec names Secrets without which the data is of no use.
const USERS_KEYS: [&str; 3] = [
    "/secretEncryption/aescbc/activeKey/name",
    "/secretEncryption/aescbc/backupKey/name",
    "/serviceAccountSigningKey/name",
];

impl Restore<'_> {
    pub(super) async fn create_cluster(&self) -> anyhow::Result<()> {
        let (management, contents) = (self.management(), &self.backup.contents);
        let (home, inside) = (&management.namespace, &self.cluster.inside());
        let owner = Subject::of(&contents.cluster).to_string();
        self.check_namespace(inside, &owner).await?;
        self.check_users_keys().await?;
        let missing = contents.missing_keys.join(", ");
        ensure!(
            missing.is_empty(),
            "the cluster had lost {missing} when this backup was made; take an older one"
        );

        if management.find("", &kinds::NAMESPACE.named(home)).await?.is_none() {
            self.create_if_absent("", kinds::NAMESPACE, &json!({ "metadata": { "name": home } })).await?;
        }
        for object in &contents.referenced {
            self.create_if_absent(home, kind_of(object), object).await?;
        }
        let namespace = json!({ "metadata": { "name": inside, "annotations": { CLUSTER: owner } } });
        self.create_if_absent("", kinds::NAMESPACE, &namespace).await?;
        for key in &contents.keys {
            self.create_if_absent(inside, kind_of(key), key).await?;
        }
        for service in &contents.services {
            if let Err(error) = self.create_if_absent(inside, kinds::SERVICE, service).await {
                tell_of_moved_port(service, &error);
            }
        }
        for pool in &contents.pools {
            self.create_if_absent(home, kinds::NODE_POOL, pool).await?;
        }
        let mut hosted = contents.cluster.clone();
        let request = json!({ "metadata": { "annotations": { RESTORE: self.request.to_string(), HIBERNATE: null, RESTORE_STEP: null } }, "spec": { "pausedUntil": null } });
        json_patch::merge(&mut hosted, &request);
        management.create(kinds::HOSTED_CLUSTER, hosted).await.map(drop)
    }

    /// Any other Secret that exists, such as a pull secret, is likely to be newer, and stays.
    async fn check_users_keys(&self) -> anyhow::Result<()> {
        let (management, contents) = (self.management(), &self.backup.contents);
        for name in USERS_KEYS.iter().filter_map(|path| contents.cluster["spec"].pointer(path)?.as_str()) {
            let saved = contents
                .referenced
                .iter()
                .find(|saved| kind_of(saved) == kinds::SECRET && saved.name() == name);
            let live = management.find(&management.namespace, &kinds::SECRET.named(name)).await?;
            ensure!(
                saved.zip(live).is_none_or(|(saved, live)| saved["data"] == live["data"]),
                "Secret {name} exists, and holds another key than the backup needs; move it away first"
            );
        }
        Ok(())
    }

    /// It may be left from an attempt that was stopped. Anything else in it is somebody's cluster.
    async fn check_namespace(&self, inside: &str, owner: &str) -> anyhow::Result<()> {
        let Some(live) = self.management().find("", &kinds::NAMESPACE.named(inside)).await? else {
            return Ok(());
        };
        ensure!(!live.is_being_deleted(), "namespace {inside} is still being deleted");
        let has_claims = !self.management().list(inside, kinds::CLAIM).await?.is_empty();
        let is_ours =
            live.annotation(CLUSTER) == Some(owner) && !has_claims && !self.has_other_keys().await?;
        ensure!(
            is_ours,
            "namespace {inside} exists, with data or keys that are not this backup's; delete it first"
        );
        Ok(())
    }
}
