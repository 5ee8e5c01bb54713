//! Asking for a token, and knowing when to ask again.

use std::fmt;
use std::time::Duration;

use anyhow::{Context, ensure};
use jiff::Timestamp;
use kube::Client;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::api;

/// Keeps a wrong clock from turning renewal into a busy loop.
const SOONEST_RENEWAL: Duration = Duration::from_secs(10);

pub struct ServiceAccount<'a> {
    pub namespace: &'a str,
    pub name: &'a str,
}

/// Not `Debug`, so that it cannot reach a log.
pub struct Token {
    pub secret: String,
    pub expires: Timestamp,
    /// By the API server's clock, as `expires` is.
    issued: Option<Timestamp>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct TokenRequest {
    metadata: Metadata,
    status: TokenStatus,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    creation_timestamp: Option<Timestamp>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct TokenStatus {
    token: String,
    expiration_timestamp: Option<Timestamp>,
}

impl ServiceAccount<'_> {
    pub async fn create_if_missing(&self, client: &Client) -> anyhow::Result<()> {
        match api::get(client, &self.path()).await {
            Err(api::Error::NotFound(_)) => {}
            answer => {
                return answer
                    .map(drop)
                    .with_context(|| format!("cannot read {self}"));
            }
        }
        let object = json!({ "apiVersion": "v1", "kind": "ServiceAccount", "metadata": { "name": self.name } });
        match api::post(client, &self.collection(), &object).await {
            Ok(_) => tracing::info!("created {self}"),
            // Another replica was faster.
            Err(api::Error::Conflict(_)) => {}
            Err(error) => return Err(error).with_context(|| format!("cannot create {self}")),
        }
        Ok(())
    }

    pub async fn request_token(&self, client: &Client, audience: &str) -> anyhow::Result<Token> {
        let request = json!({
            "apiVersion": "authentication.k8s.io/v1",
            "kind": "TokenRequest",
            "spec": { "audiences": [audience] },
        });
        let token = async {
            Token::read(&api::post(client, &format!("{}/token", self.path()), &request).await?)
        };
        token
            .await
            .with_context(|| format!("cannot get a token for {self}"))
    }

    fn collection(&self) -> String {
        format!("/api/v1/namespaces/{}/serviceaccounts", self.namespace)
    }

    fn path(&self) -> String {
        format!("{}/{}", self.collection(), self.name)
    }
}

impl fmt::Display for ServiceAccount<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "ServiceAccount {}/{}", self.namespace, self.name)
    }
}

impl Token {
    fn read(answer: &Value) -> anyhow::Result<Self> {
        // serde's error could quote the token.
        let TokenRequest { metadata, status } =
            TokenRequest::deserialize(answer).unwrap_or_default();
        ensure!(!status.token.is_empty(), "the answer holds no token");
        Ok(Self {
            secret: status.token,
            expires: status
                .expiration_timestamp
                .context("the answer holds no expiry")?,
            issued: metadata.creation_timestamp,
        })
    }

    /// 80% of the time left, by whichever of the two clocks leaves less.
    pub fn renew_after(&self, now: Timestamp) -> Duration {
        let now = self.issued.map_or(now, |issued| issued.max(now));
        let left = Duration::try_from(self.expires.duration_since(now)).unwrap_or_default();
        (left / 5 * 4).max(SOONEST_RENEWAL)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn renewal_is_never_late_and_never_at_once() {
        let token = Token::read(&json!({
            "metadata": { "creationTimestamp": "2026-01-01T10:00:00Z" },
            "status": { "token": "a", "expirationTimestamp": "2026-01-01T11:00:00Z" },
        }))
        .unwrap();
        let at = |time: &str| token.renew_after(format!("2026-01-01T{time}:00Z").parse().unwrap());
        assert_eq!(at("10:00"), Duration::from_mins(48));
        assert_eq!(at("10:30"), Duration::from_mins(24));
        assert_eq!(at("07:00"), Duration::from_mins(48));
        assert_eq!(at("12:00"), SOONEST_RENEWAL);
    }

    #[test]
    fn an_answer_without_a_token_or_an_expiry_is_refused() {
        let empty =
            json!({ "status": { "token": "", "expirationTimestamp": "2026-01-01T11:00:00Z" } });
        for answer in [empty, json!({ "status": { "token": "a" } }), json!([])] {
            assert!(Token::read(&answer).is_err());
        }
    }
}
