//! How the commands, the operator and a cluster's own pods talk about its upkeep.
//!
//! A request is an annotation on the HostedCluster whose value is a number, by convention the Unix
//! time. It is carried out once, and again only for another number.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::succession::Keys;

pub const HIBERNATE: &str = "hostplane.dev/hibernate";
pub const ETCD_MEMBERS: &str = "hostplane.dev/etcd-members";
pub const HIGHLY_AVAILABLE: &str = "hostplane.dev/highly-available";
pub const ETCD_VOLUME_SIZE: &str = "hostplane.dev/etcd-volume-size";
pub const RECOVERY: &str = "hostplane.dev/recovery";
pub const RECOVERY_AFTER: &str = "hostplane.dev/recovery-after";
pub const ROTATE_ADMIN: &str = "hostplane.dev/rotate-admin";
pub const ROTATE_CERTIFICATES: &str = "hostplane.dev/rotate-certificates";
pub const ROTATE_ENCRYPTION_KEY: &str = "hostplane.dev/rotate-encryption-key";
/// The image of our own that a cluster's pods run.
pub const PINNED_IMAGE: &str = "hostplane.dev/image";
/// While that is an older build: the operator that keeps the pods as they are, and a hash of what it would plan.
pub const HELD_BY: &str = "hostplane.dev/held-by";
/// [`Completed`] in JSON. A control plane has it from its first request on, and its HostedCluster a copy.
pub const COMPLETED: &str = "hostplane.dev/completed";
/// The Secrets that must never be made again.
pub const ESTABLISHED_KEYS: &str = "hostplane.dev/keys";

/// `SERVICE=PORT,...`: the node ports that kubeconfigs and workers hold.
pub const NODE_PORTS: &str = "hostplane.dev/node-ports";
/// On a HostedCluster, where it stays: what takes the place of `spec.services`, which cannot change.
pub const SERVICES: &str = "hostplane.dev/services";
pub const MOVE_FORCED: &str = "hostplane.dev/move-forced";
pub const MOVE_OVERLAP: &str = "hostplane.dev/move-overlap";
/// On a HostedControlPlane: the addresses that clients and workers may hold.
pub const ADDRESSES: &str = "hostplane.dev/addresses";
/// With the cluster's name as its value, it lets the object be deleted, and with it the data.
pub const CONFIRM_DELETION: &str = "hostplane.dev/confirm-deletion";
/// A label whose value is the cluster's name. The admission policies guard only what has it.
pub const GUARDED: &str = "hostplane.dev/guarded";
/// On the Secret with the key of the backups: the ID of the key of which the user has a copy.
pub const KEY_SAVED: &str = "hostplane.dev/key-saved";

/// Annotations that are no settings. Each is about the object that has it, and is not passed down.
pub const RECORDS: [&str; 6] = [
    ESTABLISHED_KEYS,
    ADDRESSES,
    NODE_PORTS,
    HELD_BY,
    COMPLETED,
    CONFIRM_DELETION,
];

/// On a HostedCluster, where it stays: the Secrets that it names may run programs, and use the node's cloud role.
pub const TRUSTED_SECRETS: &str = "hostplane.dev/trusted-secrets";

/// The annotations of scheduled backups begin with this. They stay on the HostedCluster.
pub const BACKUP: &str = "hostplane.dev/backup-";

/// True once every pod is current.
pub const ROLLOUT_COMPLETE: &str = "RolloutComplete";
pub const HIBERNATED: &str = "Hibernated";
/// False while the pods keep the templates of the older build that they are pinned to.
pub const UP_TO_DATE: &str = "UpToDate";
/// False while etcd has another version than the one that it is to have.
pub const ETCD_UP_TO_DATE: &str = "EtcdUpToDate";
/// False for a Kubernetes that is newer than the operator knows.
pub const RELEASE_KNOWN: &str = "ReleaseKnown";
/// False while a claim of etcd's is being deleted.
pub const ETCD_VOLUMES_KEPT: &str = "EtcdVolumesKept";
/// False until every claim of etcd's has the size that [`ETCD_VOLUME_SIZE`] asks for.
pub const ETCD_VOLUMES_RESIZED: &str = "EtcdVolumesResized";
/// Its reason when waiting is not enough.
pub const RESIZE_FAILED: &str = "ResizeFailed";
/// False while the workers move to another address.
pub const ADDRESSES_MOVED: &str = "AddressesMoved";
/// False after an automatic recovery, which may have lost writes.
pub const ETCD_DATA_COMPLETE: &str = "EtcdDataComplete";
/// These three come from hosted-cluster-config-operator, which asks each member.
pub const ETCD_WRITABLE: &str = "EtcdWritable";
pub const ETCD_HAS_ROOM: &str = "EtcdHasRoom";
pub const ETCD_CONSISTENT: &str = "EtcdConsistent";
pub const BACKUP_KEY_SAVED: &str = "BackupKeySaved";
/// These two come from hosted-cluster-config-operator, at the end of a rotation.
pub const SECRETS_ENCRYPTED: &str = "SecretsEncrypted";
pub const ADMIN_REVOKED: &str = "AdminRevoked";

/// The Secret with the key that a cluster starts with. Those of rotations add `-NUMBER`.
pub const ENCRYPTION_KEY: &str = "etcd-encryption-key";
/// Secrets whose names begin with this hold keys that restored data needs, and encrypt nothing.
pub const DECRYPTION_KEY: &str = "etcd-decryption-key-";
pub const ENCRYPTION_CONFIG: &str = "kas-secret-encryption-config";

/// On a pool's ConfigMap: the versions of its Nodes' kubelets, with commas between them.
pub const KUBELET_VERSIONS: &str = "hostplane.dev/kubelet-versions";

/// The last request of each sort that has been carried out. The commands wait for theirs.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Completed {
    /// The pin with which every pod was rolled out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub image: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub admin: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub certificates: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub join: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub join_token: Option<u64>,
    /// The Secret with whose key every Secret of the guest was written.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub encryption_key: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub highly_available: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub etcd_volume_size: Option<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub keys: BTreeMap<Keys, u64>,
    /// A hash of the way of publishing to which the workers have moved.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub publishing: Option<String>,
    /// What [`ADDRESSES_MOVED`] said then of a former address.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub overlap: String,
}

impl Completed {
    /// From the annotation. Nothing counts as completed if that is missing or unreadable.
    pub fn read(annotation: Option<&str>) -> Self {
        serde_json::from_str(annotation.unwrap_or_default()).unwrap_or_default()
    }

    pub fn to_text(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }
}

pub fn rotated_encryption_key(request: u64) -> String {
    format!("{ENCRYPTION_KEY}-{request}")
}

/// The ConfigMap that tells hosted-cluster-config-operator what every API server has loaded.
pub mod rotated {
    pub const CONFIG_MAP: &str = "rotated-keys";
    /// The Secret whose key now encrypts.
    pub const ENCRYPTION_KEY: &str = "encryption-key";
    /// The request for which the administrator's authority was replaced.
    pub const ADMIN: &str = "admin";
    /// The last restore, which may have brought back Secrets under older keys.
    pub const RESTORE: &str = "restore";
    /// The resource version of an encryption configuration that lists keys which the spec has dropped.
    pub const RETIRING: &str = "retiring";
    /// An annotation, and the answer to that: every Secret was written anew under this version.
    pub const REWRITTEN: &str = "hostplane.dev/rewritten";
    /// An annotation, and the answer to [`ADMIN`]: nothing trusts the authority from before this request.
    pub const REVOKED: &str = "hostplane.dev/revoked";
    /// An annotation, and the answer to [`ENCRYPTION_KEY`]: every Secret is encrypted with this key.
    pub const ENCRYPTED_WITH: &str = "hostplane.dev/encrypted-with";
    /// An annotation beside that: the [`RESTORE`] after which they were written, if there was one.
    pub const ENCRYPTED_SINCE: &str = "hostplane.dev/encrypted-since";
}
