//! The entries `config` and `payload` of a token Secret: base64 of gzip.

use std::io::{Read, Write};

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::bufread::MultiGzDecoder;
use flate2::write::GzEncoder;

pub const MAX_INFLATED_MIB: u64 = 16;
const GZIP_MAGIC: &[u8] = &[0x1f, 0x8b];

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    #[error("it is neither gzip nor base64 of gzip")]
    NotGzip,
    #[error("it inflates to more than {MAX_INFLATED_MIB} MiB")]
    TooLarge,
    #[error("it is not UTF-8")]
    NotText,
}

/// Equal input gives equal output.
pub fn encode(content: impl AsRef<[u8]>) -> String {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    // Writing to memory cannot fail.
    let compressed = encoder
        .write_all(content.as_ref())
        .and_then(|()| encoder.finish());
    BASE64_STANDARD.encode(compressed.unwrap_or_default())
}

/// Also takes plain gzip, as older operators wrote it, and an empty entry.
pub fn decode(entry: impl AsRef<[u8]>) -> Result<String, DecodeError> {
    let entry = entry.as_ref();
    if entry.starts_with(GZIP_MAGIC) {
        return inflate(entry);
    }
    let letters: Vec<u8> = entry
        .iter()
        .copied()
        .filter(|byte| !byte.is_ascii_whitespace())
        .collect();
    if letters.is_empty() {
        return Ok(String::new());
    }
    inflate(
        &BASE64_STANDARD
            .decode(letters)
            .map_err(|_| DecodeError::NotGzip)?,
    )
}

fn inflate(compressed: &[u8]) -> Result<String, DecodeError> {
    let (limit, mut content) = (MAX_INFLATED_MIB << 20, Vec::new());
    match MultiGzDecoder::new(compressed)
        .take(limit + 1)
        .read_to_end(&mut content)
    {
        Ok(size) if size as u64 > limit => Err(DecodeError::TooLarge),
        Ok(_) => String::from_utf8(content).map_err(|_| DecodeError::NotText),
        Err(_) => Err(DecodeError::NotGzip),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_of_an_entry_is_read() {
        let encoded = encode("kind: é");
        assert_eq!(decode(&encoded).unwrap(), "kind: é");
        assert_eq!(
            decode(format!("{}\n{}\n", &encoded[..9], &encoded[9..])).unwrap(),
            "kind: é"
        );
        assert_eq!(
            decode(BASE64_STANDARD.decode(&encoded).unwrap()).unwrap(),
            "kind: é"
        );
        assert_eq!(decode("").unwrap(), "");
        assert_eq!(decode(encode("")).unwrap(), "");
    }

    #[test]
    fn what_is_broken_or_too_large_is_refused() {
        let mebibyte = BASE64_STANDARD.decode(encode(vec![b' '; 1 << 20])).unwrap();
        assert_eq!(decode(mebibyte.repeat(16)).unwrap().len(), 16 << 20);
        assert_eq!(decode(mebibyte.repeat(1000)), Err(DecodeError::TooLarge));
        assert_eq!(decode(&mebibyte[..100]), Err(DecodeError::NotGzip));
        assert_eq!(decode("kind: plain"), Err(DecodeError::NotGzip));
        assert_eq!(decode(encode([0xff])), Err(DecodeError::NotText));
    }
}
