//! A member's write-ahead log: how far it goes, and whether it is whole.
//!
//! Each file is a series of frames: a length of eight bytes, a record, and padding to a multiple of
//! eight. A record's CRC-32C covers its data and that of all records before it.

use std::fs::{self, File};
use std::io::{BufReader, Read};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use prost::Message;
use serde::Serialize;

const METADATA: i64 = 1;
const ENTRY: i64 = 2;
const STATE: i64 = 3;
const CRC: i64 = 4;
const SNAPSHOT: i64 = 5;
/// The kind of an entry that changes the members.
const CONF_CHANGE: i32 = 1;
const FRAME: u64 = 8;
const SECTOR: u64 = 512;

#[derive(Message)]
struct Record {
    #[prost(int64, tag = "1")]
    kind: i64,
    #[prost(uint32, tag = "2")]
    crc: u32,
    #[prost(bytes, tag = "3")]
    data: Vec<u8>,
}

#[derive(Message)]
struct Metadata {
    #[prost(uint64, tag = "1")]
    member: u64,
}

/// Only the place of an entry, since reading its data would copy the whole log.
#[derive(Message)]
struct Entry {
    #[prost(uint64, tag = "2")]
    term: u64,
    #[prost(uint64, tag = "3")]
    index: u64,
}

#[derive(Message)]
struct NewEntry {
    #[prost(int32, tag = "1")]
    kind: i32,
    #[prost(uint64, tag = "2")]
    term: u64,
    #[prost(uint64, tag = "3")]
    index: u64,
    #[prost(message, tag = "4")]
    data: Option<AddVoter>,
}

/// A `ConfChange` of the default type.
#[derive(Message)]
struct AddVoter {
    #[prost(uint64, tag = "3")]
    member: u64,
    /// A [`Joining`], in JSON.
    #[prost(string, tag = "4")]
    context: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Joining {
    id: u64,
    #[serde(rename = "peerURLs")]
    peer_urls: [&'static str; 1],
    is_promote: bool,
}

#[derive(Message)]
struct Snapshot {
    #[prost(uint64, tag = "1")]
    index: u64,
    #[prost(uint64, tag = "2")]
    term: u64,
}

#[derive(Message)]
struct HardState {
    #[prost(uint64, tag = "1")]
    term: u64,
    #[prost(uint64, tag = "2")]
    vote: u64,
    #[prost(uint64, tag = "3")]
    commit: u64,
}

#[derive(Default)]
pub struct Log {
    /// Of its last entry. By the two, in this order, Raft tells which of two logs is the more advanced.
    pub term: u64,
    pub index: u64,
    pub last_file: PathBuf,
    /// Where the next frame goes in that file.
    end: u64,
    member: u64,
    state: HardState,
    crc: u32,
}

impl Log {
    /// A last record that a crash has torn is no damage: nobody was told that it was written.
    pub fn read(folder: &Path) -> anyhow::Result<Self> {
        let mut files = fs::read_dir(folder)?
            .map(|entry| Ok(entry?.path()))
            .collect::<std::io::Result<Vec<_>>>()?;
        files.retain(|path| path.extension().is_some_and(|suffix| suffix == "wal"));
        files.sort();
        let mut log = Self {
            last_file: files.last().context("there is no log")?.clone(),
            ..Self::default()
        };
        for path in &files {
            let is_torn = log.read_file(path)?;
            ensure!(
                !is_torn || *path == log.last_file,
                "{} is cut off",
                path.display()
            );
        }
        Ok(log)
    }

    /// Prepares a copy of a log, which no etcd has open, for `--force-new-cluster`.
    ///
    /// A member learns only later that an entry is committed, and is slow to write that down. So the end
    /// of its log holds acknowledged writes, which that flag would drop. And etcd panics if the member
    /// that remains is a learner. So this adds and promotes it, of which etcd skips what does not apply.
    pub fn commit_all_as_voter(mut self) -> anyhow::Result<()> {
        let (member, term) = (self.member, self.state.term.max(self.term));
        let file = File::options().write(true).open(&self.last_file)?;
        file.set_len(self.end)?;
        for is_promote in [false, true] {
            self.index += 1;
            let context = serde_json::to_string(&Joining {
                id: member,
                peer_urls: ["https://localhost:0"],
                is_promote,
            })?;
            let entry = NewEntry {
                kind: CONF_CHANGE,
                term,
                index: self.index,
                data: Some(AddVoter { member, context }),
            };
            self.append(&file, ENTRY, entry.encode_to_vec())?;
        }
        let state = HardState {
            term,
            commit: self.index,
            ..self.state
        };
        self.append(&file, STATE, state.encode_to_vec())
    }

    fn append(&mut self, file: &File, kind: i64, data: Vec<u8>) -> anyhow::Result<()> {
        let crc = crc32c::crc32c_append(self.crc, &data);
        let mut record = Record { kind, crc, data }.encode_to_vec();
        let length = record.len() as u64;
        let padding = length.next_multiple_of(FRAME) - length;
        let marks = if padding == 0 {
            0
        } else {
            (0x80 | padding) << 56
        };
        record.resize(record.len().next_multiple_of(FRAME as usize), 0);
        let frame = [&(length | marks).to_le_bytes()[..], &record].concat();
        file.write_all_at(&frame, self.end)?;
        (self.crc, self.end) = (crc, self.end + frame.len() as u64);
        Ok(())
    }

    /// Returns whether it ends with a torn record.
    fn read_file(&mut self, path: &Path) -> anyhow::Result<bool> {
        let file = File::open(path)?;
        let (size, mut input) = (file.metadata()?.len(), BufReader::new(file));
        self.end = 0;
        while self.end + FRAME <= size {
            let mut frame = [0; FRAME as usize];
            input.read_exact(&mut frame)?;
            let length = u64::from_le_bytes(frame) & (u64::MAX >> 8);
            let (start, padded) = (self.end + FRAME, length.next_multiple_of(FRAME));
            if length == 0 {
                break;
            }
            let damaged = format!("{} is damaged at byte {start}", path.display());
            ensure!(padded <= size - start, damaged);
            let mut bytes = vec![0; padded.try_into()?];
            input.read_exact(&mut bytes)?;
            if self.add(&bytes[..length.try_into()?]).is_none() {
                ensure!(has_unwritten_sector(&bytes, start), damaged);
                return Ok(true);
            }
            self.end = start + padded;
        }
        Ok(false)
    }

    fn add(&mut self, bytes: &[u8]) -> Option<()> {
        let Record { kind, crc, data } = Record::decode(bytes).ok()?;
        // The oldest file that is left begins with the sum of those before it.
        let is_first = kind == CRC && self.crc == 0;
        (kind != 0 && (is_first || crc == crc32c::crc32c_append(self.crc, &data))).then_some(())?;
        match kind {
            // It replaces any entries from its index on.
            ENTRY => {
                Entry {
                    term: self.term,
                    index: self.index,
                } = Entry::decode(&data[..]).ok()?
            }
            METADATA => self.member = Metadata::decode(&data[..]).ok()?.member,
            STATE => self.state = HardState::decode(&data[..]).ok()?,
            SNAPSHOT => {
                let Snapshot { index, term } = Snapshot::decode(&data[..]).ok()?;
                if index > self.index {
                    (self.term, self.index) = (term, index);
                }
            }
            _ => {}
        }
        self.crc = crc;
        Some(())
    }
}

/// The files are made ahead, full of zeros.
fn has_unwritten_sector(bytes: &[u8], offset: u64) -> bool {
    let (first, rest) = bytes.split_at(bytes.len().min((SECTOR - offset % SECTOR) as usize));
    [first]
        .into_iter()
        .chain(rest.chunks(SECTOR as usize))
        .any(|sector| sector.iter().all(|byte| *byte == 0))
}
