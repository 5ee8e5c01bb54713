//! How the commands, the operator and a cluster's own pods talk about its upkeep.
//!
//! A request is an annotation on the HostedCluster whose value is a number, by convention the Unix
//! time. It is carried out once, and again only for another number.

use serde::{Deserialize, Serialize};

pub const HIBERNATE: &str = "hostplane.dev/hibernate";
pub const ETCD_MEMBERS: &str = "hostplane.dev/etcd-members";
pub const ROTATE_ADMIN: &str = "hostplane.dev/rotate-admin";
pub const ROTATE_CERTIFICATES: &str = "hostplane.dev/rotate-certificates";
pub const ROTATE_ENCRYPTION_KEY: &str = "hostplane.dev/rotate-encryption-key";
/// Only `hostplane restore` sets it. etcd then waits for the snapshot of this number.
pub const RESTORE: &str = "hostplane.dev/restore";
/// What a stopped `hostplane restore` was about to replace. It stays on the HostedCluster.
pub const RESTORE_STEP: &str = "hostplane.dev/restore-step";
/// The image of our own that a cluster's pods run.
pub const PINNED_IMAGE: &str = "hostplane.dev/image";
/// The Secrets that must never be made again.
pub const ESTABLISHED_KEYS: &str = "hostplane.dev/keys";

/// The annotations of scheduled backups begin with this. They stay on the HostedCluster.
pub const BACKUP: &str = "hostplane.dev/backup-";

/// True once every pod is current. Its message then has `ANNOTATION=VALUE` for the pin and each request.
pub const ROLLOUT_COMPLETE: &str = "RolloutComplete";
pub const HIBERNATED: &str = "Hibernated";
/// From hosted-cluster-config-operator. Its message names the key.
pub const SECRETS_ENCRYPTED: &str = "SecretsEncrypted";
/// From the same. Its message ends with the number of the request.
pub const ADMIN_REVOKED: &str = "AdminRevoked";

/// The Secret with the key that a cluster starts with. Those of rotations add `-NUMBER`.
pub const ENCRYPTION_KEY: &str = "etcd-encryption-key";
/// Secrets whose names begin with this hold keys that restored data needs, and encrypt nothing.
pub const DECRYPTION_KEY: &str = "etcd-decryption-key-";
pub const ENCRYPTION_CONFIG: &str = "kas-secret-encryption-config";

/// On a pool's ConfigMap: the versions of its Nodes' kubelets, with commas between them.
pub const KUBELET_VERSIONS: &str = "hostplane.dev/kubelet-versions";

pub fn rotated_encryption_key(request: u64) -> String {
    format!("{ENCRYPTION_KEY}-{request}")
}

/// The program that starts etcd in each of its pods.
pub const LAUNCHER: &str = "etcd-member";
/// Its exit code when its member has no usable data, and the others have no quorum to give it theirs.
pub const DATA_LOST: i32 = 3;

/// What the launcher cannot know by itself. A change restarts no pod.
#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Instructions {
    /// The cluster has never had data.
    pub is_new: bool,
    /// A new cluster starts with this snapshot.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub snapshot_url: Option<String>,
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
}
