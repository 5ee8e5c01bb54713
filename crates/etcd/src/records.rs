//! What a database holds, read without etcd.
//!
//! etcd keeps no checksum of its records. Reading them finds all damage that would stop it from
//! loading. A changed value still loads, and shows only beside another copy, or an earlier checksum.

use std::collections::BTreeMap;

use anyhow::{Context, ensure};
use prost::Message;

use crate::bolt::{Database, ReadAt, Visited};

/// In the bucket `meta`.
pub(crate) const COMPACTED: [&[u8]; 2] = [b"finishedCompactRev", b"scheduledCompactRev"];
const APPLIED: &[u8] = b"consistent_index";

#[derive(Clone, PartialEq, Message)]
pub(crate) struct KeyValue {
    #[prost(bytes, tag = "1")]
    pub key: Vec<u8>,
    #[prost(int64, tag = "2")]
    pub create_revision: i64,
    #[prost(int64, tag = "3")]
    pub mod_revision: i64,
    #[prost(int64, tag = "4")]
    pub version: i64,
    #[prost(bytes, tag = "5")]
    pub value: Vec<u8>,
    #[prost(int64, tag = "6")]
    pub lease: i64,
}

#[derive(Message)]
pub(crate) struct Lease {
    #[prost(int64, tag = "1")]
    pub id: i64,
    #[prost(int64, tag = "2")]
    pub seconds: i64,
}

/// Stands for all of a key's record but the key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fingerprint {
    pub value_bytes: usize,
    checksum: u32,
}

impl Fingerprint {
    /// The numbers are its revisions of creation and of change, its version and its lease.
    pub(crate) fn new(numbers: [i64; 4], value: &[u8]) -> Self {
        let numbers = crc32c::crc32c(numbers.map(i64::to_be_bytes).as_flattened());
        Self {
            value_bytes: value.len(),
            checksum: crc32c::crc32c_append(numbers, value),
        }
    }
}

/// The keys that exist at one revision.
#[derive(Default)]
pub struct Records {
    pub revision: u64,
    /// The state before this revision can no longer be told.
    pub compacted: u64,
    /// The last entry of the log that the database reflects.
    pub applied_index: u64,
    pub keys: BTreeMap<Vec<u8>, Fingerprint>,
}

impl Records {
    /// Checks every page and every record, superseded ones too. A snapshot's checksum may follow the database.
    ///
    /// An error with an [`std::io::Error`] among its causes says nothing about the data.
    pub fn read(file: &dyn ReadAt) -> anyhow::Result<Self> {
        Self::read_until(file, u64::MAX)
    }

    /// As they were at `last`, provided that is not before [`Self::compacted`].
    pub fn read_until(file: &dyn ReadAt, last: u64) -> anyhow::Result<Self> {
        let (database, mut visited, mut records) =
            (Database::open(file)?, Visited::default(), Self::default());
        let buckets = database.buckets(&mut visited)?;
        let has = |name: &[u8]| buckets.iter().any(|bucket| bucket.key == name);
        ensure!(has(b"key") && has(b"meta"), "it lacks etcd's buckets");
        for bucket in &buckets {
            database.scan(bucket, &mut visited, |key, value| match &bucket.key[..] {
                b"key" => records.add(key, value, last),
                b"meta" => records
                    .add_metadata(key, value)
                    .context("its metadata is damaged"),
                b"lease" => {
                    let is_sound =
                        Lease::decode(value).is_ok_and(|lease| lease.id.to_be_bytes() == key);
                    is_sound.then_some(()).context("a lease is damaged")
                }
                _ => Ok(()),
            })?;
        }
        records.revision = records.revision.max(records.compacted);
        Ok(records)
    }

    pub fn checksum(&self) -> u32 {
        self.keys.iter().fold(0, |sum, (key, fingerprint)| {
            crc32c::crc32c_append(
                crc32c::crc32c_append(sum, key),
                &fingerprint.checksum.to_be_bytes(),
            )
        })
    }

    /// A record's place is its revision, `_`, its number within that, and `t` if it is a deletion.
    fn add(&mut self, place: &[u8], bytes: &[u8], last: u64) -> anyhow::Result<()> {
        let revision = revision_in(place)
            .with_context(|| format!("the record after revision {} is damaged", self.revision))?;
        let is_deletion = place.get(17..) == Some(b"t");
        // etcd would skip a field whose tag is damaged, and serve the rest.
        let record = KeyValue::decode(bytes).ok().filter(|record| {
            let revisions = 1..=record.mod_revision;
            let is_put = u64::try_from(record.mod_revision) == Ok(revision)
                && revisions.contains(&record.create_revision);
            record.encoded_len() == bytes.len() && !record.key.is_empty() && (is_deletion || is_put)
        });
        let KeyValue {
            key,
            create_revision,
            mod_revision,
            version,
            value,
            lease,
        } = record.with_context(|| format!("the record of revision {revision} is damaged"))?;
        if revision <= last {
            self.revision = revision;
            match is_deletion {
                true => self.keys.remove(&key),
                false => self.keys.insert(
                    key,
                    Fingerprint::new([create_revision, mod_revision, version, lease], &value),
                ),
            };
        }
        Ok(())
    }

    fn add_metadata(&mut self, key: &[u8], value: &[u8]) -> Option<()> {
        if key == APPLIED {
            self.applied_index = u64::from_be_bytes(value.try_into().ok()?);
        } else if COMPACTED.contains(&key) {
            self.compacted = self.compacted.max(revision_in(value)?);
        }
        Some(())
    }
}

pub(crate) fn revision_in(place: &[u8]) -> Option<u64> {
    let (revision, rest) = place.split_first_chunk()?;
    let revision = i64::from_be_bytes(*revision).try_into().ok()?;
    matches!(
        rest,
        [b'_', 0..0x80, _, _, _, _, _, _, _] | [b'_', 0..0x80, _, _, _, _, _, _, _, b't']
    )
    .then_some(revision)
}
