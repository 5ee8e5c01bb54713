//! Whether AWS takes the cluster's tokens, and lets it use its key.

use std::time::Duration;

use anyhow::Context;
use hostplane_api::ConditionStatus;
use hostplane_aws::{Kind, Session};
use hostplane_engine::conditions::Finding;
use hostplane_engine::object::{self, Fields};
use hostplane_engine::{Namespace, kinds};
use hostplane_runtime::{describe, kube_client};
use serde_json::{Value, json};

use super::{holds, site, trouble};

pub const IDENTITY: &str = "ValidAWSIdentityProvider";
pub const KEY: &str = "ValidAWSKMSConfig";
pub const API_SERVER: &str = "KubeAPIServerAvailable";
const NO_TOKENS: &str = "Not checked while the API server, which issues the tokens, is unavailable";
const GUEST_LIMIT: Duration = Duration::from_secs(10);

/// False lets the parent operator give up on cleaning, so only a refusal leads to it.
pub async fn identity(session: &Session, object: &Value) -> Finding {
    if !holds(object, API_SERVER) {
        return Finding::unknown(NO_TOKENS);
    }
    match async {
        session
            .client(site::region(object))
            .afresh()
            .await?
            .ping()
            .await
    }
    .await
    {
        Ok(()) => Finding::as_expected(""),
        Err(error) if error.kind == Kind::InvalidIdentity => Finding {
            reason: "InvalidIdentityProvider".into(),
            ..trouble(error.to_string())
        },
        Err(error) => Finding {
            status: ConditionStatus::Unknown,
            ..trouble(error.to_string())
        },
    }
}

/// Takes the same steps as the API server's KMS plugin.
pub async fn key(session: &Session, namespace: Namespace<'_>, object: &Value) -> Finding {
    let kms = &object["spec"]["secretEncryption"]["kms"]["aws"];
    if kms.is_null() {
        return Finding::unknown("No AWS KMS is configured");
    }
    if !holds(object, API_SERVER) {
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
    let (role, key) = (kms["auth"]["awsKms"].text(), kms["activeKey"]["arn"].text());
    let region = kms["region"]
        .as_str()
        .filter(|region| !region.is_empty())
        .unwrap_or(site::region(object));
    let plugin = match session.client(region).with_web_identity(role, &token).await {
        Ok(plugin) => plugin,
        Err(error) => {
            let finding = trouble(format!("cannot assume {role}: {error}"));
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
        Err(error) => trouble(format!("cannot use {key}: {error}")),
    }
}

/// The address in the administrator's kubeconfig of a private cluster resolves only in its VPC.
async fn plugin_token(namespace: Namespace<'_>, object: &Value) -> anyhow::Result<String> {
    let chosen = &object["spec"]["kubeconfig"];
    let (name, entry) = (chosen["name"].as_str(), chosen["key"].as_str());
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
    let mut data = object::data(id.kind, &namespace.get(&id).unwrap_or_default());
    let kubeconfig = data
        .remove(entry)
        .with_context(|| format!("waiting for the entry {entry} of {id}"))?;
    let guest = kube_client::from_yaml(
        &String::from_utf8_lossy(&kubeconfig),
        "control-plane-operator",
    )
    .await?;
    let body = json!({ "spec": { "audiences": ["openshift"], "expirationSeconds": 600 } });
    let request =
        http::Request::post("/api/v1/namespaces/kube-system/serviceaccounts/kms-provider/token")
            .header("content-type", "application/json")
            .body(body.to_string().into_bytes())?;
    let answer = tokio::time::timeout(GUEST_LIMIT, guest.request_text(request))
        .await
        .context("no answer")??;
    Ok(serde_json::from_str::<Value>(&answer)?["status"]["token"]
        .text()
        .into())
}
