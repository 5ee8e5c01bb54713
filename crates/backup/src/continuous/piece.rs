//! What a piece holds: entries, each after its length, compressed and then sealed as a backup is.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write};
use std::path::Path;

use anyhow::{Context, ensure};
use flate2::Compression;
use flate2::read::MultiGzDecoder;
use flate2::write::GzEncoder;
use hostplane_etcd::Change;
use hostplane_etcd::replay::{History, Visitor};
use jiff::Timestamp;
use prost::{Message, Oneof};

use super::Piece;
use crate::sealed::{Opened, Sealer};
use crate::taking::scratch;
use crate::{Contents, Key, Series};

/// The cluster's objects may have 64 MiB.
const LONGEST_ENTRY: u32 = 65 << 20;

/// Every write that etcd had acknowledged by that second has this revision or an earlier one, and none
/// from the next second does.
#[derive(Clone, Copy, PartialEq, Eq, Message)]
pub struct Mark {
    #[prost(int64, tag = "1")]
    pub unix_second: i64,
    #[prost(uint64, tag = "2")]
    pub revision: u64,
}

impl Mark {
    pub fn time(&self) -> Timestamp {
        Timestamp::from_second(self.unix_second).unwrap_or_default()
    }
}

#[derive(Message)]
struct Envelope {
    /// One that a later release has added reads as `None`.
    #[prost(oneof = "Entry", tags = "1, 2, 3, 4")]
    entry: Option<Entry>,
}

#[derive(Oneof)]
pub(super) enum Entry {
    /// The first of each piece: the name of its folder, which tells whose it is.
    #[prost(string, tag = "1")]
    Start(String),
    #[prost(message, tag = "2")]
    Change(Change),
    #[prost(message, tag = "3")]
    Mark(Mark),
    /// [`Contents`] in JSON, whenever they have changed.
    #[prost(bytes, tag = "4")]
    Objects(Vec<u8>),
}

/// A piece that is being written, in a file without a name.
pub struct Recording {
    file: File,
    output: GzEncoder<Sealer<BufWriter<File>>>,
    piece: Piece,
    has_mark: bool,
}

impl Recording {
    /// It goes on from the revision `after`, and from the last mark before it.
    pub fn new(
        folder: &Path,
        key: &Key,
        series: &Series,
        after: u64,
        marked: Timestamp,
    ) -> anyhow::Result<Self> {
        let file = scratch(folder)?;
        let sealer = Sealer::new(BufWriter::new(file.try_clone()?), key)?;
        let mut recording = Self {
            file,
            output: GzEncoder::new(sealer, Compression::fast()),
            piece: Piece {
                from: marked,
                to: marked,
                after,
                last: after,
            },
            has_mark: false,
        };
        recording
            .add(Entry::Start(series.changes()))
            .map(|()| recording)
    }

    pub fn piece(&self) -> Piece {
        self.piece
    }

    pub fn is_empty(&self) -> bool {
        !self.has_mark && self.piece.after == self.piece.last
    }

    pub fn bytes(&self) -> io::Result<u64> {
        Ok(self.file.metadata()?.len())
    }

    pub fn add_change(&mut self, change: Change) -> anyhow::Result<()> {
        self.piece.last = change.revision();
        self.add(Entry::Change(change))
    }

    /// Call this only once its revision is in this piece or an earlier one.
    pub fn add_mark(&mut self, mark: Mark) -> anyhow::Result<()> {
        if !std::mem::replace(&mut self.has_mark, true) {
            self.piece.from = mark.time();
        }
        self.piece.to = mark.time();
        self.add(Entry::Mark(mark))
    }

    pub fn add_objects(&mut self, contents: &Contents) -> anyhow::Result<()> {
        self.add(Entry::Objects(serde_json::to_vec(contents)?))
    }

    pub fn finish(mut self) -> anyhow::Result<(Piece, File)> {
        self.output.finish()?.finish()?;
        self.file.rewind()?;
        Ok((self.piece, self.file))
    }

    fn add(&mut self, entry: Entry) -> anyhow::Result<()> {
        let bytes = Envelope { entry: Some(entry) }.encode_to_vec();
        let size = u32::try_from(bytes.len())
            .ok()
            .filter(|size| *size <= LONGEST_ENTRY);
        self.output
            .write_all(&size.context("an entry is too large")?.to_be_bytes())?;
        self.output
            .write_all(&bytes)
            .context("cannot write the changes")
    }
}

/// Pieces in a row, as one. gzip allows that without compressing them again.
pub struct Joined {
    file: File,
    sealer: Sealer<BufWriter<File>>,
}

impl Joined {
    pub fn new(folder: &Path, key: &Key) -> anyhow::Result<Self> {
        let file = scratch(folder)?;
        Ok(Self {
            sealer: Sealer::new(BufWriter::new(file.try_clone()?), key)?,
            file,
        })
    }

    pub fn add(&mut self, piece: File, key: &Key) -> anyhow::Result<()> {
        Ok(io::copy(&mut Opened::new(piece, key)?, &mut self.sealer).map(drop)?)
    }

    pub fn finish(mut self) -> anyhow::Result<File> {
        self.sealer.finish()?;
        self.file.rewind()?;
        Ok(self.file)
    }
}

/// The entries of a piece, or of several that were joined.
pub(super) struct Entries(pub Opened);

impl Entries {
    pub fn each(
        &mut self,
        mut visitor: impl FnMut(Entry) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let mut input = BufReader::new(MultiGzDecoder::new(self.0.reader()));
        while !input.fill_buf()?.is_empty() {
            let mut size = [0; 4];
            input.read_exact(&mut size)?;
            let size = u32::from_be_bytes(size);
            ensure!(size <= LONGEST_ENTRY, "an entry is too large");
            let mut bytes = vec![0; size as usize];
            input.read_exact(&mut bytes)?;
            Envelope::decode(&bytes[..])?
                .entry
                .map_or(Ok(()), &mut visitor)?;
        }
        Ok(())
    }

    /// Fails unless the file is whole, and is what its folder and its name say.
    pub fn verify(file: File, key: &Key, folder: &str, piece: &Piece) -> anyhow::Result<()> {
        let (mut reached, mut is_named) = (piece.after, true);
        Self(Opened::new(file, key)?).each(|entry| {
            match entry {
                Entry::Start(own) => is_named &= own == folder,
                Entry::Change(change) => {
                    is_named &= change.revision() <= reached + 1;
                    reached = change.revision();
                }
                Entry::Mark(mark) => is_named &= (piece.from..=piece.to).contains(&mark.time()),
                Entry::Objects(_) => {}
            }
            Ok(())
        })?;
        ensure!(
            is_named && reached == piece.last,
            "it is not what its name says"
        );
        Ok(())
    }
}

impl History for Entries {
    /// Pieces overlap if two pods have recorded at once.
    fn visit(&mut self, visitor: &mut Visitor) -> anyhow::Result<()> {
        let (mut known, mut reached) = (0, 0);
        self.each(|entry| match entry {
            Entry::Start(_) => {
                known = reached;
                Ok(())
            }
            Entry::Change(change) if change.revision() > known => {
                reached = change.revision();
                visitor(change)
            }
            _ => Ok(()),
        })
    }
}
