//! Finding damage in the data of a member that does not run.

use std::collections::BTreeSet;
use std::fs::File;
use std::io;

use hostplane_etcd::Connection;
use hostplane_etcd::records::Records;
use hostplane_etcd::wal::Log;
use hostplane_runtime::describe;
use serde::{Deserialize, Serialize};

use crate::peers::Peers;
use crate::volume::{DATABASE, LOG, Note, Volume};

/// Of the values that one request fetches from another member.
const PAGE_BYTES: usize = 4 << 20;
const PAGE_KEYS: usize = 2000;

#[derive(Deserialize, Serialize)]
struct Seal {
    revision: u64,
    checksum: u32,
}

/// What is wrong with data that could be read.
pub struct Damage(pub String);

/// Why the data must not be served, if there is a reason.
pub async fn before_start(peers: &Peers<'_>) -> anyhow::Result<Option<String>> {
    let volume = peers.member.volume();
    let records = match verdict(read(volume))? {
        Ok(records) => records,
        Err(Damage(why)) => return Ok(Some(why)),
    };
    let seal = Note::Seal
        .read(&volume.data())?
        .and_then(|text| serde_json::from_str::<Seal>(&text).ok());
    if seal.is_some_and(|seal| {
        seal.revision == records.revision && seal.checksum != records.checksum()
    }) {
        return Ok(Some(
            "its records have changed since etcd last stopped".into(),
        ));
    }
    // If they cannot tell, they need this member for their quorum, and the audit compares as soon as they have it.
    let is_odd = is_the_odd_one(peers, &records).await.unwrap_or_default();
    Ok(is_odd.then(|| "its records differ from those of both other members".into()))
}

pub fn of_log(volume: Volume) -> anyhow::Result<Option<String>> {
    Ok(verdict(Log::read(&volume.data().join(LOG)))?
        .err()
        .map(|Damage(why)| why))
}

/// Call this once etcd has stopped.
pub fn seal(volume: Volume) -> anyhow::Result<()> {
    let records = read(volume)?;
    let seal = Seal {
        revision: records.revision,
        checksum: records.checksum(),
    };
    Note::Seal.write(&volume.data(), &serde_json::to_string(&seal)?)
}

pub fn read(volume: Volume) -> anyhow::Result<Records> {
    Records::read(&File::open(volume.data().join(DATABASE))?)
}

/// Tells data that is damaged from a disk that fails.
pub fn verdict<T>(outcome: anyhow::Result<T>) -> anyhow::Result<Result<T, Damage>> {
    match outcome {
        Err(error) if error.is::<io::Error>() => {
            Err(error.context("cannot read the member's data"))
        }
        outcome => Ok(outcome.map_err(|error| Damage(describe(&*error)))),
    }
}

async fn is_the_odd_one(peers: &Peers<'_>, records: &Records) -> anyhow::Result<bool> {
    let [mut one, mut other] = peers.both().await?;
    let disputed = differences(&mut one, records).await?;
    Ok(!disputed.is_empty() && !disputed.is_disjoint(&differences(&mut other, records).await?))
}

/// Among the keys that have not changed since our revision. Unlike a hash, this holds across a compaction.
async fn differences(
    peer: &mut Connection,
    records: &Records,
) -> anyhow::Result<BTreeSet<Vec<u8>>> {
    // To etcd, a zero byte is before the first key, and as an end is beyond the last.
    let (mut bounds, mut bytes) = (vec![&[0][..]], 0);
    for (key, fingerprint) in &records.keys {
        bytes += fingerprint.value_bytes.max(PAGE_BYTES / PAGE_KEYS);
        if bytes > PAGE_BYTES {
            bounds.push(key);
            bytes = fingerprint.value_bytes;
        }
    }
    bounds.push(&[0]);
    let mut differing = BTreeSet::new();
    // To etcd, revision 0 is no limit.
    for range in bounds.windows(2).filter(|_| records.revision > 0) {
        let theirs = peer
            .fingerprints(range[0], range[1], records.revision)
            .await?
            .into_iter();
        differing.extend(
            theirs
                .filter(|(key, theirs)| records.keys.get(key) != Some(theirs))
                .map(|(key, _)| key),
        );
    }
    Ok(differing)
}
