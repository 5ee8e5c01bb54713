//! A snapshot is a member's database followed by its SHA-256, as `etcdctl snapshot save` writes it.

use std::fs::File;
use std::io::{self, Read, Write};

use anyhow::{Context as _, ensure};
use aws_lc_rs::digest::{Context, Digest, SHA256, SHA256_OUTPUT_LEN};

use crate::bolt::{Database, Entry, Visited};
use crate::records::{COMPACTED, Records};

/// Twice the largest database that etcd recommends.
pub const MAX_GIB: u64 = 16;
/// A restore moves the revision ahead by this much at least.
pub const LEAST_JUMP: u64 = 1_000_000_000;

/// Passes a snapshot on, and tells at the end whether it was whole.
pub struct Verified<W> {
    output: W,
    hash: Context,
    /// What may yet turn out to be the checksum.
    tail: Vec<u8>,
    size: u64,
}

impl<W: Write> Verified<W> {
    pub fn new(output: W) -> Self {
        Self {
            output,
            hash: Context::new(&SHA256),
            tail: Vec::new(),
            size: 0,
        }
    }

    pub fn finish(mut self) -> anyhow::Result<()> {
        let is_whole =
            self.size > SHA256_OUTPUT_LEN as u64 && self.hash.finish().as_ref() == self.tail;
        ensure!(
            is_whole,
            "the snapshot of {} bytes does not end with its checksum: it is cut off or damaged",
            self.size
        );
        self.output.flush().context("cannot write the snapshot")
    }
}

impl<W: Write> Write for Verified<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.size += bytes.len() as u64;
        if self.size > MAX_GIB << 30 {
            return Err(io::Error::other(format!(
                "the snapshot is larger than {MAX_GIB} GiB"
            )));
        }
        self.output.write_all(bytes)?;
        self.tail.extend_from_slice(bytes);
        let data = self.tail.len().saturating_sub(SHA256_OUTPUT_LEN);
        self.hash.update(self.tail.drain(..data).as_slice());
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.output.flush()
    }
}

/// Turns a member's database into a snapshot.
pub fn from_database(database: impl Read, mut output: impl Write) -> io::Result<()> {
    let checksum = copy_hashing(database, &mut output)?;
    output.write_all(checksum.as_ref())
}

/// Turns a database into a snapshot where it is. The file is read from its present position.
pub(crate) fn append_checksum(mut database: &File) -> io::Result<()> {
    let checksum = copy_hashing(database, io::sink())?;
    database.write_all(checksum.as_ref())
}

fn copy_hashing(mut input: impl Read, mut output: impl Write) -> io::Result<Digest> {
    let (mut hash, mut buffer) = (Context::new(&SHA256), vec![0; 1 << 16]);
    while let count @ 1.. = input.read(&mut buffer)? {
        hash.update(&buffer[..count]);
        output.write_all(&buffer[..count])?;
    }
    Ok(hash.finish())
}

/// Turns a verified snapshot into the database of a new cluster, and returns its revision.
///
/// Keys and leases stay; members, alarms and the position in the old log go. The revision jumps
/// ahead of any that a client can have seen, with all before it marked as compacted. So every
/// watch lists afresh, and none takes the restored state for an old one. `etcdutl` can do the same
/// only from 3.5.10 on, and is in no image that a restore could rely on.
pub fn detach(file: &File, unix_seconds: u64) -> anyhow::Result<u64> {
    /// More than etcd can write, so a second restore of one snapshot also lands ahead of the first.
    const REVISIONS_PER_SECOND: u64 = 100_000;

    file.set_len(
        file.metadata()?
            .len()
            .saturating_sub(SHA256_OUTPUT_LEN as u64),
    )?;
    let reached = Records::read(file)?.revision;
    let revision = reached
        .saturating_add(LEAST_JUMP)
        .max(unix_seconds.saturating_mul(REVISIONS_PER_SECOND));

    let database = Database::open(file)?;
    let mut buckets = database.buckets(&mut Visited::default())?;
    let value = [&revision.to_be_bytes()[..], b"_", &[0; 8]].concat();
    buckets.retain(|bucket| [&b"key"[..], b"lease"].contains(&&bucket.key[..]));
    buckets.push(Entry::bucket(
        b"meta",
        &COMPACTED.map(|key| Entry::plain(key, &value)),
    ));
    database.replace_buckets(file, &buckets)?;
    Ok(revision)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_snapshot_passes_however_it_is_split() {
        let data = vec![7; 1000];
        let whole = [
            &data[..],
            aws_lc_rs::digest::digest(&SHA256, &data).as_ref(),
        ]
        .concat();
        let verify = |bytes: &[u8], size| {
            let mut output = Verified::new(io::sink());
            bytes
                .chunks(size)
                .for_each(|chunk| output.write_all(chunk).unwrap());
            output.finish().is_ok()
        };
        assert!(
            [1, 31, 33, 2000]
                .into_iter()
                .all(|size| verify(&whole, size))
        );
        assert!(!verify(&whole[1..], 64) && !verify(&whole[..1031], 64) && !verify(&[], 1));
    }
}
