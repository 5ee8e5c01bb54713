use aws_lc_rs::digest;
use aws_lc_rs::encoding::{AsDer, EcPrivateKeyRfc5915Der};
use aws_lc_rs::signature::{ECDSA_P256_SHA256_ASN1_SIGNING, EcdsaKeyPair};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use pem::{EncodeConfig, LineEnding, Pem};
use rcgen::{KeyPair, PublicKeyData};

use crate::{Error, Style, supply};

pub(crate) const PKCS1_LABEL: &str = "RSA PRIVATE KEY";

/// A key without a certificate, such as the one that signs service account tokens. Both halves are in PEM.
#[derive(Clone, PartialEq, Eq)]
pub struct SigningKey {
    pub private: String,
    pub public: String,
}

impl SigningKey {
    pub fn generate() -> Result<Self, Error> {
        Self::generate_in(Style::Kubernetes)
    }

    pub fn generate_in(style: Style) -> Result<Self, Error> {
        let (key, private) = generate(style)?;
        let public = match style {
            Style::Kubernetes => key.public_key_pem(),
            // The label says PKCS#1, and the programs that read it expect PKIX under it.
            Style::HyperShift => encode("RSA PUBLIC KEY", key.subject_public_key_info()),
        };
        Ok(Self { private, public })
    }

    /// P-256 as the assisted installer has it: SEC1, and PKIX under the label `EC PUBLIC KEY`.
    pub fn generate_sec1() -> Result<Self, Error> {
        let (key, _) = generate(Style::Kubernetes)?;
        let pair = EcdsaKeyPair::from_pkcs8(&ECDSA_P256_SHA256_ASN1_SIGNING, key.serialized_der());
        let private: Option<EcPrivateKeyRfc5915Der> =
            pair.ok().and_then(|pair| pair.private_key().as_der().ok());
        Ok(Self {
            private: encode(
                "EC PRIVATE KEY",
                private.ok_or(Error::UnreadableKey)?.as_ref().to_vec(),
            ),
            public: encode("EC PUBLIC KEY", key.subject_public_key_info()),
        })
    }

    /// What the header of each token that it signs has as `kid`.
    pub fn id(&self) -> Result<String, Error> {
        Ok(fingerprint(
            &parse(&self.private)?.subject_public_key_info(),
        ))
    }

    pub fn from_pem(private: &str) -> Result<Self, Error> {
        let key = parse(private)?;
        if key.algorithm() == &rcgen::PKCS_ED25519 {
            return Err(Error::UnfitForTokens);
        }
        Ok(Self {
            public: key.public_key_pem(),
            private: private.to_owned(),
        })
    }
}

/// SHA-256, in base64 for URLs.
pub fn fingerprint(bytes: &[u8]) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(digest::digest(&digest::SHA256, bytes))
}

pub fn random_bytes<const N: usize>() -> Result<[u8; N], Error> {
    let mut bytes = [0; N];
    aws_lc_rs::rand::fill(&mut bytes).map_err(|_| Error::NoRandomness)?;
    Ok(bytes)
}

/// A new key, and its PEM.
pub(crate) fn generate(style: Style) -> Result<(KeyPair, String), Error> {
    let key = match style {
        Style::Kubernetes => KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)?,
        Style::HyperShift => supply::take()?,
    };
    let text = match style {
        Style::Kubernetes => key.serialize_pem(),
        Style::HyperShift => encode(PKCS1_LABEL, unwrap_pkcs8(key.serialized_der())?),
    };
    Ok((key, text))
}

pub(crate) fn encode(label: &str, der: Vec<u8>) -> String {
    pem::encode_config(
        &Pem::new(label, der),
        EncodeConfig::new().set_line_ending(LineEnding::LF),
    )
}

fn unwrap_pkcs8(der: &[u8]) -> Result<Vec<u8>, Error> {
    let inner = yasna::parse_der(der, |reader| {
        reader.read_sequence(|fields| {
            let (_version, _algorithm) = (fields.next().read_der()?, fields.next().read_der()?);
            fields.next().read_bytes()
        })
    });
    inner.map_err(|_| Error::UnreadableKey)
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
