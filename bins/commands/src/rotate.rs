//! `hostplane rotate`.

use anyhow::ensure;
use hostplane_api::hypershift;
use hostplane_api::join::ROTATE_JOIN;
use hostplane_api::upkeep::{
    ADMIN_REVOKED, ENCRYPTION_KEY, ESTABLISHED_KEYS, ROLLOUT_COMPLETE, ROTATE_ADMIN,
    ROTATE_CERTIFICATES, ROTATE_ENCRYPTION_KEY, SECRETS_ENCRYPTED, rotated_encryption_key,
};
use hostplane_engine::kinds;
use hostplane_engine::object::Fields;
use serde_json::{Value, json};

use crate::management::refusal;
use crate::options::Options;
use crate::output::tell;
use crate::progress::{Patience, Step};
use crate::state::{complaint, holds};
use crate::upkeep::{Kept, is_hibernating, request_after, unfinished_rollout};

/// Each stays in the API server's configuration.
const MAX_ENCRYPTION_KEYS: usize = 200;

/// Replace a cluster's administrator, its certificates, its encryption key or its way to join, without an outage
#[derive(clap::Args)]
pub struct Flags {
    /// The HostedCluster
    name: String,
    what: What,
    #[command(flatten)]
    patience: Patience,
    #[command(flatten)]
    options: Options,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum What {
    /// Revoke every admin kubeconfig so far, and make a new one
    Admin,
    /// Issue every leaf certificate again. The old ones stay valid.
    Certificates,
    /// Encrypt the cluster's Secrets with a new key
    EncryptionKey,
    /// Revoke all user data so far, and the credentials for joining that it has led to. Nodes stay.
    Join,
}

pub fn run(
    Flags {
        name,
        what,
        patience,
        options,
    }: Flags,
) -> anyhow::Result<()> {
    crate::execute(async {
        let management = options.connect().await?;
        let (cluster, hosted) = Kept::find(&management, &name).await?;
        check(&hosted, what)?;
        let key = match what {
            What::Admin => ROTATE_ADMIN,
            What::Certificates => ROTATE_CERTIFICATES,
            What::EncryptionKey => ROTATE_ENCRYPTION_KEY,
            What::Join => ROTATE_JOIN,
        };
        let recorded = hosted
            .annotation(ESTABLISHED_KEYS)
            .unwrap_or_default()
            .split([',', '-']);
        let request = request_after(
            hosted
                .annotation(key)
                .into_iter()
                .chain(recorded)
                .filter_map(|number| number.parse().ok()),
        );
        cluster
            .annotate(json!({ key: request.to_string() }))
            .await?;
        if patience.no_wait || is_hibernating(&hosted) {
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
        let check = |control_plane: &Value| match what {
            What::EncryptionKey => unfinished_in_guest(control_plane, SECRETS_ENCRYPTED, request),
            What::Certificates | What::Join => {
                unfinished_rollout(control_plane, key, &request.to_string())
            }
            What::Admin => unfinished_rollout(control_plane, key, &request.to_string())
                .or_else(|| unfinished_in_guest(control_plane, ADMIN_REVOKED, request)),
        };
        cluster.wait(&patience, "the rotation", check).await?;
        tell(&match what {
            What::Admin => {
                await_kubeconfig(cluster, &patience).await?;
                format!(
                    "Earlier admin kubeconfigs are refused. The new one: hostplane kubeconfig {name}{}",
                    options.repeated()
                )
            }
            What::Join => {
                await_pools(cluster, &patience, &request.to_string()).await?;
                format!(
                    "Earlier user data of cluster {name} is refused. `hostplane user-data` prints the new."
                )
            }
            What::Certificates => format!("Cluster {name} has new certificates."),
            What::EncryptionKey => format!(
                "Every Secret of cluster {name} is encrypted with {}.",
                rotated_encryption_key(request)
            ),
        });
        Ok(())
    })
}

fn check(hosted: &Value, what: What) -> anyhow::Result<()> {
    if let What::EncryptionKey = what {
        let has_own = !hosted["spec"]["secretEncryption"].is_null();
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
    }
    Ok(())
}

fn unfinished_in_guest(control_plane: &Value, condition: &str, request: u64) -> Option<String> {
    let said = control_plane
        .condition(condition)
        .map(|condition| condition["message"].text());
    match said.filter(|said| said.ends_with(&request.to_string())) {
        Some(_) if holds(control_plane, condition) => None,
        Some(said) => Some(
            complaint(control_plane, "GuestConfigured")
                .unwrap_or(said)
                .into(),
        ),
        None => {
            let idle = "waiting for the next step; if this lasts, the pinned image is too old, and `hostplane repin` helps";
            Some(
                complaint(control_plane, ROLLOUT_COMPLETE)
                    .unwrap_or(idle)
                    .into(),
            )
        }
    }
}

async fn await_pools(cluster: Kept<'_>, patience: &Patience, request: &str) -> anyhow::Result<()> {
    let management = cluster.management;
    let check = async || {
        let pools = management
            .list(&management.namespace, kinds::NODE_POOL)
            .await?;
        let is_behind = |pool: &&Value| {
            pool["spec"]["clusterName"] == cluster.name
                && pool.annotation(ROTATE_JOIN) != Some(request)
        };
        Ok(match pools.iter().find(is_behind) {
            Some(pool) => Step::Waiting(format!("pool {} still has its old token", pool.name())),
            None => Step::Done(()),
        })
    };
    patience.wait_for("the pools", check).await
}

async fn await_kubeconfig(cluster: Kept<'_>, patience: &Patience) -> anyhow::Result<()> {
    let management = cluster.management;
    let check = async || {
        let original = match management
            .secret_entry(&cluster.inside(), "admin-kubeconfig", "kubeconfig")
            .await
        {
            // An owner has waited for the HostedCluster's conditions, which are written after the copy.
            Err(error) if refusal(&error) == Some(403) => return Ok(Step::Done(())),
            found => found?,
        };
        let copy = format!("{}-admin-kubeconfig", cluster.name);
        let is_copied = management
            .secret_entry(&management.namespace, &copy, "kubeconfig")
            .await?
            == original;
        Ok(if is_copied {
            Step::Done(())
        } else {
            Step::Waiting(format!("Secret {copy} is still the old one"))
        })
    };
    patience.wait_for("the new kubeconfig", check).await
}
