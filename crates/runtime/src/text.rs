//! Text as people's editors and shells save it.

use std::io::Read;

use anyhow::ensure;

/// UTF-8, or whatever a byte-order mark says: Windows PowerShell saves output as UTF-16.
pub fn decode(bytes: &[u8]) -> anyhow::Result<String> {
    let (text, encoding, has_errors) = encoding_rs::UTF_8.decode(bytes);
    ensure!(!has_errors, "it is not {}", encoding.name());
    Ok(text.into())
}

/// No error quotes the content.
pub fn read(source: impl Read, most_kib: u64) -> anyhow::Result<String> {
    let mut bytes = Vec::new();
    let size = source.take((most_kib << 10) + 1).read_to_end(&mut bytes)?;
    let limit = if most_kib < 1024 {
        format!("{most_kib} KiB")
    } else {
        format!("{} MiB", most_kib >> 10)
    };
    ensure!(size as u64 <= most_kib << 10, "it is larger than {limit}");
    decode(&bytes)
}
