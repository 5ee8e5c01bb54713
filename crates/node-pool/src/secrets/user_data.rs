//! The Ignition config with which a machine boots. It only points at ignition-server.

use base64::prelude::{BASE64_STANDARD, Engine};
use hostplane_api::node_pool::{USER_DATA, USER_DATA_ENTRY, user_data_copy};
use hostplane_api::workers::{NODE_POOL, token};
use hostplane_engine::kinds;
use hostplane_engine::object::{Fields, controller_reference};
use hostplane_ignition::Proxy;
use serde_json::{Value, json};

use super::{Endpoint, text_of};

use crate::names;
use crate::pool::{Pool, secrets_of};
use hostplane_engine::patch::{self, without_empty_fields};

const HEADERS: &str = "/ignition/config/merge/0/httpHeaders";

pub async fn write(
    pool: &Pool<'_>,
    endpoint: &Endpoint,
    hash: &str,
    token_secret: &Value,
) -> anyhow::Result<()> {
    let authority = format!(
        "data:text/plain;base64,{}",
        BASE64_STANDARD.encode(&endpoint.authority)
    );
    let Proxy {
        http,
        https,
        exempt,
    } = Proxy::of(pool.hosted_cluster);
    let config = without_empty_fields(&json!({ "ignition": {
        "version": "3.2.0",
        "security": { "tls": { "certificateAuthorities": [{ "source": authority }] } },
        "proxy": { "httpProxy": http, "httpsProxy": https, "noProxy": exempt },
        "config": { "merge": [{
            "source": format!("https://{}/ignition", endpoint.address),
            "httpHeaders": [
                { "name": "Authorization", "value": bearer(token_secret) },
                { "name": "NodePool", "value": pool.key },
                { "name": "TargetConfigVersionHash", "value": hash },
            ],
        }]},
    }}));
    let name = names::user_data(pool.name(), hash);
    let live = pool.plane.get(&kinds::SECRET.named(&name));
    let mut wanted = json!({
        "metadata": { "annotations": { NODE_POOL: pool.key } },
        "immutable": false,
        // The entry itself is base64, as OpenShift's machine API reads it.
        "data": { "disableTemplating": BASE64_STANDARD.encode(BASE64_STANDARD.encode("true")) },
    });
    if live
        .as_ref()
        .map(|live| without_empty_fields(&config_in(live)))
        .as_ref()
        != Some(&config)
    {
        wanted["data"][USER_DATA_ENTRY] = BASE64_STANDARD.encode(config.to_string()).into();
    }
    patch::ensure(pool.plane, kinds::SECRET, &name, live.as_ref(), &wanted)
        .await
        .map(drop)
}

/// Keeps each user data in step with its token, which ignition-server rotates. It needs nothing
/// from the spec, so machines still boot while that is invalid or paused.
pub async fn follow_tokens(pool: &Pool<'_>) -> anyhow::Result<()> {
    let secrets = secrets_of(pool.plane, &pool.key);
    for user_data in secrets
        .iter()
        .filter(|secret| names::is_user_data(secret.name()))
    {
        let name = names::token(pool.name(), names::hash_of(user_data.name()));
        let Some(bearer) = secrets
            .iter()
            .find(|secret| secret.name() == name)
            .and_then(bearer)
        else {
            continue;
        };
        let mut config = config_in(user_data);
        let mut headers = config
            .pointer_mut(HEADERS)
            .and_then(Value::as_array_mut)
            .into_iter()
            .flatten();
        if let Some(header) =
            headers.find(|header| header["name"] == "Authorization" && header["value"] != bearer)
        {
            header["value"] = bearer.into();
            let wanted =
                json!({ "data": { USER_DATA_ENTRY: BASE64_STANDARD.encode(config.to_string()) } });
            patch::converge(pool.plane, kinds::SECRET, user_data, &wanted).await?;
        }
    }
    Ok(())
}

/// Keeps the owner's copy of the user data `offered`. A Secret of that name that is not ours stays.
pub async fn copy_for_owner(pool: &Pool<'_>, offered: Option<&str>) -> anyhow::Result<()> {
    let original = offered
        .filter(|_| !pool.has_machines())
        .and_then(|name| pool.plane.get(&kinds::SECRET.named(name)));
    let id = kinds::SECRET.named(user_data_copy(pool.name()));
    let live = pool.home.get(&id);
    let is_ours = live
        .as_ref()
        .is_none_or(|live| live.annotation(NODE_POOL) == Some(&pool.key));
    if let Some(original) = original.filter(|_| is_ours) {
        let annotations = json!({ NODE_POOL: pool.key, USER_DATA: original.name() });
        let owners = [controller_reference(kinds::NODE_POOL, pool.object)];
        let data = json!({ USER_DATA_ENTRY: original["data"][USER_DATA_ENTRY] });
        let wanted = json!({ "metadata": { "annotations": annotations, "ownerReferences": owners }, "data": data });
        patch::ensure(pool.home, id.kind, &id.name, live.as_ref(), &wanted).await?;
    }
    Ok(())
}

fn bearer(token_secret: &Value) -> Option<String> {
    text_of(token_secret, token::TOKEN)
        .map(|token| format!("Bearer {}", BASE64_STANDARD.encode(token)))
}

fn config_in(user_data: &Value) -> Value {
    text_of(user_data, USER_DATA_ENTRY)
        .and_then(|text| serde_json::from_str(&text).ok())
        .unwrap_or_default()
}
