//! The two values that `kubeadm join` takes: a bootstrap token, and the hash of an authority's key.

use aws_lc_rs::{digest, hmac};

use crate::Error;
use crate::certificate::Der;

const ALPHABET: &[u8; 36] = b"0123456789abcdefghijklmnopqrstuvwxyz";
const ID_LENGTH: usize = 6;
const SECRET_LENGTH: usize = 16;

/// Not `Debug`, so that it cannot reach a log.
#[derive(PartialEq, Eq)]
pub struct BootstrapToken {
    /// The public part.
    pub id: String,
    pub secret: String,
}

impl BootstrapToken {
    /// Whoever holds `key` gets the same token for the same `context`. To anybody else it is random.
    pub fn derive(key: &[u8], context: &str) -> Self {
        let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA512, key), context.as_bytes());
        // Two bytes for each character leave next to no bias.
        let (pairs, _) = tag.as_ref().as_chunks();
        let mut characters = pairs.iter().map(|pair| {
            char::from(ALPHABET[usize::from(u16::from_be_bytes(*pair)) % ALPHABET.len()])
        });
        Self {
            id: characters.by_ref().take(ID_LENGTH).collect(),
            secret: characters.take(SECRET_LENGTH).collect(),
        }
    }
}

/// `sha256:HEX`, of the public key in the first certificate of a PEM text.
pub fn public_key_pin(certificate: &str) -> Result<String, Error> {
    let der = Der::from_pem(certificate)?;
    let hash = digest::digest(&digest::SHA256, der.parse()?.public_key().raw);
    let digits = hash.as_ref().iter().map(|byte| format!("{byte:02x}"));
    Ok(format!("sha256:{}", digits.collect::<String>()))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A command and a cluster's pods may be of different builds, and must agree.
    #[test]
    fn the_derivation_is_fixed() {
        let BootstrapToken { id, secret } = BootstrapToken::derive(b"key", "context");
        assert_eq!(format!("{id}.{secret}"), "4zu9gg.znslfntuxm1g6ip5");
    }
}
