use rcgen::KeyPair;

use crate::Error;

/// A key that signs service account tokens, both halves in PEM.
#[derive(Clone, PartialEq, Eq)]
pub struct SigningKey {
    pub private: String,
    pub public: String,
}

impl SigningKey {
    pub fn generate() -> Result<Self, Error> {
        Self::from_pem(&generate()?.serialize_pem())
    }

    pub fn from_pem(private: &str) -> Result<Self, Error> {
        let key = parse(private)?;
        if key.algorithm() == &rcgen::PKCS_ED25519 {
            return Err(Error::UnfitForTokens);
        }
        Ok(Self { public: key.public_key_pem(), private: private.to_owned() })
    }
}

pub fn random_bytes<const N: usize>() -> Result<[u8; N], Error> {
    let mut bytes = [0; N];
    aws_lc_rs::rand::fill(&mut bytes).map_err(|_| Error::NoRandomness)?;
    Ok(bytes)
}

pub(crate) fn generate() -> Result<KeyPair, Error> {
    Ok(KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)?)
}

pub(crate) fn parse(text: &str) -> Result<KeyPair, Error> {
    // `openssl ecparam -genkey` writes a block of parameters before the key.
    let blocks = pem::parse_many(text).map_err(|_| Error::UnreadableKey)?;
    blocks
        .iter()
        .find(|block| block.tag().ends_with("PRIVATE KEY"))
        .and_then(|block| KeyPair::try_from(block.contents()).ok())
        .ok_or(Error::UnreadableKey)
}
