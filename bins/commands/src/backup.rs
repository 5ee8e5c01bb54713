//! `hostplane backup`.

use std::path::PathBuf;

use hostplane_api::upkeep::BACKUP;
use hostplane_backup::members::Pods;
use hostplane_backup::{Contents, Location, Series, Store, Taken};
use hostplane_engine::Live;

use crate::backup_key;
use crate::options::Options;
use crate::output::{self, tell};
use crate::upkeep::{NamedCluster, require_awake, require_managed_etcd};

/// Save a cluster's etcd, keys and spec in one encrypted file
#[derive(clap::Args)]
pub struct Flags {
    /// The HostedCluster
    name: String,
    /// A folder, s3://BUCKET/PREFIX (or gs://, az://), pvc://CLAIM, or a name in one that ends in .backup [default: the bucket of its schedule, else this folder]
    #[arg(long, value_name = "PLACE")]
    to: Option<Location>,
    /// Where to keep your copy of the key, without which no backup opens [default: in ~/.local/share/hostplane/keys]
    #[arg(long, value_name = "FILE")]
    save_key: Option<PathBuf>,
    #[command(flatten)]
    options: Options,
}

pub fn run(
    Flags {
        name,
        to,
        save_key,
        options,
    }: Flags,
) -> anyhow::Result<()> {
    crate::execute(async {
        let management = options.connect().await?;
        let (cluster, hosted) = NamedCluster::find_even_if_deleted(&management, &name).await?;
        require_managed_etcd(&hosted)?;
        require_awake(&hosted)?;
        // It refuses a cluster that has nothing to back up, before a key is made for it.
        Contents::collect(management.home(), &name).await?;
        let key = backup_key::of_cluster(
            &management,
            &name,
            hosted.condition("BackupSucceeded").is_some(),
        )
        .await?;
        let key_file = backup_key::save(&management, &name, &key, save_key.as_deref())?;
        backup_key::mark_as_saved(&management, &name, &key).await;

        let bucket =
            scheduled_place(&hosted).filter(|place| matches!(place, Location::Bucket { .. }));
        let (mut place, store) = (
            to.or(bucket).unwrap_or(Location::Path(".".into())),
            Store::beside(management.home()),
        );
        if place.is_backup() {
            store.check_is_free(&place).await?;
        }
        let inside = cluster.inside();
        let members = Pods(management.place(&inside));
        let Taken {
            file,
            contents,
            faults,
        } = hostplane_backup::take(
            management.home(),
            &name,
            &key,
            &members,
            &std::env::temp_dir(),
        )
        .await?;
        if !place.is_backup() {
            place = place.join(
                &Series::of_cluster(&contents)
                    .manual()
                    .name_at(contents.taken_at),
            );
        }
        store.put(&place, file).await?;
        faults
            .iter()
            .for_each(|fault| tell(&format!("Passed over {fault}")));
        if !contents.missing_keys.is_empty() {
            tell(&format!(
                "The cluster has lost {}, so the backup lacks it too.",
                contents.missing_keys.join(", ")
            ));
        }
        tell(&format!(
            "Its key is in {}. No backup opens without it.",
            key_file.display()
        ));
        output::print(&format!("{place}\n"))
    })
}

pub(crate) fn scheduled_place(hosted: &Live) -> Option<Location> {
    hosted.annotation(&format!("{BACKUP}to"))?.parse().ok()
}
