//! `etcd-backup`: saves a snapshot of etcd, or with `--cluster` a whole backup.

mod endpoints;
mod flags;
pub mod folder;

use std::fs::{self, File};
use std::io;
use std::path::Path;

use anyhow::{Context, anyhow, ensure};
use hostplane_backup::{Key, Series, Store, Taken, agreed_snapshot, key_secret};
use hostplane_engine::{Cluster, Metrics, Namespace, kinds};
use hostplane_etcd::TlsFiles;
use hostplane_runtime::flags::Pairs;
use hostplane_runtime::{kube_client, print, signals};
use jiff::Timestamp;

use crate::endpoints::Endpoints;
pub use crate::flags::Flags;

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
            Some(name) => backup(flags, name).await,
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

    let store = Store::new(
        flags.s3_bucket_region.clone(),
        Pairs::merge(&flags.s3_object_tags).into_iter().collect(),
    );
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

async fn backup(flags: &Flags, name: &str) -> anyhow::Result<Made> {
    let cluster = Cluster::new(
        kube_client::ambient("etcd-backup").await?,
        Metrics::register(&Default::default())?,
    );
    let home = cluster.namespace(&flags.namespace);
    let key = Key::fetch(home, name)
        .await?
        .with_context(|| format!("{} is missing", key_secret(name)))?;

    let credentials = tempfile::tempdir_in(flags.folder())?;
    let inside = hostplane_api::hosted_cluster::control_plane_namespace(home.name, name);
    let tls = copy_credentials(cluster.namespace(&inside), credentials.path()).await?;
    let members = Endpoints {
        first: &flags.etcd_endpoint,
        dialer: tls.load()?,
    };
    let Taken {
        file,
        contents,
        faults,
    } = hostplane_backup::take(home, name, &key, &members, flags.folder()).await?;
    warn_of(&faults);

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

async fn copy_credentials(inside: Namespace<'_>, folder: &Path) -> anyhow::Result<TlsFiles> {
    let [cert_file, key_file, ca_file] =
        ["etcd-client.crt", "etcd-client.key", "ca.crt"].map(|name| folder.join(name));
    for id in [
        kinds::SECRET.named("etcd-client-tls"),
        kinds::CONFIG_MAP.named("etcd-ca"),
    ] {
        let live = inside
            .fetch::<()>(&id)
            .await?
            .with_context(|| format!("{id} is missing"))?;
        for (name, content) in live.data() {
            fs::write(folder.join(name), content)?;
        }
    }
    Ok(TlsFiles {
        cert_file,
        key_file,
        ca_file,
    })
}
