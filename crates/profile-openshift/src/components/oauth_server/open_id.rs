//! The settings of an OpenID provider that the spec lacks: its URLs, and whether it takes passwords.
//!
//! Each comes from an annotation, else from the provider, else from the configuration that is running.

use std::collections::BTreeMap;

use anyhow::{Context as _, anyhow};
use hostplane_engine::kinds;
use hostplane_engine::object::Fields;
use serde::Deserialize;
use serde_json::{Value, json};

use super::NAME;
use super::provider_types::{CA, CLIENT_SECRET, OPEN_ID};
use super::providers::{Providers, content, listed};
use crate::component::waiting;
use crate::components::openshift_config;
use crate::config::Config;
use crate::context::Context;
use crate::lookups::open_id::{Question, Urls};

/// On the server's ConfigMap: [`Providers::issuers`], in JSON.
pub const ISSUERS: &str = "hostplane.dev/issuers";
const OVERRIDES: &str = "idpoverrides.hypershift.openshift.io/";

/// For IBM Cloud's IAM, which the spec cannot describe.
#[derive(Default, Deserialize)]
struct Overrides {
    urls: Option<Urls>,
    claims: Option<BTreeMap<String, Option<Vec<String>>>>,
    challenge: Option<bool>,
}

fn overrides(config: &Config, name: &str) -> anyhow::Result<Overrides> {
    let key = format!("{OVERRIDES}{name}");
    let read = |text| {
        let overrides: Overrides =
            hostplane_api::parse_at(&serde_json::from_str(text)?, "its value")?;
        overrides
            .urls
            .iter()
            .try_for_each(Urls::check)
            .map(|()| overrides)
    };
    config
        .annotation(&key)
        .map_or(Ok(Overrides::default()), read)
        .context(format!("annotation {key}"))
}

/// By the provider's name. One that lacks a Secret or ConfigMap is not asked.
pub fn questions(config: &Config) -> Vec<(String, Question)> {
    let all = if config.has_oauth() {
        listed(config)
    } else {
        &[]
    };
    let question = |(index, entry): (usize, &Value)| {
        let (name, block) = (entry["name"].text(), &entry[OPEN_ID.block]);
        let Overrides {
            urls, challenge, ..
        } = overrides(config, name).unwrap_or_default();
        let is_first = all[..index].iter().all(|earlier| earlier["name"] != name);
        if entry["type"] != OPEN_ID.name || !is_first || urls.is_some() && challenge.is_some() {
            return None;
        }
        let secret =
            String::from_utf8_lossy(&content(config, &CLIENT_SECRET, block).ok()??).into_owned();
        let client = challenge
            .is_none()
            .then(|| (block["clientID"].text().into(), secret));
        let authorities = content(config, &CA, block).ok()?.unwrap_or_default();
        Some((
            name.into(),
            Question {
                issuer: block["issuer"].text().into(),
                urls,
                client,
                authorities,
            },
        ))
    };
    all.iter().enumerate().filter_map(question).collect()
}

/// Adds the URLs and claims to `settings`, and returns whether the provider takes passwords.
pub fn complete(
    cx: &Context,
    name: &str,
    block: &Value,
    settings: &mut Value,
    providers: &mut Providers,
) -> anyhow::Result<bool> {
    let Overrides {
        urls,
        claims,
        challenge,
    } = overrides(cx, name).unwrap_or_else(|fault| {
        providers.problems.push(format!(
            "identity provider {name:?} goes without its {fault:#}"
        ));
        Overrides::default()
    });
    let (answer, running) = (cx.lookups.open_id.get(name), running(cx, name, block));
    if answer.is_none() && (urls.is_none() || challenge.is_none()) {
        running
            .as_ref()
            .ok_or_else(|| waiting(format!("the answer of identity provider {name:?}")))?;
        providers.is_unconfirmed = true;
    }
    let (answer, (running_urls, running_challenge)) =
        (answer.cloned().unwrap_or_default(), running.unzip());
    let is_discovered = urls.is_none();
    let urls = urls.or(answer.urls).or(running_urls);
    let Urls {
        authorize,
        token,
        user_info,
    } = urls.ok_or_else(|| anyhow!(answer.trouble.clone().unwrap_or_default()))?;
    if let Some(trouble) = answer.trouble {
        providers.problems.push(format!(
            "identity provider {name:?} stays in use, but {trouble}"
        ));
    }
    if is_discovered {
        providers
            .issuers
            .insert(name.into(), block["issuer"].text().into());
    }

    settings["urls"] = json!({ "authorize": authorize, "token": token, "userInfo": user_info });
    settings["claims"] = match claims {
        Some(claims) => json!(claims),
        None => ["preferredUsername", "name", "email", "groups"]
            .map(|claim| (claim, block["claims"][claim].clone()))
            .into_iter()
            .collect(),
    };
    // Any other claim could change, or pass to another person.
    if settings["claims"]["id"].items().is_empty() {
        settings["claims"]["id"] = json!(["sub"]);
    }
    Ok(challenge
        .or(answer.takes_passwords)
        .or(running_challenge)
        .unwrap_or(false))
}

/// What the pods have now, unless the spec has moved to another issuer, which must not get the old
/// one's trust. HyperShift records no issuers, so there the client's ID decides.
fn running(config: &Config, name: &str, block: &Value) -> Option<(Urls, bool)> {
    let config_map = config.live.get(&kinds::CONFIG_MAP.named(NAME))?;
    let file = openshift_config::running(config, NAME);
    let entry = file["oauthConfig"]["identityProviders"]
        .items()
        .iter()
        .find(|entry| entry["name"] == name)?;
    let issuers: Value = config_map
        .annotation(ISSUERS)
        .and_then(|text| text.parse().ok())
        .unwrap_or_default();
    let is_same = match issuers.get(name) {
        Some(issuer) => *issuer == block["issuer"],
        None => entry["provider"]["clientID"] == block["clientID"],
    };
    let urls = Urls::deserialize(&entry["provider"]["urls"])
        .ok()
        .filter(|_| is_same)?;
    Some((urls, entry["challenge"] == true))
}
