//! `etcd-backup`: saves a snapshot of etcd, or with `--cluster` a whole backup.

pub mod continuous;
mod endpoints;
mod flags;
pub mod folder;
mod hosted;

use std::fs::File;
use std::io;

use anyhow::{Context, anyhow, ensure};
use hostplane_backup::{Series, Taken, agreed_snapshot};
use hostplane_runtime::{print, signals};
use jiff::Timestamp;

use crate::endpoints::Endpoints;
pub use crate::flags::Flags;
use crate::hosted::Hosted;

/// A file, and what it is to be called.
struct Made {
    file: File,
    series: Series,
    name: String,
    /// A backup that lacks a key is worth keeping, but must not push out those that have it.
    fault: Option<String>,
}

pub fn run(flags: Flags) -> anyhow::Result<()> {
    hostplane_runtime::block_on(async {
        let terminated = signals::termination()?;
        tokio::select! {
            outcome = save(&flags) => outcome,
            () = terminated => Err(anyhow!("stopped by a signal before the end")),
        }
    })
}

async fn save(flags: &Flags) -> anyhow::Result<()> {
    let destination = flags.destination()?;
    let make = async {
        match &flags.cluster {
            Some(_) => backup(flags).await,
            None => snapshot(flags).await,
        }
    };
    let made = tokio::time::timeout(flags.timeout, make).await;
    let Made {
        file,
        series,
        name,
        fault,
    } = made.map_err(|_| anyhow!("the snapshot took more than {:?}", flags.timeout))??;

    let store = flags.store();
    let place = destination.join(&name);
    store.put(&place, file).await?;
    print(format!("snapshot successfully uploaded to {place}\n").as_bytes())?;
    ensure!(fault.is_none(), "{}", fault.unwrap_or_default());
    if let Some(keep) = flags.keep {
        for old in store
            .prune(&destination, &series, keep.into(), &place)
            .await?
        {
            print(format!("deleted {old}\n").as_bytes())?;
        }
    }
    Ok(())
}

async fn snapshot(flags: &Flags) -> anyhow::Result<Made> {
    let path = flags.folder().join("snapshot.db");
    let file = tempfile::NamedTempFile::new_in(flags.folder());
    let mut file =
        file.with_context(|| format!("cannot make a file in {}", flags.folder().display()))?;
    let members = Endpoints {
        first: &flags.etcd_endpoint,
        dialer: flags.tls_files().load()?,
    };
    let (mut snapshot, faults) = agreed_snapshot(&members, flags.folder()).await?;
    warn_of(&faults);
    io::copy(snapshot.reader(), &mut file).context("cannot write the snapshot")?;
    file.persist(&path)
        .with_context(|| format!("cannot write {}", path.display()))?;
    let name = format!("{}.db", Timestamp::now().as_second());
    Ok(Made {
        file: File::open(path)?,
        series: Series::of_snapshots(),
        name,
        fault: None,
    })
}

async fn backup(flags: &Flags) -> anyhow::Result<Made> {
    let Taken { file, contents, .. } = Hosted::find(flags).await?.take_backup().await?;
    let (series, missing) = (
        Series::of_cluster(&contents),
        contents.missing_keys.join(", "),
    );
    let fault = (!missing.is_empty())
        .then(|| format!("the cluster has lost {missing}, so no older backup was deleted"));
    Ok(Made {
        file,
        name: series.name_at(contents.taken_at),
        series,
        fault,
    })
}

fn warn_of(faults: &[String]) {
    faults
        .iter()
        .for_each(|fault| tracing::warn!(fault, "passed over a member"));
}
