//! From a snapshot to the data of a first member, which the others then join.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use hostplane_etcd::snapshot::{self, Verified};
use hostplane_runtime::trust;
use tokio::time::{sleep, timeout};

use crate::etcd::{Etcd, POLL};
use crate::flags::Member;
use crate::volume::{self, Volume, files_in};

const SILENCE_LIMIT: Duration = Duration::from_secs(60);

pub fn receive(member: &Member, mut input: impl Read) -> anyhow::Result<()> {
    ensure!(member.restore != 0 && member.ordinal()? == 0, "{} waits for no snapshot", member.name);
    // The answer to an earlier attempt was lost.
    if Volume(&member.volume).is_usable(member.restore)? {
        return Ok(io::copy(&mut input, &mut io::sink()).map(drop)?);
    }
    let mut arrival = Arrival::new(member)?;
    io::copy(&mut input, &mut arrival.output).context("cannot save the snapshot")?;
    arrival.finish(member)
}

pub fn is_arriving(member: &Member) -> anyhow::Result<bool> {
    Ok(!files_in(&member.volume, ".part")?.is_empty())
}

/// The URL may hold a signature, so no error quotes it.
pub async fn download(member: &Member, url: &str) -> anyhow::Result<()> {
    let client = reqwest::Client::builder().tls_backend_preconfigured(trust::client(&[trust::POD_BUNDLE])?);
    let client = client.connect_timeout(SILENCE_LIMIT).read_timeout(SILENCE_LIMIT).build()?;
    let answer = client.get(url).send().await.and_then(reqwest::Response::error_for_status);
    let (mut answer, mut arrival) = (answer.map_err(reqwest::Error::without_url)?, Arrival::new(member)?);
    while let Some(chunk) = answer.chunk().await.map_err(reqwest::Error::without_url)? {
        arrival.output.write_all(&chunk).context("cannot save the snapshot")?;
    }
    arrival.finish(member)
}

/// A snapshot gets its proper name only once it is whole.
struct Arrival {
    file: File,
    path: std::path::PathBuf,
    output: Verified<File>,
}

impl Arrival {
    fn new(member: &Member) -> anyhow::Result<Self> {
        let volume = Volume(&member.volume);
        volume.drop_incoming()?;
        // An attempt that failed may have filled the volume.
        volume::remove(&volume.staging())?;
        let path = member.volume.join(format!("incoming-{}.part", std::process::id()));
        let file = File::create(&path).with_context(|| format!("cannot make {}", path.display()))?;
        Ok(Self { output: Verified::new(file.try_clone()?), file, path })
    }

    fn finish(self, member: &Member) -> anyhow::Result<()> {
        self.output.finish()?;
        self.file.sync_all()?;
        let volume = Volume(&member.volume);
        volume.rename(&self.path, &volume.incoming(member.restore))
    }
}

/// The old data stays in place until etcd has served the new.
pub async fn found_cluster(member: &Member, command: &[String]) -> anyhow::Result<()> {
    let volume = Volume(&member.volume);
    let (staging, incoming) = (volume.staging(), volume.incoming(member.restore));
    let snapshots = staging.join("member/snap");
    volume.begin(&staging, member.restore)?;
    fs::create_dir_all(&snapshots)?;
    // A copy, so that a crash halfway can start over.
    fs::copy(&incoming, snapshots.join("db")).context("cannot copy the snapshot")?;
    let database = File::options().read(true).write(true).open(snapshots.join("db"))?;
    let revision = snapshot::detach(&database, jiff::Timestamp::now().as_second().unsigned_abs())?;

    let (etcd, mut connection) = Etcd::start_in_private(member, command, &staging).await?;
    let served = connection.status().await?.header().map(|header| header.revision().unsigned_abs());
    ensure!(served >= Some(revision), "etcd has not loaded the snapshot");
    await_cut_log(&snapshots).await?;
    drop(connection);
    etcd.stop().await?;

    volume.set_aside(member.restore)?;
    volume.rename(&staging, &volume.data())?;
    tracing::info!(revision, "restored the snapshot");
    Ok(fs::remove_file(incoming)?)
}

/// The restored keys are in no entry of the new log. While that begins at its first entry, a
/// member that joins would be sent the log and not the database, and would serve an empty cluster.
async fn await_cut_log(snapshots: &Path) -> anyhow::Result<()> {
    let cut = async {
        while files_in(snapshots, ".snap")?.is_empty() {
            sleep(POLL).await;
        }
        // It sets up its clean shutdown only after it has begun to serve.
        sleep(POLL).await;
        Ok(())
    };
    timeout(SILENCE_LIMIT, cut)
        .await
        .map_err(|_| anyhow!("etcd did not cut its log within {SILENCE_LIMIT:?}"))?
}
