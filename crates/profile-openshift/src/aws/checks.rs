//! Whether AWS takes the cluster's tokens, and lets it use its key.

use std::time::Duration;

use anyhow::Context;
use hostplane_api::{ConditionStatus, views};
use hostplane_aws::{Kind, Session};
use hostplane_engine::conditions::Finding;
use hostplane_engine::{Live, Namespace, kinds};
use hostplane_runtime::{describe, kube_client};
use serde::{Deserialize, Serialize};

use super::views::{ControlPlane, SecretEntry};
use super::writes::failure;

pub const IDENTITY: &str = "ValidAWSIdentityProvider";
pub const KEY: &str = "ValidAWSKMSConfig";
pub const API_SERVER: &str = "KubeAPIServerAvailable";
const NO_TOKENS: &str = "Not checked while the API server, which issues the tokens, is unavailable";
const GUEST_LIMIT: Duration = Duration::from_secs(10);

/// False lets the parent operator give up on cleaning, so only a refusal leads to it.
pub async fn identity(session: &Session, object: &Live<ControlPlane>) -> Finding {
    if !object.holds(API_SERVER) {
        return Finding::unknown(NO_TOKENS);
    }
    let client = session.client(&object.aws().region);
    match async { client.afresh().await?.ping().await }.await {
        Ok(()) => Finding::as_expected(""),
        Err(error) if error.kind == Kind::InvalidIdentity => Finding {
            reason: "InvalidIdentityProvider".into(),
            ..failure(error.to_string())
        },
        Err(error) => Finding {
            status: ConditionStatus::Unknown,
            ..failure(error.to_string())
        },
    }
}

/// Takes the same steps as the API server's KMS plugin.
pub async fn key(
    session: &Session,
    namespace: Namespace<'_>,
    object: &Live<ControlPlane>,
) -> Finding {
    let Some(kms) = &object.spec.secret_encryption.kms.aws else {
        return Finding::unknown("No AWS KMS is configured");
    };
    if !object.holds(API_SERVER) {
        return Finding::unknown(NO_TOKENS);
    }
    let token = match plugin_token(namespace, object).await {
        Ok(token) => token,
        Err(error) => {
            let cause = describe(&*error);
            return Finding::unknown(format!(
                "cannot get a token for kube-system/kms-provider: {cause}"
            ));
        }
    };
    let role = kms.auth.as_ref().map_or("", |auth| &auth.aws_kms);
    let key = kms.active_key.as_ref().map_or("", |key| &key.arn);
    let region = match kms.region.as_str() {
        "" => &object.aws().region,
        own => own,
    };
    let plugin = match session.client(region).with_web_identity(role, &token).await {
        Ok(plugin) => plugin,
        Err(error) => {
            let finding = failure(format!("cannot assume {role}: {error}"));
            return if error.is_passing() {
                finding
            } else {
                Finding {
                    reason: "InvalidIAMRole".into(),
                    ..finding
                }
            };
        }
    };
    match plugin.try_key(key).await {
        Ok(()) => Finding::as_expected(""),
        Err(error) => failure(format!("cannot use {key}: {error}")),
    }
}

/// The address in the administrator's kubeconfig of a private cluster resolves only in its VPC.
async fn plugin_token(
    namespace: Namespace<'_>,
    object: &Live<ControlPlane>,
) -> anyhow::Result<String> {
    let SecretEntry { name, key } = &object.spec.kubeconfig;
    let (name, entry) = (name.as_deref(), key.as_deref());
    match mint(
        namespace,
        name.unwrap_or("admin-kubeconfig"),
        entry.unwrap_or("kubeconfig"),
    )
    .await
    {
        Err(error) => mint(namespace, "service-network-admin-kubeconfig", "kubeconfig")
            .await
            .or(Err(error)),
        token => token,
    }
}

async fn mint(namespace: Namespace<'_>, secret: &str, entry: &str) -> anyhow::Result<String> {
    let id = kinds::SECRET.named(secret);
    let live: Live = namespace.get(&id).unwrap_or_default();
    let kubeconfig = live
        .entry_text(entry)
        .with_context(|| format!("waiting for the entry {entry} of {id}"))?;
    let guest = kube_client::from_yaml(&kubeconfig, "control-plane-operator").await?;
    let spec = TokenSpec {
        audiences: ["openshift"],
        expiration_seconds: 600,
    };
    let request =
        http::Request::post("/api/v1/namespaces/kube-system/serviceaccounts/kms-provider/token")
            .header("content-type", "application/json")
            .body(serde_json::to_vec(&TokenRequest { spec })?)?;
    let answer = tokio::time::timeout(GUEST_LIMIT, guest.request_text(request))
        .await
        .context("no answer")??;
    Ok(views::read::<TokenAnswer>(&answer.parse()?).status.token)
}

#[derive(Serialize)]
struct TokenRequest {
    spec: TokenSpec,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct TokenSpec {
    audiences: [&'static str; 1],
    expiration_seconds: u32,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct TokenAnswer {
    status: TokenStatus,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct TokenStatus {
    token: String,
}
