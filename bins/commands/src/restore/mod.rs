//! `hostplane restore`. Each step can be repeated, so running it again finishes one that was stopped.

mod anew;
mod over;

use std::io;
use std::path::PathBuf;

use anyhow::{Context, ensure};
use hostplane_api::upkeep::RESTORE;
use hostplane_backup::{Backup, Key, Location, Store, key_secret};
use hostplane_reconcile::object::Fields;
use hostplane_reconcile::{Kind, kinds};
use hostplane_runtime::describe;
use serde_json::{Value, json};

use crate::backup::{keep_key, read_key};
use crate::launcher;
use crate::management::{Management, refusal};
use crate::options::Options;
use crate::output::tell;
use crate::progress::{Deadline, Patience, Step};
use crate::state::State;
use crate::upkeep::{Kept, request_after};

const UPLOAD_ATTEMPTS: u8 = 3;

/// Bring a cluster back from a backup, here or in an empty management cluster
#[derive(clap::Args)]
pub struct Flags {
    /// The HostedCluster
    name: String,
    /// A backup, or a folder or s3://BUCKET/PREFIX from which the cluster's newest is taken
    #[arg(long, value_name = "PLACE")]
    from: Location,
    /// The backup's key [default: the Secret NAME-backup-key]
    #[arg(long, value_name = "FILE")]
    key_file: Option<PathBuf>,
    /// Replace the data of a cluster that exists. That is backed up first.
    #[arg(long)]
    force: bool,
    /// Where that backup goes [default: beside the one that is restored]
    #[arg(long, value_name = "PLACE", requires = "force")]
    save_to: Option<Location>,
    #[command(flatten)]
    deadline: Deadline,
    #[command(flatten)]
    options: Options,
}

struct Restore<'a> {
    cluster: Kept<'a>,
    backup: Backup<'a>,
    key: &'a Key,
    store: Store,
    patience: Patience,
    request: u64,
}

pub fn run(Flags { name, from, key_file, force, save_to, deadline, options }: Flags) -> anyhow::Result<()> {
    crate::execute(async {
        let (management, store) = (options.connect().await?, Store::default());
        let key = match &key_file {
            Some(path) => {
                read_key(path).with_context(|| format!("cannot read the key in {}", path.display()))?
            }
            None => Key::fetch(management.home(), &name).await?.with_context(|| {
                format!("there is no {}; give the key with --key-file", key_secret(&name))
            })?,
        };
        let from =
            if from.is_backup() { from } else { store.newest(&from, &management.namespace, &name).await? };
        let backup = Backup::verify(store.get(&from).await?, &key)
            .with_context(|| format!("nothing was changed, since {from} cannot be used"))?;
        let saved = &backup.contents.cluster;
        let (namespace, cluster) = (saved.namespace(), Kept { management: &management, name: &name });
        ensure!(
            (namespace, saved.name()) == (&management.namespace, &name),
            "{from} is a backup of cluster {} in namespace {namespace}",
            saved.name()
        );
        tell(&format!("{from} is whole, and from {}.", backup.contents.taken_at));

        let etcd =
            management.find(&cluster.inside(), &kinds::STATEFUL_SET.named("etcd")).await?.unwrap_or_default();
        let request = request_after(
            etcd["spec"]["template"].annotation(RESTORE).and_then(|earlier| earlier.parse().ok()),
        );
        let restore = Restore { cluster, backup, key: &key, store, patience: deadline.into(), request };
        if management.find(&management.namespace, &kinds::HOSTED_CLUSTER.named(&name)).await?.is_some() {
            ensure!(force, "cluster {name} exists; --force backs it up, and then replaces its data");
            restore.prepare_over_live_cluster(&save_to.unwrap_or_else(|| from.parent())).await?;
        } else {
            restore.create_cluster().await?;
        }
        keep_key(&management, &name, &key).await?;
        restore.send_snapshot().await?;
        cluster.wait_until_available(&restore.patience).await?;
        cluster.annotate(json!({ RESTORE: null })).await?;
        tell(&format!("Cluster {name} is as it was at {}.", restore.backup.contents.taken_at));
        Ok(())
    })
}

impl Restore<'_> {
    fn management(&self) -> &Management {
        self.cluster.management
    }

    async fn send_snapshot(&self) -> anyhow::Result<()> {
        let (request, mut attempts) = (self.request.to_string(), 0);
        let first_member = async || {
            let is_it = |pod: &Value| pod.name() == "etcd-0" && pod.annotation(RESTORE) == Some(&request);
            Ok(match launcher::members(self.cluster).await?.into_iter().find(is_it) {
                Some(pod) => Step::Done(pod),
                None => Step::Waiting(self.why_etcd_waits().await?),
            })
        };
        loop {
            let pod = self.patience.wait_for("etcd to be ready for the snapshot", first_member).await?;
            attempts += 1;
            match launcher::run(self.cluster, &pod, &["receive"], self.backup.snapshot()?, io::sink()).await {
                Err(error) if attempts < UPLOAD_ATTEMPTS => tell(&format!("Sending the snapshot again: {}", describe(&*error))),
                outcome => return outcome.context("cannot send the snapshot; the volumes still have their data, so run this again with --force"),
            }
            tokio::time::sleep(std::time::Duration::from_secs(2)).await;
        }
    }

    async fn why_etcd_waits(&self) -> anyhow::Result<String> {
        let record = self.management().find(&self.cluster.inside(), &kinds::COMPONENT.named("etcd")).await?;
        let hosted = self.management().get(&kinds::HOSTED_CLUSTER.named(self.cluster.name)).await?;
        Ok(record.as_ref().map_or_else(|| State::of_cluster(&hosted), State::of_component).message)
    }

    /// One that exists stays as it is.
    async fn create_if_absent(
        &self,
        namespace: &str,
        kind: &'static Kind,
        object: &Value,
    ) -> anyhow::Result<()> {
        match self.management().create_in(namespace, kind, object.clone()).await {
            Err(error) if refusal(&error) != Some(409) => Err(error),
            _ => Ok(()),
        }
    }
}

/// Of a Secret or ConfigMap in a backup.
fn kind_of(object: &Value) -> &'static Kind {
    if object["kind"] == kinds::SECRET.name { kinds::SECRET } else { kinds::CONFIG_MAP }
}

fn tell_of_moved_port(service: &Value, error: &anyhow::Error) {
    tell(&format!(
        "Service {} cannot have its port back, so its clients need the new one: {}",
        service.name(),
        describe(&**error)
    ));
}
