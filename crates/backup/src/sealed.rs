//! The encryption of a backup. `docs/reference/backup-format.md` describes the format.
//!
//! It is the STREAM construction: each chunk's nonce holds its number and whether it is the last,
//! so a file that is cut off, reordered or extended does not open.

use std::cell::RefCell;
use std::fs::File;
use std::io::{self, Read, Write};

use anyhow::{Context, anyhow, ensure};
use aws_lc_rs::aead::{AES_256_GCM, Aad, LessSafeKey, Nonce, UnboundKey};
use aws_lc_rs::hmac;
use hostplane_etcd::ReadAt;

use crate::Key;

const FORMAT: &str = "hostplane-backup ";
const VERSION: &str = "1\n";
const KEY_ID: usize = 8;
const SALT: usize = 32;
const CHUNK: usize = 64 << 10;
const TAG: usize = 16;
const HEADER: usize = FORMAT.len() + VERSION.len() + KEY_ID + SALT;

/// Each file has a key of its own, which depends on its whole header.
fn cipher(key: &Key, header: &[u8]) -> anyhow::Result<LessSafeKey> {
    let key = UnboundKey::new(&AES_256_GCM, derive(key, header).as_ref());
    key.map(LessSafeKey::new)
        .map_err(|_| anyhow!("cannot set up AES"))
}

fn nonce(chunk: u64, is_last: bool) -> Nonce {
    let mut nonce = [0; 12];
    nonce[3..11].copy_from_slice(&chunk.to_be_bytes());
    nonce[11] = is_last.into();
    Nonce::assume_unique_for_key(nonce)
}

fn derive(key: &Key, purpose: &[u8]) -> hmac::Tag {
    hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key.0), purpose)
}

/// Tells a wrong key from a damaged file.
pub(crate) fn key_id(key: &Key) -> Vec<u8> {
    derive(key, b"key id").as_ref()[..KEY_ID].into()
}

pub struct Sealer<W> {
    output: W,
    cipher: LessSafeKey,
    chunks: u64,
    pending: Vec<u8>,
}

impl<W: Write> Sealer<W> {
    pub fn new(mut output: W, key: &Key) -> anyhow::Result<Self> {
        let header = [
            FORMAT.as_bytes(),
            VERSION.as_bytes(),
            &key_id(key),
            &Key::generate()?.0,
        ]
        .concat();
        output.write_all(&header)?;
        Ok(Self {
            output,
            cipher: cipher(key, &header)?,
            chunks: 0,
            pending: Vec::new(),
        })
    }

    /// The last chunk is the only short one, and may be empty.
    pub fn finish(mut self) -> io::Result<()> {
        self.seal(true)?;
        self.output.flush()
    }

    fn seal(&mut self, is_last: bool) -> io::Result<()> {
        let nonce = nonce(self.chunks, is_last);
        self.chunks += 1;
        self.cipher
            .seal_in_place_append_tag(nonce, Aad::empty(), &mut self.pending)
            .map_err(io::Error::other)?;
        self.output.write_all(self.pending.drain(..).as_slice())
    }
}

impl<W: Write> Write for Sealer<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let taken = bytes.len().min(CHUNK - self.pending.len());
        self.pending.extend_from_slice(&bytes[..taken]);
        if self.pending.len() == CHUNK {
            self.seal(false)?;
        }
        Ok(taken)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.output.flush()
    }
}

/// Refuses a file that is no backup, or one of another format.
fn header(file: &File) -> anyhow::Result<Vec<u8>> {
    let mut header = vec![0; file.size()?.min(HEADER as u64) as usize];
    file.fill(&mut header, 0)?;
    let versioned = header
        .strip_prefix(FORMAT.as_bytes())
        .context("it is not a backup of Hostplane's")?;
    let version: String = versioned
        .iter()
        .take_while(|byte| byte.is_ascii_digit())
        .map(|byte| char::from(*byte))
        .collect();
    ensure!(
        version.is_empty() || version == VERSION.trim(),
        "it has format version {version}, which takes a newer Hostplane"
    );
    let is_whole = versioned.starts_with(VERSION.as_bytes()) && header.len() == HEADER;
    is_whole
        .then_some(header)
        .context("it is cut off or damaged in its header")
}

/// The [`Key::id`] of the key that opens a backup.
pub fn needed_key(file: &File) -> anyhow::Result<String> {
    Ok(crate::key::hex(
        &header(file)?[HEADER - SALT - KEY_ID..][..KEY_ID],
    ))
}

/// The plain text of a sealed file, which never touches a disk. Each chunk is checked as it is read.
pub struct Opened {
    file: File,
    cipher: LessSafeKey,
    last_chunk: u64,
    size: u64,
    /// What comes before this is left out.
    start: u64,
    position: u64,
    chunk: RefCell<Option<(u64, Vec<u8>)>>,
}

impl Opened {
    pub fn new(file: File, key: &Key) -> anyhow::Result<Self> {
        ensure!(
            needed_key(&file)? == key.id(),
            "it was made with another key"
        );
        let (cipher, body) = (cipher(key, &header(&file)?)?, file.size()? - HEADER as u64);
        let last_chunk = body / (CHUNK + TAG) as u64;
        let size = body.saturating_sub((last_chunk + 1) * TAG as u64);
        let opened = Self {
            file,
            cipher,
            last_chunk,
            size,
            start: 0,
            position: 0,
            chunk: None.into(),
        };
        // Only the last chunk proves the size.
        opened.open(last_chunk)?;
        Ok(opened)
    }

    /// Leaves out what has been read.
    pub(crate) fn rest(self) -> Self {
        Self {
            start: self.start + self.position,
            position: 0,
            ..self
        }
    }

    /// From the beginning.
    pub fn reader(&mut self) -> &mut Self {
        self.position = 0;
        self
    }

    fn open(&self, number: u64) -> io::Result<Vec<u8>> {
        let offset = HEADER as u64 + number * (CHUNK + TAG) as u64;
        let mut chunk = vec![
            0;
            self.file
                .size()?
                .saturating_sub(offset)
                .min((CHUNK + TAG) as u64) as usize
        ];
        self.file.fill(&mut chunk, offset)?;
        let opened = self.cipher.open_in_place(
            nonce(number, number == self.last_chunk),
            Aad::empty(),
            &mut chunk,
        );
        let damaged = |_| {
            io::Error::other(format!(
                "it is cut off or damaged after {} bytes",
                number * CHUNK as u64
            ))
        };
        let size = opened.map_err(damaged)?.len();
        chunk.truncate(size);
        Ok(chunk)
    }
}

impl ReadAt for Opened {
    fn size(&self) -> io::Result<u64> {
        Ok(self.size - self.start)
    }

    fn fill(&self, mut buffer: &mut [u8], offset: u64) -> io::Result<()> {
        let (mut offset, mut cached) = (self.start + offset, self.chunk.borrow_mut());
        if offset + buffer.len() as u64 > self.size {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        while !buffer.is_empty() {
            let number = offset / CHUNK as u64;
            let chunk = match cached.take() {
                Some((known, chunk)) if known == number => chunk,
                _ => self.open(number)?,
            };
            offset +=
                buffer.write(chunk.get(offset as usize % CHUNK..).unwrap_or_default())? as u64;
            *cached = Some((number, chunk));
        }
        Ok(())
    }
}

impl Read for Opened {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = (self.size()? - self.position).min(buffer.len() as u64);
        self.fill(&mut buffer[..count as usize], self.position)?;
        self.position += count;
        Ok(count as usize)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const KEY: Key = Key([7; 32]);

    fn seal(plain: &[u8]) -> Vec<u8> {
        let mut sealed = Vec::new();
        let mut sealer = Sealer::new(&mut sealed, &KEY).unwrap();
        sealer.write_all(plain).unwrap();
        sealer.finish().unwrap();
        sealed
    }

    fn open(sealed: &[u8], key: &Key) -> Result<Vec<u8>, String> {
        let mut plain = Vec::new();
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(sealed).unwrap();
        let read = || anyhow::Ok(Opened::new(file, key)?.read_to_end(&mut plain)?);
        read().map_err(|error| error.to_string())?;
        Ok(plain)
    }

    #[test]
    fn each_fault_is_told_apart() {
        let sealed = seal(&[1; 2 * CHUNK]);
        assert_eq!(open(&sealed, &KEY).unwrap().len(), 2 * CHUNK);
        let fault = |sealed: &[u8], key| open(sealed, key).unwrap_err();
        assert_eq!(
            fault(&sealed, &Key([8; 32])),
            "it was made with another key"
        );
        assert_eq!(
            fault(&sealed[..sealed.len() - TAG], &KEY),
            "it is cut off or damaged after 131072 bytes"
        );
        assert_eq!(
            fault(b"hostplane-backup 12\n", &KEY),
            "it has format version 12, which takes a newer Hostplane"
        );
        assert_eq!(fault(b"", &KEY), "it is not a backup of Hostplane's");
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(64))]

        #[test]
        fn what_is_sealed_opens_and_no_change_does(size in 0..3 * CHUNK, place: prop::sample::Index) {
            let plain: Vec<_> = (0..size).map(|index| index as u8).collect();
            let mut sealed = seal(&plain);
            prop_assert_eq!(open(&sealed, &KEY), Ok(plain));
            let place = place.index(sealed.len());
            prop_assert!(open(&sealed[..place], &KEY).is_err());
            prop_assert!(open(&[&sealed[..], &[0]].concat(), &KEY).is_err());
            sealed[place] ^= 1;
            prop_assert!(open(&sealed, &KEY).is_err());
        }
    }
}
