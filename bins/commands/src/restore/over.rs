//! A restore over a cluster that exists. It keeps its spec, and is hibernated while its keys change.

use anyhow::{Context, bail, ensure};
use hostplane_api::upkeep::{
    DECRYPTION_KEY, ENCRYPTION_CONFIG, ENCRYPTION_KEY, ESTABLISHED_KEYS, HIBERNATE, LAUNCHER, RESTORE,
    RESTORE_STEP,
};
use hostplane_backup::{Contents, Location, Series};
use hostplane_control_plane::certificates::{ADMIN_SIGNER, CA, ETCD_BUNDLE, ETCD_SIGNER};
use hostplane_control_plane::recipes::encryption::{is_further_key, listed_keys};
use hostplane_reconcile::object::{Fields, data};
use hostplane_reconcile::{hash, kinds};
use hostplane_runtime::describe;
use serde_json::{Value, json};

use super::{Restore, kind_of, tell_of_moved_port};
use crate::backup::{make, require_managed_etcd};
use crate::launcher;
use crate::output::tell;
use crate::progress::Step;
use crate::upkeep::{Kept, is_hibernating};

/// The data would contradict a cluster in which these differ.
const MUST_AGREE: [&str; 3] = ["/networking/clusterNetwork", "/networking/serviceNetwork", "/issuerURL"];
/// The values of [`RESTORE_STEP`].
const DATA: &str = "data";
const KEYS_AND_DATA: &str = "keys-and-data";

impl Restore<'_> {
    pub(super) async fn prepare_over_live_cluster(&self, save_to: &Location) -> anyhow::Result<()> {
        let (_, hosted) = Kept::find(self.management(), self.cluster.name).await?;
        self.check_fit(&hosted).await?;
        // A cluster that was made again under the same name has other keys. The backup's then replace them.
        let step = hosted.annotation(RESTORE_STEP);
        let is_other = step == Some(KEYS_AND_DATA) || self.has_other_keys().await?;
        if !is_hibernating(&hosted) {
            self.save_present_state(save_to, is_other).await?;
        } else if step.is_none() {
            bail!(
                "cluster {} is hibernated; wake it first, so that its data can be saved",
                self.cluster.name
            );
        }

        self.return_missing_keys(is_other).await?;
        let step = if is_other { KEYS_AND_DATA } else { DATA };
        self.cluster.annotate(json!({ HIBERNATE: "true", RESTORE_STEP: step })).await?;
        self.cluster.wait_until_hibernated(&self.patience).await?;
        if is_other {
            self.replace_identity().await?;
        }
        self.add_decryption_keys().await?;
        self.cluster
            .annotate(json!({ HIBERNATE: null, RESTORE_STEP: null, RESTORE: self.request.to_string() }))
            .await
    }

    /// The administrator's authority and the encryption keys may have been rotated since.
    pub(super) async fn has_other_keys(&self) -> anyhow::Result<bool> {
        let established = self.backup.contents.cluster.annotation(ESTABLISHED_KEYS).unwrap_or_default();
        let is_lasting = |key: &&Value| {
            established.split(',').any(|name| name == key.name()) && key.name() != ADMIN_SIGNER.secret
        };
        for key in self.identity().filter(is_lasting).filter(|key| kind_of(key) == kinds::SECRET) {
            if self.live(key).await?.is_some_and(|live| live["data"] != key["data"]) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    async fn check_fit(&self, hosted: &Value) -> anyhow::Result<()> {
        require_managed_etcd(hosted)?;
        let (contents, control_plane) = (&self.backup.contents, self.cluster.control_plane().await?);
        ensure!(
            !control_plane.is_null(),
            "cluster {} has no control plane; delete it, and restore without --force",
            self.cluster.name
        );
        let is_paused = hostplane_reconcile::Pause::of(hosted, jiff::Timestamp::now()).is_on();
        ensure!(!is_paused, "spec.pausedUntil: a paused cluster cannot be restored");
        for path in MUST_AGREE {
            let agrees = hosted["spec"].pointer(path) == contents.cluster["spec"].pointer(path);
            ensure!(
                agrees,
                "spec{} differs from the backup's; delete the cluster, and restore without --force",
                path.replace('/', ".")
            );
        }
        let running = control_plane["status"]["controlPlaneVersion"]["desired"]["version"].text();
        let minor = |version: &str| version.split('.').nth(1)?.parse::<u32>().ok();
        let fits = minor(running)
            .zip(minor(&contents.version))
            .is_none_or(|(running, saved)| (saved..=saved + 1).contains(&running));
        ensure!(
            fits,
            "the backup is of {}, and the cluster runs {running}; delete the cluster, and restore without --force",
            contents.version
        );

        let etcd = self.management().find(&self.cluster.inside(), &kinds::STATEFUL_SET.named("etcd")).await?;
        let has_launcher =
            etcd.is_none_or(|etcd| etcd["spec"]["template"]["spec"]["initContainers"][0]["name"] == LAUNCHER);
        ensure!(has_launcher, "the cluster's pinned image is too old for this; run `hostplane repin` first");
        Ok(())
    }

    async fn save_present_state(&self, folder: &Location, replaces_keys: bool) -> anyhow::Result<()> {
        if self.cluster.control_plane().await?.annotation(ESTABLISHED_KEYS).is_none() {
            tell("The cluster has never been available, so it has nothing to save.");
            return Ok(());
        }
        let contents = Contents::collect(self.management().home(), self.cluster.name).await?;
        let is_serving = launcher::members(self.cluster).await?.iter().any(launcher::is_ready);
        let job: &[_] = if is_serving { &["snapshot"] } else { &["snapshot", "--without-quorum"] };
        match make(self.cluster, &contents, self.key, job).await {
            Ok(file) => {
                let place =
                    folder.join(&Series::of_cluster(&contents).name_before_restore(contents.taken_at));
                self.store
                    .put(&place, file)
                    .await
                    .context("nothing was changed; --save-to names another place")?;
                tell(&format!("The present state is in {place}, under the same key."));
            }
            Err(error) if is_serving || replaces_keys => {
                return Err(error.context("nothing was changed, since the present state cannot be saved"));
            }
            Err(error) => {
                tell(&format!("What the volumes hold will be kept on them, since {}", describe(&*error)))
            }
        }
        Ok(())
    }

    /// The operator stops no pod of a cluster that has lost a key.
    async fn return_missing_keys(&self, is_other: bool) -> anyhow::Result<()> {
        let (control_plane, inside) = (self.cluster.control_plane().await?, self.cluster.inside());
        let mut returning = Vec::new();
        for name in control_plane.annotation(ESTABLISHED_KEYS).unwrap_or_default().split_terminator(',') {
            if self.management().find(&inside, &kinds::SECRET.named(name)).await?.is_none() {
                let saved = self.backup.contents.keys.iter().find(|key| !is_other && key.name() == name);
                returning.push(saved.with_context(|| {
                    format!("the cluster has lost Secret {name}, which this backup lacks; delete the cluster, and restore without --force")
                })?);
            }
        }
        // A lost authority of the administrator's comes back as it was, and is replaced again if a rotation asks for that.
        for key in returning {
            self.create_if_absent(&inside, kinds::SECRET, key).await?;
        }
        Ok(())
    }

    async fn replace_identity(&self) -> anyhow::Result<()> {
        let (management, inside) = (self.management(), &self.cluster.inside());
        for key in self.identity() {
            match self.live(key).await? {
                Some(live) => {
                    drop(management.patch(kind_of(key), &live, json!({ "data": key["data"] })).await?)
                }
                None => self.create_if_absent(inside, kind_of(key), key).await?,
            }
        }
        for service in &self.backup.contents.services {
            let live = management.find(inside, &kinds::SERVICE.named(service.name())).await?;
            if let Some(live) = live.filter(|live| live["spec"]["type"] == "NodePort")
                && let Err(error) = management
                    .patch(kinds::SERVICE, &live, json!({ "spec": { "ports": service["spec"]["ports"] } }))
                    .await
            {
                tell_of_moved_port(service, &error);
            }
        }
        // A pod that started with the old authority would never become ready, and so never be replaced.
        let follows = async || {
            let authority = management.secret_entry(inside, ETCD_SIGNER.secret, CA.certificate).await?;
            let bundle = management.find(inside, &ETCD_BUNDLE.id()).await?.unwrap_or_default();
            let is_current = bundle["data"][CA.certificate].text().contains(authority.trim());
            Ok(if is_current {
                Step::Done(())
            } else {
                Step::Waiting(format!("{} is still the old one", ETCD_BUNDLE.id()))
            })
        };
        self.patience.wait_for("the operator to take up the keys", follows).await
    }

    /// The cluster goes on encrypting with its own key, and reads the snapshot's Secrets with these.
    async fn add_decryption_keys(&self) -> anyhow::Result<()> {
        let Some(saved) = self.backup.contents.keys.iter().find(|key| key.name() == ENCRYPTION_CONFIG) else {
            return Ok(());
        };
        let present = listed_keys(&data(kinds::SECRET, &self.live(saved).await?.unwrap_or_default()));
        for key in listed_keys(&data(kinds::SECRET, saved)).iter().filter(|key| !present.contains(key)) {
            let name = format!("{DECRYPTION_KEY}{}", hash::of_text(key["name"].text()));
            let secret = json!({ "metadata": { "name": name }, "data": { "key": key["secret"] } });
            self.create_if_absent(&self.cluster.inside(), kinds::SECRET, &secret).await?;
        }
        Ok(())
    }

    /// The backup's keys, but for those that encrypt.
    fn identity(&self) -> impl Iterator<Item = &Value> {
        let encrypts =
            |name: &str| [ENCRYPTION_KEY, ENCRYPTION_CONFIG].contains(&name) || is_further_key(name);
        self.backup.contents.keys.iter().filter(move |key| !encrypts(key.name()))
    }

    async fn live(&self, saved: &Value) -> anyhow::Result<Option<Value>> {
        self.management().find(&self.cluster.inside(), &kind_of(saved).named(saved.name())).await
    }
}
