//! `hostplane restore`. It uploads the snapshot, and the operator does the rest.

mod anew;
mod copy;
mod fit;
mod source;
mod way_back;

use std::path::PathBuf;

use anyhow::{Context, ensure};
use hostplane_api::restore::{self, Phase};
use hostplane_backup::continuous::Moment;
use hostplane_backup::{Location, Store};
use hostplane_engine::{Manifest, kinds};
use hostplane_etcd::ReadAt;

use self::source::{Opened, Source};
use crate::backup::scheduled_place;
use crate::backup_key;
use crate::management::Management;
use crate::options::Options;
use crate::output::tell;
use crate::progress::{Deadline, WaitOptions};
use crate::restoring::Restoring;
use crate::upkeep::NamedCluster;
use crate::upload::hand_over;

/// Bring a cluster back from a backup, here or in an empty management cluster
#[derive(clap::Args)]
#[command(
    group = clap::ArgGroup::new("what").required(true).multiple(true),
    group = clap::ArgGroup::new("source").multiple(true).args(["from", "at"]),
)]
pub struct Flags {
    /// The HostedCluster
    name: String,
    /// A backup, or a folder, s3://BUCKET/PREFIX (or gs://, az://) or pvc://CLAIM from which the cluster's newest is taken
    #[arg(long, value_name = "PLACE", group = "what")]
    from: Option<Location>,
    /// A moment of the continuous backup, such as 2027-03-01T12:00:05Z, or `latest` [default for --from: the schedule's place]
    #[arg(long, value_name = "TIME", value_parser = source::moment, group = "what")]
    at: Option<Moment>,
    /// Make a copy under this name, with new authorities and addresses, and leave the cluster as it is
    #[arg(long = "as", value_name = "[NAMESPACE/]NEW", requires = "source", conflicts_with_all = ["force", "save_to"])]
    copy: Option<copy::Target>,
    /// The backup's key [default: the Secret NAME-backup-key, or the copy that `hostplane backup` saved]
    #[arg(long, value_name = "FILE", requires = "source")]
    key_file: Option<PathBuf>,
    /// Replace the data of a cluster that exists. That is backed up first.
    #[arg(long, requires = "source")]
    force: bool,
    /// Where that backup goes [default: beside the one that is restored; with --wait, this folder]
    #[arg(long, value_name = "PLACE", conflicts_with = "cancel")]
    save_to: Option<Location>,
    /// Follow the cluster's last restore to its end, and fetch the backup of what it replaced
    #[arg(long, group = "what", conflicts_with_all = ["source", "cancel"])]
    wait: bool,
    /// Take back the restore or recovery that is under way
    #[arg(long, group = "what", conflicts_with = "source")]
    cancel: bool,
    #[command(flatten)]
    deadline: Deadline,
    #[command(flatten)]
    options: Options,
}

pub fn run(
    Flags {
        name,
        from,
        at,
        copy,
        key_file,
        force,
        save_to,
        wait: _,
        cancel,
        deadline,
        options,
    }: Flags,
) -> anyhow::Result<()> {
    crate::execute(async {
        let (management, waiting) = (options.connect().await?, deadline.into());
        let (cluster, store) = (
            NamedCluster {
                management: &management,
                name: &name,
            },
            Store::beside(management.home()),
        );
        let from = match (from, at) {
            (None, Some(_)) => {
                let hosted = management
                    .find(&management.namespace, &kinds::HOSTED_CLUSTER.named(&name))
                    .await?;
                let place = scheduled_place(&hosted.unwrap_or_default());
                Some(place.with_context(|| {
                    format!("no schedule says where the backups of {name} are, so give --from")
                })?)
            }
            (from, _) => from,
        };
        let Some(from) = from else {
            NamedCluster::find(&management, &name).await?;
            let last = Restoring::all(cluster)
                .await?
                .pop()
                .with_context(|| format!("cluster {name} has had no restore"))?;
            if cancel {
                return take_back(last, &waiting).await;
            }
            ensure!(
                last.is_under_way() || last.spec.automatic,
                "{} still waits for its own command; run that again",
                last.id()
            );
            return finish(
                last,
                &store,
                &save_to.unwrap_or(Location::Path(".".into())),
                &waiting,
            )
            .await;
        };

        match &save_to {
            Some(place) if place.is_backup() => store.check_is_free(place).await?,
            Some(Location::Path(path)) => {
                ensure!(
                    !path.is_file(),
                    "--save-to {} is a file; name a folder",
                    path.display()
                )
            }
            _ => {}
        }
        // Before the backup is read, which can take minutes.
        let id = kinds::HOSTED_CLUSTER.named(&name);
        let exists =
            async || anyhow::Ok(management.find(&management.namespace, &id).await?.is_some());
        let refusal =
            format!("cluster {name} exists; --force backs it up, and then replaces its data");
        match &copy {
            Some(target) => drop(copy::destination(&options, target).await?),
            None => ensure!(force || !exists().await?, "{refusal}"),
        }
        let source = Source {
            management: &management,
            store: &store,
            name: &name,
            key_file: key_file.as_deref(),
        };
        let Opened {
            mut backup,
            key,
            is_users,
            folder,
        } = source.open(&from, at).await?;
        if let Some(target) = &copy {
            return copy::create(&options, target, backup, &waiting).await;
        }

        let (entries, left_out) = hostplane_restore::secret_entries(&backup.contents, &key)?;
        if exists().await? {
            ensure!(force, refusal);
            fit::check(cluster, &backup.contents).await?;
            left_out.iter().for_each(|id| {
                tell(&format!(
                    "{id} is too large to come along, and stays as it is."
                ))
            });
        } else {
            anew::create_cluster(cluster, &backup.contents).await?;
        }
        backup_key::keep(&management, &name, &key).await?;
        if is_users {
            backup_key::mark_as_saved(&management, &name, &key).await;
        }

        let described = restore::Backup {
            taken_at: backup.contents.taken_at,
            snapshot_bytes: backup.snapshot.size()?,
        };
        let mut restoring = Restoring::create(cluster, Some(described), None).await?;
        hand_over(&mut restoring, &entries, &mut backup.snapshot, &waiting)
            .await
            .context("nothing was restored")?;
        tell(&format!(
            "The snapshot is uploaded. From here on the operator needs no command; `hostplane restore {name} --wait` follows it."
        ));
        finish(restoring, &store, &save_to.unwrap_or(folder), &waiting).await
    })
}

async fn finish(
    mut restoring: Restoring<'_>,
    store: &Store<'_>,
    save_to: &Location,
    waiting: &WaitOptions,
) -> anyhow::Result<()> {
    restoring.await_end(waiting).await?;
    restoring.check_success()?;
    let fetched = way_back::fetch(&restoring, store, save_to).await;
    restoring.cluster.wait_until_available(waiting).await?;
    let (name, warnings) = (restoring.cluster.name, restoring.status.warnings);
    restoring
        .status
        .loss
        .iter()
        .for_each(|loss| tell(&format!("{loss}.")));
    tell(&match (restoring.spec.backup, &warnings[..]) {
        (Some(backup), []) => format!("Cluster {name} is as it was at {}.", backup.taken_at),
        (Some(backup), _) => {
            format!(
                "Cluster {name} has the data of {}, but {}.",
                backup.taken_at,
                warnings.join("; ")
            )
        }
        (None, _) => format!("Cluster {name} is recovered."),
    });
    fetched
}

async fn take_back(mut restoring: Restoring<'_>, waiting: &WaitOptions) -> anyhow::Result<()> {
    let name = restoring.cluster.name;
    ensure!(
        !restoring.status.phase.has_ended(),
        "cluster {name} has no restore under way"
    );
    restoring.cancel().await?;
    restoring.await_end(waiting).await?;
    ensure!(
        restoring.status.phase != Phase::Succeeded,
        "it was too late to cancel; `hostplane restore {name} --wait` fetches the backup of what was replaced"
    );
    tell(&format!(
        "The restore is taken back, and cluster {name} keeps the data that it had. `hostplane status {name}` shows when it serves again."
    ));
    Ok(())
}

/// It looks first, since a cluster's owner may not create namespaces.
async fn ensure_home(management: &Management) -> anyhow::Result<()> {
    let home = Manifest::empty(kinds::NAMESPACE, &management.namespace);
    if management.find("", &home.id).await?.is_none() {
        management.create_if_absent("", home).await?;
    }
    Ok(())
}
