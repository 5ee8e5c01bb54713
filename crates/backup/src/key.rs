//! The key of a cluster's backups.

use anyhow::{Context, anyhow};
use hostplane_engine::{Data, Namespace, ObjectId, kinds};

const ENTRY: &str = "key";
/// Of the Secret's name, after the cluster's.
pub const KEY_SUFFIX: &str = "-backup-key";

/// Not `Debug`, so that it cannot reach a log.
#[derive(Clone, PartialEq, Eq)]
pub struct Key(pub(crate) [u8; 32]);

/// It is beside the HostedCluster and has no owner, so it outlasts the cluster.
pub fn key_secret(cluster: &str) -> ObjectId {
    kinds::SECRET.named(format!("{cluster}{KEY_SUFFIX}"))
}

impl Key {
    pub fn generate() -> anyhow::Result<Self> {
        let mut bytes = [0; 32];
        aws_lc_rs::rand::fill(&mut bytes)
            .map_err(|_| anyhow!("the system gave no random bytes"))?;
        Ok(Self(bytes))
    }

    /// White space around the digits is ignored.
    pub fn parse(text: &[u8]) -> anyhow::Result<Self> {
        let text = str::from_utf8(text).ok().context("it is not UTF-8")?;
        let text = text.trim_start_matches('\u{feff}').trim().as_bytes();
        let digit = |byte: u8| char::from(byte).to_digit(16).map(|digit| digit as u8);
        let (pairs, rest) = text.as_chunks();
        let bytes: Option<Vec<_>> = pairs
            .iter()
            .map(|&[high, low]| Some(digit(high)? << 4 | digit(low)?))
            .collect();
        let bytes = bytes
            .filter(|_| rest.is_empty())
            .and_then(|bytes| bytes.try_into().ok());
        bytes
            .map(Self)
            .context("a backup key is 64 hexadecimal digits")
    }

    pub fn to_text(&self) -> String {
        hex(&self.0)
    }

    /// It names the key, and gives nothing of it away.
    pub fn id(&self) -> String {
        hex(&crate::sealed::key_id(self))
    }

    pub fn from_entries(entries: &Data) -> anyhow::Result<Self> {
        Self::parse(
            entries
                .get(ENTRY)
                .with_context(|| format!("it has no entry {ENTRY}"))?,
        )
    }

    pub fn to_entries(&self) -> Data {
        [(ENTRY.into(), self.to_text().into())].into()
    }

    pub async fn fetch(home: Namespace<'_>, cluster: &str) -> anyhow::Result<Option<Self>> {
        let id = key_secret(cluster);
        let secret = home
            .fetch::<()>(&id)
            .await
            .with_context(|| format!("cannot read {id}"))?;
        secret
            .map(|secret| Self::from_entries(&secret.data()).context(id.to_string()))
            .transpose()
    }
}

pub(crate) fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
