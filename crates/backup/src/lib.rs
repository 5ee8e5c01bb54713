//! A backup: one encrypted file with a snapshot of etcd and all else that a cluster needs to come back.

mod contents;
mod key;
mod sealed;
mod store;

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek, Write};
use std::path::Path;

use anyhow::{Context, ensure};
use hostplane_etcd::snapshot::Verified;

pub use crate::contents::{Contents, named_by};
pub use crate::key::{Key, key_secret};
use crate::sealed::{Opener, Sealer};
pub use crate::store::{Location, Series, Store};

const MAX_CONTENTS_MIB: u32 = 64;

/// A backup that is being made, in a file without a name. The snapshot is written to it.
pub struct Draft {
    file: File,
    sealer: Sealer<BufWriter<File>>,
}

impl Draft {
    pub fn new(folder: &Path, key: &Key, contents: &Contents) -> anyhow::Result<Self> {
        let file = tempfile::tempfile_in(folder)
            .with_context(|| format!("cannot make a file in {}", folder.display()))?;
        let mut sealer = Sealer::new(BufWriter::new(file.try_clone()?), key)?;
        let json = serde_json::to_vec(contents)?;
        let size = u32::try_from(json.len()).ok().filter(|size| *size <= MAX_CONTENTS_MIB << 20);
        sealer.write_all(
            &size
                .with_context(|| format!("the cluster's objects exceed {MAX_CONTENTS_MIB} MiB"))?
                .to_be_bytes(),
        )?;
        sealer.write_all(&json)?;
        Ok(Self { file, sealer })
    }

    pub fn snapshot(&mut self) -> impl Write {
        &mut self.sealer
    }

    /// The whole file, which has been read back as a restore would read it.
    pub fn finish(self, key: &Key) -> anyhow::Result<File> {
        self.sealer.finish().context("cannot write the backup")?;
        Backup::verify(self.file, key)?.into_file()
    }
}

/// A backup that was whole when it was read.
pub struct Backup<'a> {
    pub contents: Contents,
    file: File,
    key: &'a Key,
}

impl<'a> Backup<'a> {
    /// Reads all of it.
    pub fn verify(file: File, key: &'a Key) -> anyhow::Result<Self> {
        let (contents, mut snapshot) = open(&file, key)?;
        let mut verified = Verified::new(io::sink());
        io::copy(&mut snapshot, &mut verified)?;
        verified.finish()?;
        drop(snapshot);
        Ok(Self { contents, file, key })
    }

    pub fn snapshot(&self) -> anyhow::Result<impl Read> {
        Ok(open(&self.file, self.key)?.1)
    }

    fn into_file(mut self) -> anyhow::Result<File> {
        self.file.rewind()?;
        Ok(self.file)
    }
}

fn open<'a>(mut file: &'a File, key: &Key) -> anyhow::Result<(Contents, Opener<BufReader<&'a File>>)> {
    file.rewind()?;
    let (mut opener, mut size) = (Opener::new(BufReader::new(file), key)?, [0; 4]);
    opener.read_exact(&mut size)?;
    let size = u32::from_be_bytes(size);
    ensure!(size <= MAX_CONTENTS_MIB << 20, "its objects exceed {MAX_CONTENTS_MIB} MiB");
    let mut json = vec![0; size as usize];
    opener.read_exact(&mut json)?;
    // serde's error could quote a Secret.
    Ok((serde_json::from_slice(&json).ok().context("its list of objects is unreadable")?, opener))
}
