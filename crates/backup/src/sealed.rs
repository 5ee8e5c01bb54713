//! The encryption of a backup. `docs/backups.md` describes the format.
//!
//! It is the STREAM construction: each chunk's nonce holds its number and whether it is the last,
//! so a file that is cut off, reordered or extended does not open.

use std::io::{self, Read, Write};

use anyhow::{Context, anyhow, ensure};
use aws_lc_rs::aead::{AES_256_GCM, Aad, LessSafeKey, Nonce, UnboundKey};
use aws_lc_rs::hmac;

use crate::Key;

const FORMAT: &str = "hostplane-backup ";
const VERSION: &str = "1\n";
const KEY_ID: usize = 8;
const SALT: usize = 32;
const CHUNK: usize = 64 << 10;
const TAG: usize = 16;

struct Cipher {
    key: LessSafeKey,
    chunks: u64,
}

impl Cipher {
    /// Each file has a key of its own, which depends on its whole header.
    fn new(key: &Key, header: &[u8]) -> anyhow::Result<Self> {
        let key = UnboundKey::new(&AES_256_GCM, derive(key, header).as_ref())
            .map_err(|_| anyhow!("cannot set up AES"))?;
        Ok(Self { key: LessSafeKey::new(key), chunks: 0 })
    }

    fn next_nonce(&mut self, is_last: bool) -> Nonce {
        let mut nonce = [0; 12];
        nonce[3..11].copy_from_slice(&self.chunks.to_be_bytes());
        nonce[11] = is_last.into();
        self.chunks += 1;
        Nonce::assume_unique_for_key(nonce)
    }
}

fn derive(key: &Key, purpose: &[u8]) -> hmac::Tag {
    hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key.0), purpose)
}

/// Tells a wrong key from a damaged file.
fn key_id(key: &Key) -> Vec<u8> {
    derive(key, b"key id").as_ref()[..KEY_ID].into()
}

pub struct Sealer<W> {
    output: W,
    cipher: Cipher,
    pending: Vec<u8>,
}

impl<W: Write> Sealer<W> {
    pub fn new(mut output: W, key: &Key) -> anyhow::Result<Self> {
        let header = [FORMAT.as_bytes(), VERSION.as_bytes(), &key_id(key), &Key::generate()?.0].concat();
        output.write_all(&header)?;
        Ok(Self { output, cipher: Cipher::new(key, &header)?, pending: Vec::new() })
    }

    /// The last chunk is the only short one, and may be empty.
    pub fn finish(mut self) -> io::Result<()> {
        self.seal(true)?;
        self.output.flush()
    }

    fn seal(&mut self, is_last: bool) -> io::Result<()> {
        let nonce = self.cipher.next_nonce(is_last);
        self.cipher
            .key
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

pub struct Opener<R> {
    input: R,
    cipher: Cipher,
    chunk: io::Cursor<Vec<u8>>,
    has_ended: bool,
}

impl<R: Read> Opener<R> {
    pub fn new(mut input: R, key: &Key) -> anyhow::Result<Self> {
        let mut header = Vec::new();
        input
            .by_ref()
            .take((FORMAT.len() + VERSION.len() + KEY_ID + SALT) as u64)
            .read_to_end(&mut header)?;
        let versioned =
            header.strip_prefix(FORMAT.as_bytes()).context("it is not a backup of Hostplane's")?;
        let version: String =
            versioned.iter().take_while(|byte| byte.is_ascii_digit()).map(|byte| char::from(*byte)).collect();
        ensure!(
            version.is_empty() || version == VERSION.trim(),
            "it has format version {version}, which takes a newer Hostplane"
        );
        let rest = versioned.strip_prefix(VERSION.as_bytes()).filter(|rest| rest.len() == KEY_ID + SALT);
        ensure!(
            rest.context("it is cut off or damaged in its header")?.starts_with(&key_id(key)),
            "it was made with another key"
        );
        Ok(Self { input, cipher: Cipher::new(key, &header)?, chunk: Default::default(), has_ended: false })
    }

    fn open_next(&mut self) -> io::Result<()> {
        let mut chunk = Vec::with_capacity(CHUNK + TAG);
        let is_last = self.input.by_ref().take((CHUNK + TAG) as u64).read_to_end(&mut chunk)? < CHUNK + TAG;
        let (start, nonce) = (self.cipher.chunks * CHUNK as u64, self.cipher.next_nonce(is_last));
        let opened = self.cipher.key.open_in_place(nonce, Aad::empty(), &mut chunk);
        let size = opened
            .map_err(|_| io::Error::other(format!("it is cut off or damaged after {start} bytes")))?
            .len();
        chunk.truncate(size);
        (self.chunk, self.has_ended) = (io::Cursor::new(chunk), is_last);
        Ok(())
    }
}

impl<R: Read> Read for Opener<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.chunk.position() == self.chunk.get_ref().len() as u64 && !self.has_ended {
            self.open_next()?;
        }
        self.chunk.read(buffer)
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
        let mut read = || anyhow::Ok(Opener::new(sealed, key)?.read_to_end(&mut plain)?);
        read().map_err(|error| error.to_string())?;
        Ok(plain)
    }

    #[test]
    fn each_fault_is_told_apart() {
        let sealed = seal(&[1; 2 * CHUNK]);
        assert_eq!(open(&sealed, &KEY).unwrap().len(), 2 * CHUNK);
        let fault = |sealed: &[u8], key| open(sealed, key).unwrap_err();
        assert_eq!(fault(&sealed, &Key([8; 32])), "it was made with another key");
        assert_eq!(fault(&sealed[..sealed.len() - TAG], &KEY), "it is cut off or damaged after 131072 bytes");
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
