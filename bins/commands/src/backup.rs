//! `hostplane backup`.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, ensure};
use hostplane_api::upkeep::BACKUP;
use hostplane_backup::{Contents, Draft, Key, Location, Series, Store, key_secret};
use hostplane_reconcile::object::{Fields, encode_data};
use hostplane_runtime::{describe, file};
use serde_json::{Value, json};

use crate::launcher;
use crate::management::{Management, refusal};
use crate::options::Options;
use crate::output::{self, tell};
use crate::upkeep::{Kept, is_hibernating};

const LONGEST_KEY_FILE: u64 = 1024;

/// Save a cluster's etcd, keys and spec in one encrypted file
#[derive(clap::Args)]
pub struct Flags {
    /// The HostedCluster
    name: String,
    /// A folder, s3://BUCKET/PREFIX, or a name that ends in .backup [default: the bucket of its schedule, else this folder]
    #[arg(long, value_name = "PLACE")]
    to: Option<Location>,
    /// Also write the key to this file. A restore into another management cluster needs it.
    #[arg(long, value_name = "FILE")]
    save_key: Option<PathBuf>,
    #[command(flatten)]
    options: Options,
}

pub fn run(Flags { name, to, save_key, options }: Flags) -> anyhow::Result<()> {
    crate::execute(async {
        let management = options.connect().await?;
        let (cluster, hosted) = Kept::find(&management, &name).await?;
        require_managed_etcd(&hosted)?;
        ensure!(!is_hibernating(&hosted), "cluster {name} is hibernated; wake it first");
        let contents = Contents::collect(management.home(), &name).await?;
        let key = key_of(&management, &hosted).await?;
        if let Some(path) = &save_key {
            write_key(path, &key).with_context(|| format!("cannot save the key in {}", path.display()))?;
        }

        let scheduled = hosted.annotation(&format!("{BACKUP}to")).and_then(|place| place.parse().ok());
        let mut place = to.or(scheduled).unwrap_or(Location::Path(".".into()));
        let store = Store::default();
        if place.is_backup() {
            store.check_is_free(&place).await?;
        } else {
            place = place.join(&Series::of_cluster(&contents).manual().name_at(contents.taken_at));
        }
        store.put(&place, make(cluster, &contents, &key, &["snapshot"]).await?).await?;
        if !contents.missing_keys.is_empty() {
            tell(&format!(
                "The cluster has lost {}, so the backup lacks it too.",
                contents.missing_keys.join(", ")
            ));
        }
        if save_key.is_none() {
            tell(&format!(
                "Its key is in {}. Keep a copy outside this management cluster; --save-key writes one.",
                key_secret(&name)
            ));
        }
        output::print(&format!("{place}\n"))
    })
}

pub(crate) fn require_managed_etcd(hosted: &Value) -> anyhow::Result<()> {
    ensure!(
        hosted["spec"]["etcd"]["managementType"] != "Unmanaged",
        "the etcd of cluster {} is unmanaged, so its backups are yours",
        hosted.name()
    );
    Ok(())
}

/// From the first member that gives a whole snapshot.
pub(crate) async fn make(
    cluster: Kept<'_>,
    contents: &Contents,
    key: &Key,
    job: &[&str],
) -> anyhow::Result<File> {
    let mut faults = Vec::new();
    for pod in launcher::members(cluster).await? {
        let mut draft = Draft::new(&std::env::temp_dir(), key, contents)?;
        let taken = launcher::run(cluster, &pod, job, io::empty(), draft.snapshot()).await;
        match taken.and_then(|()| draft.finish(key)) {
            Ok(file) => return Ok(file),
            Err(error) => faults.push(format!("{}: {}", pod.name(), describe(&*error))),
        }
    }
    Err(anyhow!(
        "no snapshot could be taken: {}",
        if faults.is_empty() { "no member of etcd runs".into() } else { faults.join("; ") }
    ))
}

/// The first backup makes it.
async fn key_of(management: &Management, hosted: &Value) -> anyhow::Result<Key> {
    let name = hosted.name();
    if let Some(key) = Key::fetch(management.home(), name).await? {
        return Ok(key);
    }
    ensure!(
        hosted.condition("BackupSucceeded").is_none(),
        "{} is missing; restore it, since the scheduled backups need it",
        key_secret(name)
    );
    keep_key(management, name, &Key::generate()?).await?;
    Key::fetch(management.home(), name).await?.with_context(|| format!("{} came and went", key_secret(name)))
}

/// One that exists stays.
pub(crate) async fn keep_key(management: &Management, cluster: &str, key: &Key) -> anyhow::Result<()> {
    let id = key_secret(cluster);
    let secret = json!({ "metadata": { "name": id.name }, "data": encode_data(id.kind, &key.to_entries()) });
    match management.create(id.kind, secret).await {
        Err(error) if refusal(&error) != Some(409) => Err(error),
        _ => Ok(()),
    }
}

pub(crate) fn read_key(path: &Path) -> anyhow::Result<Key> {
    let mut text = Vec::new();
    File::open(path)?.take(LONGEST_KEY_FILE).read_to_end(&mut text)?;
    Key::parse(&text)
}

fn write_key(path: &Path, key: &Key) -> anyhow::Result<()> {
    if path.try_exists()? {
        ensure!(read_key(path).is_ok_and(|saved| saved == *key), "the file exists, and holds something else");
        return Ok(());
    }
    Ok(file::replace(&std::path::absolute(path)?, (key.to_text() + "\n").as_bytes(), 0o600)?)
}
