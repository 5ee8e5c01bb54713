//! The old cluster's keys, as the Secrets that a control plane would otherwise make for itself.

use std::fs::File;
use std::path::Path;

use anyhow::{Context, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use hostplane_api::upkeep::ENCRYPTION_CONFIG;
use hostplane_control_plane::certificates::{CA, KUBELET_SIGNER, ROOT};
use hostplane_control_plane::recipes::encryption::{CONFIGURATION_ENTRY, ListedKey, listed_keys};
use hostplane_control_plane::recipes::x509::authority_entries;
use hostplane_control_plane::recipes::{entries, signing_key};
use hostplane_engine::{Data, ObjectId, kinds};
use hostplane_pki::{Authority, Credential, SigningKey, bundle};
use hostplane_runtime::text;

const MAX_FILE_KIB: u64 = 256;

pub struct Keys {
    authority: Authority,
    signing_key: SigningKey,
    /// The API server's configuration, if it encrypted.
    encryption: Option<Data>,
}

impl Keys {
    pub fn read(pki: &Path, encryption: Option<&Path>) -> anyhow::Result<Self> {
        let (certificate, key) = (read(&pki.join("ca.crt"))?, read(&pki.join("ca.key"))?);
        let authority = Authority::load(Credential { certificate, key })
            .with_context(|| format!("ca.crt and ca.key in {}", pki.display()))?;
        let path = pki.join("sa.key");
        let signing_key = SigningKey::from_pem(&read(&path)?);
        Ok(Self {
            authority,
            signing_key: signing_key.with_context(|| path.display().to_string())?,
            encryption: encryption.map(read_encryption).transpose()?,
        })
    }

    pub fn encryption_keys(&self) -> Vec<ListedKey> {
        self.encryption.iter().flat_map(listed_keys).collect()
    }

    /// Whether the authority is among the certificates of this text.
    pub fn is_trusted_by(&self, trusted: &str) -> bool {
        let with_ours = bundle::united(&[trusted, &self.authority.credential().certificate]);
        with_ours.ok() == bundle::united(&[trusted]).ok()
    }

    /// Kubelets know one authority, for their server and for their clients, so it signs both. That
    /// also makes the API server accept the certificates which they have.
    pub fn secrets(&self) -> Vec<(ObjectId, Data)> {
        let authority = authority_entries(CA, self.authority.credential());
        let signing_key = entries([
            (signing_key::PRIVATE_ENTRY, &self.signing_key.private),
            (signing_key::PUBLIC_ENTRY, &self.signing_key.public),
        ]);
        let mut secrets = vec![
            (ROOT.id(), authority.clone()),
            (KUBELET_SIGNER.id(), authority),
            (signing_key::id(), signing_key),
        ];
        // The operator adds its own key to these, and drops them once it has written every Secret anew.
        let id = kinds::SECRET.named(ENCRYPTION_CONFIG);
        secrets.extend(self.encryption.clone().map(|data| (id, data)));
        secrets
    }
}

fn read(path: &Path) -> anyhow::Result<String> {
    let content = || text::read(File::open(path)?, MAX_FILE_KIB);
    content().with_context(|| format!("cannot read {}", path.display()))
}

fn read_encryption(path: &Path) -> anyhow::Result<Data> {
    let data = entries([(CONFIGURATION_ENTRY, &read(path)?)]);
    let keys = listed_keys(&data);
    let is_aes = |secret: &str| {
        matches!(
            BASE64_STANDARD.decode(secret).map(|key| key.len()),
            Ok(16 | 24 | 32)
        )
    };
    ensure!(
        !keys.is_empty() && keys.iter().all(|key| is_aes(&key.secret)),
        "--encryption-config {}: expected an EncryptionConfiguration whose first provider is aescbc, with keys of 16, 24 or 32 bytes",
        path.display()
    );
    Ok(data)
}
