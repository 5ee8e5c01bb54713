//! What a backup's file holds: the cluster's objects, and then the snapshot.

use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, Write};
use std::path::Path;

use anyhow::{Context, ensure};
use hostplane_control_plane::recipes::encryption::AES_CBC;
use hostplane_etcd::records::Records;
use hostplane_etcd::replay::{History, Replay};
use hostplane_etcd::snapshot::Verified;

use crate::sealed::{Opened, Sealer};
use crate::taking::scratch;
use crate::{Contents, Identity, Key};

const MAX_CONTENTS_MIB: u32 = 64;

/// A backup that is being made. The snapshot is written to it.
pub struct Draft {
    file: File,
    sealer: Sealer<BufWriter<File>>,
}

impl Draft {
    pub fn new(file: File, key: &Key, contents: &Contents) -> anyhow::Result<Self> {
        let mut sealer = Sealer::new(BufWriter::new(file.try_clone()?), key)?;
        let json = serde_json::to_vec(contents)?;
        let size = u32::try_from(json.len())
            .ok()
            .filter(|size| *size <= MAX_CONTENTS_MIB << 20);
        let size =
            size.with_context(|| format!("the cluster's objects exceed {MAX_CONTENTS_MIB} MiB"))?;
        sealer.write_all(&size.to_be_bytes())?;
        sealer.write_all(&json)?;
        Ok(Self { file, sealer })
    }

    pub fn snapshot(&mut self) -> &mut (impl Write + Send) {
        &mut self.sealer
    }

    /// The whole file, which has been read back as a restore would read it, and the snapshot's revision.
    pub fn finish(mut self, key: &Key) -> anyhow::Result<(File, u64)> {
        self.sealer.finish().context("cannot write the backup")?;
        let revision = Backup::verify(self.file.try_clone()?, key)?.revision;
        self.file.rewind()?;
        Ok((self.file, revision))
    }
}

/// A backup that was whole when it was read, with every record of its snapshot sound.
pub struct Backup {
    pub contents: Contents,
    pub snapshot: Opened,
    pub revision: u64,
}

impl Backup {
    /// The same, with only the keys of etcd's that `keep` takes. A Secret under a key that the
    /// backup's objects lack is an error.
    pub fn filtered(self, work: &Path, keep: impl Fn(&[u8]) -> bool) -> anyhow::Result<Self> {
        Self::replay(
            self.contents,
            &self.snapshot,
            &mut (),
            self.revision,
            work,
            keep,
        )
    }

    pub(crate) fn replay(
        contents: Contents,
        base: &Opened,
        history: &mut dyn History,
        revision: u64,
        work: &Path,
        keep: impl Fn(&[u8]) -> bool,
    ) -> anyhow::Result<Self> {
        let (mut database, identity) = (scratch(work)?, Identity::of(&contents));
        let keys = identity.encryption().keys;
        Replay::new(base, Some(revision))?.write(history, &database, |key, value| {
            let opens = !value.starts_with(AES_CBC.as_bytes())
                || keys.iter().any(|known| known.opens(value));
            ensure!(
                opens,
                "it lacks the key that encrypts {}",
                String::from_utf8_lossy(key)
            );
            Ok(keep(key))
        })?;
        let (file, key) = (scratch(work)?, Key::generate()?);
        let mut sealer = Sealer::new(BufWriter::new(file.try_clone()?), &key)?;
        database.rewind()?;
        io::copy(&mut database, &mut sealer)?;
        sealer.finish()?;
        Ok(Self {
            contents,
            snapshot: Opened::new(file, &key)?,
            revision,
        })
    }

    pub fn verify(file: File, key: &Key) -> anyhow::Result<Self> {
        let (mut opened, mut size) = (Opened::new(file, key)?, [0; 4]);
        opened.read_exact(&mut size)?;
        let size = u32::from_be_bytes(size);
        ensure!(
            size <= MAX_CONTENTS_MIB << 20,
            "its objects exceed {MAX_CONTENTS_MIB} MiB"
        );
        let mut json = vec![0; size as usize];
        opened.read_exact(&mut json)?;
        // serde's error could quote a Secret.
        let contents = serde_json::from_slice(&json)
            .ok()
            .context("its list of objects is unreadable")?;
        let mut snapshot = opened.rest();
        check_sum(&mut snapshot)?;
        let revision = Records::read(&snapshot)
            .context("etcd could not load its snapshot")?
            .revision;
        Ok(Self {
            contents,
            snapshot,
            revision,
        })
    }
}

pub(crate) fn check_sum(snapshot: &mut Opened) -> anyhow::Result<()> {
    let mut verified = Verified::new(io::sink());
    io::copy(snapshot.reader(), &mut verified)?;
    verified.finish()
}
