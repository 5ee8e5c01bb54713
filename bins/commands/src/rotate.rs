//! `hostplane rotate`.

use anyhow::ensure;
use hostplane_api::hypershift;
use hostplane_api::join::ROTATE_JOIN;
use hostplane_api::succession::Keys;
use hostplane_api::upkeep::{
    ADMIN_REVOKED, ENCRYPTION_KEY, ESTABLISHED_KEYS, ROLLOUT_COMPLETE, ROTATE_ADMIN,
    ROTATE_CERTIFICATES, ROTATE_ENCRYPTION_KEY, SECRETS_ENCRYPTED, UP_TO_DATE,
    rotated_encryption_key,
};
use hostplane_control_plane::annotations::kms;
use hostplane_engine::{Blocked, Live, kinds};

use crate::management::refusal;
use crate::options::Options;
use crate::output::tell;
use crate::progress::WaitOptions;
use crate::state::complaint;
use crate::upkeep::{
    NamedCluster, awaited, completed, is_hibernating, request_after, unfinished_rollout,
};
use crate::views::{Cluster, cluster_of};

/// Each stays in the API server's configuration.
const MAX_ENCRYPTION_KEYS: usize = 200;

/// Replace a cluster's authorities, keys, certificates, administrator or way to join, while it runs
#[derive(clap::Args)]
pub struct Flags {
    /// The HostedCluster
    name: String,
    what: What,
    /// For authorities or signing-key: cut off whoever still uses the old key, such as a Node that is off
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    waiting: WaitOptions,
    #[command(flatten)]
    options: Options,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum What {
    /// Revoke every admin kubeconfig so far, and make a new one
    Admin,
    /// Replace every certificate authority. Workers follow, and earlier kubeconfigs are refused.
    Authorities,
    /// Replace the key that signs service accounts' tokens. Pods get new ones.
    SigningKey,
    /// Issue every leaf certificate again. The old ones stay valid.
    Certificates,
    /// Encrypt the cluster's Secrets with a new key
    EncryptionKey,
    /// Revoke all user data and join commands so far, and the credentials that they have led to. Nodes stay.
    Join,
}

impl What {
    fn keys(self) -> Option<Keys> {
        match self {
            Self::Authorities => Some(Keys::Authorities),
            Self::SigningKey => Some(Keys::SigningKey),
            _ => None,
        }
    }

    fn annotation(self) -> &'static str {
        match self {
            Self::Admin => ROTATE_ADMIN,
            Self::Authorities => Keys::Authorities.request(),
            Self::SigningKey => Keys::SigningKey.request(),
            Self::Certificates => ROTATE_CERTIFICATES,
            Self::EncryptionKey => ROTATE_ENCRYPTION_KEY,
            Self::Join => ROTATE_JOIN,
        }
    }
}

pub fn run(
    Flags {
        name,
        what,
        force,
        waiting,
        options,
    }: Flags,
) -> anyhow::Result<()> {
    ensure!(
        !force || what.keys().is_some(),
        "--force is for authorities and signing-key"
    );
    crate::execute(async {
        let management = options.connect().await?;
        let (cluster, hosted) = NamedCluster::find_kubernetes(&management, &name).await?;
        check(&hosted, what)?;
        let request = ask(cluster, &hosted, what, force).await?;
        if waiting.no_wait || is_hibernating(&hosted) {
            let when = if is_hibernating(&hosted) {
                ", and ends once it is woken"
            } else {
                ""
            };
            tell(&format!(
                "The rotation is requested for cluster {name}{when}."
            ));
            return Ok(());
        }
        let check = |control_plane: &Live| unfinished(control_plane, what, request);
        cluster.wait(&waiting, "the rotation", check).await?;
        tell(&match what {
            What::Admin => {
                await_kubeconfig(cluster, &waiting).await?;
                format!(
                    "Earlier admin kubeconfigs are refused. The new one: hostplane kubeconfig {name}{}",
                    options.repeated()
                )
            }
            What::Join => {
                await_pools(cluster, &waiting, &request.to_string()).await?;
                format!(
                    "Earlier user data of cluster {name} is refused, and so are its join commands. \
                     `hostplane user-data` and `hostplane join-command` print new ones."
                )
            }
            What::Authorities => {
                await_kubeconfig(cluster, &waiting).await?;
                format!(
                    "Cluster {name} has new authorities, and earlier kubeconfigs are refused. Take a backup, since \
                     earlier ones hold the old keys. The new kubeconfig: hostplane kubeconfig {name}{}",
                    options.repeated()
                )
            }
            What::SigningKey => format!(
                "Cluster {name} has a new signing key, and earlier tokens are refused. \
                 Take a backup, since earlier ones hold the old key."
            ),
            What::Certificates => format!("Cluster {name} has new certificates."),
            What::EncryptionKey => format!(
                "Every Secret of cluster {name} is encrypted with {}.",
                key_name(&hosted, request)
            ),
        });
        Ok(())
    })
}

/// Returns the request's number, or 0 if only a rotation that is under way was forced.
async fn ask(
    cluster: NamedCluster<'_>,
    hosted: &Live,
    what: What,
    force: bool,
) -> anyhow::Result<u64> {
    let (key, cut_off) = (what.annotation(), what.keys().map(Keys::cut_off));
    let recorded = hosted
        .annotation(ESTABLISHED_KEYS)
        .unwrap_or_default()
        .split([',', '-']);
    let asked = cut_off
        .into_iter()
        .chain([key])
        .filter_map(|key| hosted.annotation(key));
    let number = request_after(
        asked
            .chain(recorded)
            .filter_map(|number| number.parse().ok()),
    );
    let text = number.to_string();
    let only_forces = force
        && what
            .keys()
            .is_some_and(|keys| complaint(hosted, keys.condition()).is_some());
    if let Some(cut_off) = cut_off.filter(|_| force) {
        cluster.annotate(cut_off, Some(&text)).await?;
    }
    if only_forces {
        return Ok(0);
    }
    cluster.annotate(key, Some(&text)).await?;
    Ok(number)
}

fn check(hosted: &Live, what: What) -> anyhow::Result<()> {
    if let What::EncryptionKey = what {
        let has_own = hosted.view::<Cluster>().spec.secret_encryption.is_some();
        ensure!(
            !has_own,
            "spec.secretEncryption names a key of yours, so change it there; docs/guides/rotate-keys.md has the steps"
        );
        let count = hosted
            .annotation(ESTABLISHED_KEYS)
            .unwrap_or_default()
            .matches(ENCRYPTION_KEY)
            .count();
        ensure!(
            count < MAX_ENCRYPTION_KEYS,
            "the cluster has {count} encryption keys; docs/guides/rotate-keys.md says how to retire some"
        );
    } else {
        let key = hypershift!("disable-pki-reconciliation");
        ensure!(
            hosted.annotation(key).is_none(),
            "the cluster's certificates are yours, by the annotation {key}"
        );
        ensure!(
            what.keys() != Some(Keys::SigningKey)
                || hosted
                    .view::<Cluster>()
                    .spec
                    .service_account_signing_key
                    .is_none(),
            "the signing key is yours, by spec.serviceAccountSigningKey"
        );
    }
    Ok(())
}

/// What encrypts the Secrets once this request is carried out.
fn key_name(cluster: &Live, request: u64) -> String {
    match kms::writer(&kms::named_by(cluster)) {
        Some(plugin) => kms::key_name(plugin, Some(request)),
        None => rotated_encryption_key(request),
    }
}

/// What the rotation waits for. `None` once it is over.
fn unfinished(control_plane: &Live, what: What, request: u64) -> Option<String> {
    let completed = completed(control_plane);
    let of_keys = |keys: Keys| {
        let is_met = completed.keys.get(&keys).copied().unwrap_or_default() >= request;
        (!(is_met && control_plane.holds(keys.condition())))
            .then(|| awaited(control_plane, keys.condition()))
    };
    let (is_met, condition) = match what {
        What::Authorities => return of_keys(Keys::Authorities),
        What::SigningKey => return of_keys(Keys::SigningKey),
        What::Certificates => {
            return unfinished_rollout(control_plane, completed.certificates == Some(request));
        }
        What::Join => return unfinished_rollout(control_plane, completed.join == Some(request)),
        What::Admin => (
            completed.admin == Some(request) && control_plane.holds(ROLLOUT_COMPLETE),
            ADMIN_REVOKED,
        ),
        What::EncryptionKey => (
            completed.encryption_key == Some(key_name(control_plane, request)),
            SECRETS_ENCRYPTED,
        ),
    };
    // The last step of these two is in the guest.
    if is_met && control_plane.holds(condition) {
        return None;
    }
    let said = |name| complaint(control_plane, name);
    let why = match said(condition) {
        Some(under_way) => said("GuestConfigured").or(Some(under_way)),
        None => said(ROLLOUT_COMPLETE).or_else(|| said("GuestConfigured")),
    };
    let idle = match said(UP_TO_DATE) {
        Some(_) => {
            "waiting for the next step; if this lasts, the pinned image is too old, and `hostplane repin` helps"
        }
        None => "waiting for the next step",
    };
    Some(why.unwrap_or_else(|| idle.into()))
}

async fn await_pools(
    cluster: NamedCluster<'_>,
    waiting: &WaitOptions,
    request: &str,
) -> anyhow::Result<()> {
    let management = cluster.management;
    let check = async || {
        let pools = management
            .list(&management.namespace, kinds::NODE_POOL)
            .await?;
        let is_behind = |pool: &&Live| {
            cluster_of(pool) == cluster.name && pool.annotation(ROTATE_JOIN) != Some(request)
        };
        match pools.iter().find(is_behind) {
            Some(pool) => Err(Blocked::waiting(format!(
                "pool {} still has its old token",
                pool.name()
            ))),
            None => Ok(()),
        }
    };
    waiting.wait_for("the pools", check).await
}

async fn await_kubeconfig(cluster: NamedCluster<'_>, waiting: &WaitOptions) -> anyhow::Result<()> {
    let management = cluster.management;
    let check = async || {
        let original = match management
            .secret_entry(&cluster.inside(), "admin-kubeconfig", "kubeconfig")
            .await
        {
            // An owner has waited for the HostedCluster's conditions, which are written after the copy.
            Err(error) if refusal(&error) == Some(403) => return Ok(()),
            found => found?,
        };
        let copy = format!("{}-admin-kubeconfig", cluster.name);
        let is_copied = management
            .secret_entry(&management.namespace, &copy, "kubeconfig")
            .await?
            == original;
        match is_copied {
            true => Ok(()),
            false => Err(Blocked::waiting(format!(
                "Secret {copy} is still the old one"
            ))),
        }
    };
    waiting.wait_for("the new kubeconfig", check).await
}

#[cfg(test)]
mod tests {
    use hostplane_api::upkeep::COMPLETED;
    use serde_json::json;

    use super::*;

    #[test]
    fn a_rotation_ends_by_the_record_and_not_by_a_message() {
        let is_over = |what, record: &str| {
            let message = "hostplane.dev/rotate-admin=7 hostplane.dev/rotate-certificates=7 hostplane.dev/rotate-join=7";
            let conditions = [ROLLOUT_COMPLETE, ADMIN_REVOKED, SECRETS_ENCRYPTED]
                .map(|name| json!({ "type": name, "status": "True", "message": message }));
            let object = json!({ "metadata": { "annotations": { COMPLETED: record } }, "status": { "conditions": conditions } });
            unfinished(&Live::new(kinds::HOSTED_CLUSTER, object), what, 7).is_none()
        };
        let all =
            r#"{"admin":7,"certificates":7,"join":7,"encryptionKey":"etcd-encryption-key-7"}"#;
        for what in [
            What::Admin,
            What::Certificates,
            What::Join,
            What::EncryptionKey,
        ] {
            assert!(is_over(what, all));
            assert!(!is_over(what, &all.replace('7', "6")) && !is_over(what, "unreadable"));
        }
    }
}
