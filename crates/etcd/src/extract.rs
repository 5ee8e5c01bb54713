//! A snapshot of its own for the keys under one prefix, as of one tenant of a shared etcd.

use std::fs::File;
use std::io::{self, BufReader};

use crate::records::Records;
use crate::replay::Replay;
use crate::snapshot::Verified;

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
    /// with `to`. No other key is in it, not even in a free page.
    ///
    /// `inspect` gets the rest of each such key, and its value. Its error ends the work.
    pub fn extract(
        &self,
        (from, to): (&[u8], &[u8]),
        output: &File,
        mut inspect: impl FnMut(&[u8], &[u8]) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        Replay::new(&self.file, None)?.write(&mut (), output, |key, value| {
            let Some(rest) = key.strip_prefix(from) else {
                return Ok(false);
            };
            inspect(rest, value)?;
            *key = [to, rest].concat();
            Ok(true)
        })
    }
}
