//! A snapshot of its own for the keys under one prefix, as of one tenant of a shared etcd.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, BufReader, Seek};

use prost::Message;

use crate::bolt::{Builder, Database, Visited};
use crate::records::{Fingerprint, KeyValue, Records};
use crate::snapshot::{self, Verified};

/// A snapshot that is whole, with every record sound.
pub struct Source {
    file: File,
    records: Records,
}

impl Source {
    pub fn open(file: File) -> anyhow::Result<Self> {
        let mut verified = Verified::new(io::sink());
        io::copy(&mut BufReader::with_capacity(1 << 16, &file), &mut verified)?;
        verified.finish()?;
        let records = Records::read(&file)?;
        Ok(Self { file, records })
    }

    pub fn keys(&self) -> impl Iterator<Item = &[u8]> {
        self.records.keys.keys().map(Vec::as_slice)
    }

    /// Writes a snapshot to the empty `output`, with the keys that begin with `from`, now beginning
    /// with `to`. They keep their revisions and leases. No other key, no earlier value and none of
    /// etcd's users is in it, not even in a free page.
    ///
    /// `inspect` gets the rest of each such key, and its value. Its error ends the work.
    pub fn extract(
        &self,
        (from, to): (&[u8], &[u8]),
        mut output: &File,
        mut inspect: impl FnMut(&[u8], &[u8]) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let (database, mut visited) = (Database::open(&self.file)?, Visited::default());
        let buckets = database.buckets(&mut visited)?;
        let named = |name: &'static [u8]| buckets.iter().filter(move |bucket| bucket.key == name);
        let (mut builder, mut leases) = (Builder::new(output), BTreeSet::new());
        for bucket in named(b"key") {
            database.scan(bucket, &mut visited, |place, bytes| {
                let mut record = KeyValue::decode(bytes)?;
                let numbers = [
                    record.create_revision,
                    record.mod_revision,
                    record.version,
                    record.lease,
                ];
                let is_present = self.records.keys.get(&record.key)
                    == Some(&Fingerprint::new(numbers, &record.value));
                let Some(rest) = record.key.strip_prefix(from).filter(|_| is_present) else {
                    return Ok(());
                };
                inspect(rest, &record.value)?;
                record.key = [to, rest].concat();
                leases.insert(record.lease.to_be_bytes());
                builder.put(place, &record.encode_to_vec())
            })?;
        }
        builder.end_bucket(b"key")?;
        for bucket in named(b"lease") {
            database.scan(bucket, &mut visited, |id, lease| {
                match leases.contains(id) {
                    true => builder.put(id, lease),
                    false => Ok(()),
                }
            })?;
        }
        builder.end_bucket(b"lease")?;
        builder.end_bucket(b"meta")?;
        builder.finish()?;
        output.rewind()?;
        Ok(snapshot::append_checksum(output)?)
    }
}
