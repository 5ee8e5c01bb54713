//! Where the cluster's data lives, and the keys that encrypt it.

use hostplane_api::FieldError;
use hostplane_api::control_plane::{EncryptionMethod, Etcd, EtcdManagement, SecretEncryption};
use hostplane_api::member::USUAL_VOLUME_SIZE;
use hostplane_engine::{ObjectId, kinds};

use super::fields::is_https_url;
use super::{is_quantity, require};

pub enum Storage {
    Managed {
        class: Option<String>,
        size: String,
        snapshot_url: Option<String>,
    },
    Unmanaged {
        endpoints: String,
        client: ObjectId,
    },
}

impl Storage {
    pub fn new(spec: &Etcd) -> Result<Self, FieldError> {
        if spec.management_type == EtcdManagement::Managed {
            let storage = &spec.managed.storage;
            let field = |name: &str| format!("spec.etcd.managed.storage.{name}");
            let urls = Vec::from_iter(
                storage
                    .restore_snapshot_url
                    .iter()
                    .filter(|url| !url.is_empty()),
            );
            let is_usable = |text: &str| {
                url::Url::parse(text).is_ok_and(|url| matches!(url.scheme(), "http" | "https"))
            };
            let is_one = urls.len() <= 1 && urls.iter().all(|url| is_usable(url));
            require(
                is_one,
                &field("restoreSnapshotURL"),
                "expected one http or https URL",
            )?;
            let volume = &storage.persistent_volume;
            let size = volume
                .size
                .as_ref()
                .map_or(USUAL_VOLUME_SIZE, |size| &size.0);
            require(
                is_quantity(size),
                &field("persistentVolume.size"),
                "expected an amount such as 8Gi",
            )?;
            return Ok(Self::Managed {
                class: volume.storage_class_name.clone(),
                size: size.into(),
                snapshot_url: urls.first().map(ToString::to_string),
            });
        }
        let unmanaged = spec.unmanaged.as_ref();
        let unmanaged = unmanaged
            .ok_or_else(|| FieldError::new("spec.etcd.unmanaged", "Unmanaged needs it"))?;
        let are_urls = unmanaged.endpoint.split(',').all(is_https_url);
        require(
            are_urls,
            "spec.etcd.unmanaged.endpoint",
            "expected https URLs with commas between them",
        )?;
        let client = kinds::SECRET.named(&unmanaged.tls.client_secret.name);
        Ok(Self::Unmanaged {
            endpoints: unmanaged.endpoint.clone(),
            client,
        })
    }
}

/// The user's own AES-CBC keys.
#[derive(Default)]
pub struct Encryption {
    pub active: Option<ObjectId>,
    pub backup: Option<ObjectId>,
}

impl Encryption {
    pub fn new(spec: Option<&SecretEncryption>) -> Result<Self, FieldError> {
        let Some(spec) = spec else {
            return Ok(Self::default());
        };
        require(
            spec.method == EncryptionMethod::AesCbc,
            "spec.secretEncryption.type",
            "only aescbc is supported",
        )?;
        let keys = spec.aescbc.as_ref();
        let keys = keys.ok_or_else(|| {
            FieldError::new("spec.secretEncryption.aescbc", "type aescbc needs it")
        })?;
        Ok(Self {
            active: Some(kinds::SECRET.named(&keys.active_key.name)),
            backup: keys
                .backup_key
                .as_ref()
                .and_then(|key| key.get())
                .map(|name| kinds::SECRET.named(name)),
        })
    }
}
