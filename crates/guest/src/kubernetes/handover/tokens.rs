//! Secrets that hold a service account's token. Those never expire, and no kubelet renews them.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use hostplane_control_plane::recipes::signing_key;
use hostplane_control_plane::recipes::succession::retired_ids;
use hostplane_engine::{Live, Patch, kinds};
use serde::Deserialize;

use crate::context::Context;

const ENTRY: &str = "token";
/// The API server's label, with a day.
const LAST_USED: &str = "kubernetes.io/legacy-token-last-used";

#[derive(Deserialize)]
struct Header {
    kid: Option<String>,
}

/// Those of a former key with which somebody has logged in. A new token would lock that client out at once.
pub async fn in_use(context: &Context) -> anyhow::Result<Vec<String>> {
    let describe = |secret: Live| {
        Some(format!(
            "Secret {}, last on {}",
            secret.subject(),
            secret.label(LAST_USED)?
        ))
    };
    Ok(outdated(context)
        .await?
        .into_iter()
        .filter_map(describe)
        .collect())
}

/// The controller manager fills in a token that is missing.
pub async fn issue_again(context: &Context) -> anyhow::Result<()> {
    for secret in outdated(context).await? {
        let namespace = context.uncached_guest.namespace(secret.namespace());
        namespace
            .direct()
            .patch(&secret, Patch::new().without_entry(ENTRY))
            .await?;
        tracing::info!(secret = %secret.subject(), "asked for a token of the new key");
    }
    Ok(())
}

async fn outdated(context: &Context) -> anyhow::Result<Vec<Live>> {
    let key: Live = context.home().get(&signing_key::id()).unwrap_or_default();
    let retired = retired_ids(&key.data());
    let all = context.uncached_guest.root();
    let is_outdated = |secret: &Live| {
        secret
            .entry_text(ENTRY)
            .is_some_and(|token| is_of(&token, &retired))
    };
    Ok(all
        .fetch_where(
            kinds::SECRET,
            "type=kubernetes.io/service-account-token",
            &is_outdated,
        )
        .await?)
}

/// One without an ID is older than any key that we have made. One with another ID is of a key in the user's flags.
fn is_of(token: &str, retired: &[String]) -> bool {
    let header = token
        .split_once('.')
        .and_then(|(header, _)| BASE64_URL_SAFE_NO_PAD.decode(header).ok());
    let header = header.and_then(|json| serde_json::from_slice::<Header>(&json).ok());
    header.is_some_and(|Header { kid }| kid.is_none_or(|id| id.is_empty() || retired.contains(&id)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_token_of_a_retired_key_is_outdated() {
        let is = |header| {
            is_of(
                &format!("{}.b.c", BASE64_URL_SAFE_NO_PAD.encode(header)),
                &["old".into()],
            )
        };
        assert!(is(r#"{"kid":"old"}"#) && is(r#"{"kid":""}"#) && is("{}"));
        assert!(!is(r#"{"kid":"new"}"#) && !is("no JSON") && !is_of("", &[]));
    }
}
