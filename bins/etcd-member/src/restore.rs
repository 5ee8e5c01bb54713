//! From a snapshot to the data of a first member, which the others then join.
//!
//! All of this runs beside the member, and leaves its data alone.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use hostplane_api::member::{Inspection, LOG_BYTES};
use hostplane_etcd::snapshot::{self, Verified};
use hostplane_runtime::trust;
use tokio::time::{sleep, timeout};

use crate::etcd::{POLL, Program};
use crate::flags::Member;
use crate::volume::{self, DATABASE, Note, SNAPSHOTS, Volume, files_in};

const SILENCE_LIMIT: Duration = Duration::from_secs(60);

pub async fn inspect(member: &Member, number: u64) -> anyhow::Result<Inspection> {
    let volume = member.volume();
    // In this order, since the one becomes the other.
    let has_restored_data = volume.staged(number).try_exists()? || volume.generation()? == number;
    Ok(Inspection {
        has_quorum: member.peers()?.itself().await.is_ok(),
        has_restored_data,
    })
}

/// A restore needs the snapshot twice, or else once beside the backup of the present data.
pub fn check_room(member: &Member, snapshot_bytes: u64) -> anyhow::Result<()> {
    let volume = member.volume();
    let needed = snapshot_bytes
        .saturating_add(snapshot_bytes.max(volume.database_bytes()))
        .saturating_add(LOG_BYTES);
    if volume.free_bytes()? < needed {
        volume.drop_arrivals(|_| true)?;
        volume.drop_long_superseded(jiff::Timestamp::now().as_second().unsigned_abs())?;
    }
    let (needed, free) = (needed.div_ceil(1 << 20), volume.free_bytes()? >> 20);
    ensure!(
        free >= needed,
        "its volume has {free} MiB free, and the restore needs {needed} MiB; enlarge its claim"
    );
    Ok(())
}

pub fn receive(member: &Member, number: u64, mut input: impl Read) -> anyhow::Result<()> {
    let mut arrival = Arrival::new(member, number)?;
    io::copy(&mut input, &mut arrival.output).context("cannot save the snapshot")?;
    arrival.finish()
}

/// The URL may hold a signature, so no error quotes it.
pub async fn download(member: &Member, url: &str) -> anyhow::Result<()> {
    let client = hostplane_runtime::http::client::builder(trust::client(&[trust::POD_BUNDLE])?);
    let client = client
        .connect_timeout(SILENCE_LIMIT)
        .read_timeout(SILENCE_LIMIT)
        .build()?;
    let answer = client
        .get(url)
        .send()
        .await
        .and_then(reqwest::Response::error_for_status);
    let (mut answer, mut arrival) = (
        answer.map_err(reqwest::Error::without_url)?,
        Arrival::new(member, 0)?,
    );
    while let Some(chunk) = answer.chunk().await.map_err(reqwest::Error::without_url)? {
        arrival
            .output
            .write_all(&chunk)
            .context("cannot save the snapshot")?;
    }
    arrival.finish()
}

/// A snapshot gets its proper name only once it is whole.
pub struct Arrival<'a> {
    pub output: Verified<File>,
    volume: Volume<'a>,
    number: u64,
    file: File,
    path: PathBuf,
}

impl<'a> Arrival<'a> {
    pub fn new(member: &'a Member, number: u64) -> anyhow::Result<Self> {
        let volume = member.volume();
        let is_past = |used: u64| number <= used || member.undone.contains(&number);
        ensure!(
            number == 0 || !is_past(member.restore.max(volume.generation()?)),
            "restore {number} is over"
        );
        // An attempt that failed may have filled the volume.
        volume.drop_arrivals(|_| true)?;
        let path = volume
            .incoming(number)
            .with_extension(format!("{}.part", std::process::id()));
        let file =
            File::create(&path).with_context(|| format!("cannot make {}", path.display()))?;
        Ok(Self {
            output: Verified::new(file.try_clone()?),
            volume,
            number,
            file,
            path,
        })
    }

    pub fn finish(self) -> anyhow::Result<()> {
        self.output.finish()?;
        self.file.sync_all()?;
        self.volume
            .rename(&self.path, &self.volume.incoming(self.number))
    }
}

/// Turns the snapshot that has arrived into a data folder, which this pod's etcd has then served.
pub async fn stage(program: &Program<'_>, number: u64) -> anyhow::Result<()> {
    let volume = program.member.volume();
    if !volume.staged(number).try_exists()? {
        let outcome = load(program, number).await;
        outcome.or_else(|error| volume::remove(&volume.work()).and(Err(error)))?;
        volume.rename(&volume.work(), &volume.staged(number))?;
    }
    volume::remove(&volume.incoming(number))
}

async fn load(program: &Program<'_>, number: u64) -> anyhow::Result<()> {
    let (volume, work) = (program.member.volume(), program.member.volume().work());
    ensure!(
        volume.incoming(number).try_exists()?,
        "the snapshot is not on its volume"
    );
    volume.begin(&work, number)?;
    Note::ServedBy.write(&work, &program.signature().await?)?;
    fs::create_dir_all(work.join(SNAPSHOTS))?;
    // A copy, so that a crash halfway can start over.
    fs::copy(volume.incoming(number), work.join(DATABASE)).context("cannot copy the snapshot")?;
    let database = File::options()
        .read(true)
        .write(true)
        .open(work.join(DATABASE))?;
    let revision = snapshot::detach(&database, jiff::Timestamp::now().as_second().unsigned_abs())?;

    let token = format!("--initial-cluster-token={}", program.member.token(number));
    let (etcd, mut connection) = program
        .start_in_private(&work, &["--snapshot-count=1", &token])
        .await?;
    let served = connection
        .status()
        .await?
        .header()
        .map(|header| header.revision().unsigned_abs());
    ensure!(served >= Some(revision), "etcd has not loaded the snapshot");
    await_cut_log(&work.join(SNAPSHOTS)).await?;
    drop(connection);
    etcd.stop().await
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
