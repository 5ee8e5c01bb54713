//! Public SSH keys, as `authorized_keys` has them.

use anyhow::{bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};

/// Returns the keys, one on each line.
pub fn check(text: &str) -> anyhow::Result<String> {
    ensure!(
        !text.contains("PRIVATE KEY") && !text.starts_with("PuTTY-User-Key-File"),
        "this is a private key; give the public one"
    );
    if text.contains("BEGIN SSH2 PUBLIC KEY") || text.contains("BEGIN PUBLIC KEY") {
        bail!("the key is not in OpenSSH's format; `ssh-keygen -i` converts it");
    }
    // Files that were joined have a byte-order mark inside.
    let text = text.replace("\r\n", "\n").replace('\u{feff}', "");
    let mut keys = String::new();
    for (line, number) in text.split(['\n', '\r']).map(str::trim).zip(1..) {
        if !line.is_empty() && !line.starts_with('#') {
            let words: Vec<_> = line
                .split([' ', '\t'])
                .filter(|word| !word.is_empty())
                .collect();
            ensure!(
                words.windows(2).any(|pair| is_key(pair[0], pair[1])),
                "expected a public SSH key on each line, and line {number} is none, or only part of one"
            );
            let blobs = words
                .iter()
                .filter(|word| word.starts_with("AAAA") && word.len() > 60);
            ensure!(
                blobs.count() < 2,
                "line {number} has several keys; put each on a line of its own"
            );
            ensure!(
                is_key(words[0], words[1]) || is_option(words[0]),
                "line {number} begins with neither a key nor an option; is this a known_hosts file?"
            );
            keys += &format!("{line}\n");
        }
    }
    ensure!(
        !keys.is_empty(),
        "expected a public SSH key on each line, and it has none"
    );
    Ok(keys)
}

fn is_option(word: &str) -> bool {
    let word = word.to_ascii_lowercase();
    let bare = [
        "no-",
        "restrict",
        "cert-authority",
        "verify-required",
        "pty",
        "user-rc",
    ];
    word.contains("=\"")
        || word.contains("-forwarding")
        || bare.iter().any(|start| word.starts_with(start))
}

/// A key is a row of fields, each after its length, and the first repeats its type.
fn is_key(sort: &str, encoded: &str) -> bool {
    let bytes = BASE64_STANDARD.decode(encoded).unwrap_or_default();
    let (mut rest, mut fields) = (&bytes[..], Vec::new());
    while let Some((field, after)) = rest
        .split_first_chunk()
        .and_then(|(length, after)| after.split_at_checked(u32::from_be_bytes(*length) as usize))
    {
        fields.push(field);
        rest = after;
    }
    // A certificate has numbers among its fields.
    fields.first() == Some(&sort.as_bytes())
        && (sort.contains("-cert-") || rest.is_empty() && fields.len() > 1)
}
