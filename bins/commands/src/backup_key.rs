//! The key of a cluster's backups: in its Secret, in a file that the user names, and in the user's data folder.

use std::fs::{DirBuilder, File};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use hostplane_api::upkeep::KEY_SAVED;
use hostplane_backup::{Key, key_secret};
use hostplane_engine::{Manifest, Patch};
use hostplane_runtime::{describe, file, text};

use crate::management::Management;
use crate::output::tell;

const MAX_FILE_KIB: u64 = 1;

/// Where this user's copy of a key is. Its ID keeps apart the keys of namesakes, and of other management clusters.
pub fn usual_path(namespace: &str, cluster: &str, id: &str) -> anyhow::Result<PathBuf> {
    let named = std::env::var_os("XDG_DATA_HOME")
        .map(PathBuf::from)
        .filter(|path| path.is_absolute());
    let folder = named.or_else(|| Some(std::env::home_dir()?.join(".local/share")));
    Ok(folder
        .context("there is no home folder; name a file")?
        .join(format!("hostplane/keys/{namespace}_{cluster}_{id}.key")))
}

pub fn read(path: &Path) -> anyhow::Result<Key> {
    let read = || Key::parse(text::read(File::open(path)?, MAX_FILE_KIB)?.as_bytes());
    read().with_context(|| format!("cannot read the key in {}", path.display()))
}

/// Into `chosen`, or else the data folder. It returns where.
pub fn save(
    management: &Management,
    cluster: &str,
    key: &Key,
    chosen: Option<&Path>,
) -> anyhow::Result<PathBuf> {
    let path = chosen.map_or_else(
        || usual_path(&management.namespace, cluster, &key.id()),
        |path| Ok(path.into()),
    )?;
    let write = || {
        if path.try_exists()? {
            ensure!(
                read(&path).is_ok_and(|saved| saved == *key),
                "the file exists, and holds something else"
            );
            return Ok(());
        }
        let path = std::path::absolute(&path)?;
        let folder = path.parent().context("it is no file")?;
        if chosen.is_none() {
            DirBuilder::new()
                .recursive(true)
                .mode(0o700)
                .create(folder)?;
        }
        file::replace(&path, (key.to_text() + "\n").as_bytes(), 0o600)?;
        Ok(File::open(folder)?.sync_all()?)
    };
    let advice = if chosen.is_none() {
        " (--save-key names another file)"
    } else {
        ""
    };
    write().with_context(|| format!("cannot save the key in {}{advice}", path.display()))?;
    Ok(path)
}

/// That of the Secret, which the first backup makes.
pub async fn of_cluster(
    management: &Management,
    cluster: &str,
    has_scheduled_backups: bool,
) -> anyhow::Result<Key> {
    if let Some(key) = Key::fetch(management.home(), cluster).await? {
        return Ok(key);
    }
    let id = key_secret(cluster);
    ensure!(
        !has_scheduled_backups,
        "{id} is missing; restore it, since the scheduled backups need it"
    );
    keep(management, cluster, &Key::generate()?).await?;
    tell(&format!(
        "Made a new key, since there was no {id}. Any earlier backup needs the key that it was made with."
    ));
    Key::fetch(management.home(), cluster)
        .await?
        .with_context(|| format!("{id} came and went"))
}

/// A Secret that exists stays.
pub async fn keep(management: &Management, cluster: &str, key: &Key) -> anyhow::Result<()> {
    let id = key_secret(cluster);
    let secret = Manifest::with_data(id.kind, &id.name, &key.to_entries());
    management
        .create_if_absent(&management.namespace, secret)
        .await
}

/// Tells the operator that the user has a copy, if this is the Secret's key. A backup is good without that.
pub async fn mark_as_saved(management: &Management, cluster: &str, key: &Key) {
    let id = key_secret(cluster);
    let mark = async {
        let secret = management.get(&id).await?;
        if Key::from_entries(&secret.data())? == *key
            && secret.annotation(KEY_SAVED) != Some(&key.id())
        {
            management
                .patch(
                    &secret,
                    Patch::new().annotation(KEY_SAVED, key.id().as_str()),
                )
                .await?;
        }
        anyhow::Ok(())
    };
    if let Err(error) = mark.await {
        tell(&format!(
            "The operator does not learn that you have the key: {}",
            describe(&*error)
        ));
    }
}
