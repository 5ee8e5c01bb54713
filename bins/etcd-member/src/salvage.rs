//! Getting every write out of a member that has no quorum.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use anyhow::{Context, anyhow, ensure};
use hostplane_api::member::Survivor;
use hostplane_etcd::snapshot;
use hostplane_etcd::wal::Log;
use hostplane_runtime::describe;
use jiff::Timestamp;

use crate::damage::{self, Damage};
use crate::etcd::Program;
use crate::flags::Member;
use crate::restore::{self, Arrival};
use crate::volume::{self, DATABASE, LOG, Note, SNAPSHOTS, Volume, files_in};

/// An error says why the member has nothing to offer.
pub fn survey(member: &Member) -> anyhow::Result<Survivor> {
    let (volume, data) = (member.volume(), member.volume().data());
    ensure!(volume.has_database(), "it has no data");
    ensure!(
        volume.generation()? >= member.restore,
        "its data is from before the last restore"
    );
    let records = damage::read(volume).context("its database does not load")?;
    let (term, index, newest, of_log) = match log(member)? {
        Ok(log) => (log.term, log.index, log.last_file, None),
        Err(Damage(why)) => {
            let flaw =
                format!("only its database counts, which may lack the last writes, since {why}");
            (0, records.applied_index, data.join(DATABASE), Some(flaw))
        }
    };
    let noted = Note::LastWrite
        .read(&data)?
        .and_then(|text| text.parse().ok());
    let written_at = noted.map_or_else(|| modified_at(&newest), Ok)?;
    let of_learner = (Note::Learner.read(&data)?)
        .map(|_| "it was still catching up, and may lack any write".into());
    Ok(Survivor {
        term,
        index,
        revision: records.revision,
        written_at,
        flaw: of_log.or(Note::Damage.read(&data)?).or(of_learner),
    })
}

/// Call this before etcd starts, which touches the log even if it never gets a quorum.
pub fn note_last_write(volume: Volume) -> anyhow::Result<()> {
    let data = volume.data();
    match files_in(&data.join(LOG), ".wal")?.iter().max() {
        Some(newest) if Note::LastWrite.read(&data)?.is_none() => {
            Note::LastWrite.write(&data, &modified_at(newest)?.to_string())
        }
        _ => Ok(()),
    }
}

fn modified_at(file: &Path) -> anyhow::Result<Timestamp> {
    Ok(Timestamp::try_from(file.metadata()?.modified()?)?.round(jiff::Unit::Second)?)
}

/// Makes the data of a new cluster from the member's own, which stays as it is.
pub async fn stage(program: &Program<'_>, number: u64) -> anyhow::Result<()> {
    if !program.member.volume().staged(number).try_exists()? {
        let mut arrival = Arrival::new(program.member, number)?;
        snapshot(program, &mut arrival.output).await?;
        arrival.finish()?;
    }
    restore::stage(program, number).await
}

/// Of its database, with all of its log applied.
pub async fn snapshot(program: &Program<'_>, output: impl Write) -> anyhow::Result<()> {
    let volume = program.member.volume();
    survey(program.member)?;
    if log(program.member)?.is_err() {
        return Ok(snapshot::from_database(
            File::open(volume.data().join(DATABASE))?,
            output,
        )?);
    }
    let outcome = replay(program, output).await;
    volume::remove(&volume.work())?;
    outcome.map_err(|error| anyhow!("cannot replay its log: {}", describe(&*error)))
}

fn log(member: &Member) -> anyhow::Result<Result<Log, Damage>> {
    if !member.volume().has_log()? {
        return Ok(Err(Damage("its log is gone".into())));
    }
    damage::verdict(Log::read(&member.volume().data().join(LOG)))
}

async fn replay(program: &Program<'_>, output: impl Write) -> anyhow::Result<()> {
    let (volume, work) = (program.member.volume(), program.member.volume().work());
    volume.begin(&work, 0)?;
    // The log last, so that it is not behind the database.
    for (folder, suffixes) in [(SNAPSHOTS, &["db", ".snap"][..]), (LOG, &[".wal"])] {
        fs::create_dir_all(work.join(folder))?;
        for suffix in suffixes {
            for file in files_in(&volume.data().join(folder), suffix)? {
                fs::copy(&file, work.join(file.strip_prefix(volume.data())?))
                    .context("cannot copy the data")?;
            }
        }
    }
    Log::read(&work.join(LOG))?.commit_all_as_voter()?;
    let (etcd, mut connection) = program
        .start_in_private(&work, &["--force-new-cluster"])
        .await?;
    connection.snapshot(output).await?;
    etcd.kill().await
}
