//! The settings of an OpenID provider that the spec lacks: its URLs, and whether it takes passwords.
//!
//! Each comes from an annotation, else from the provider, else from the configuration that is running.

use std::collections::BTreeMap;

use anyhow::{Context as _, anyhow};
use hostplane_api::control_plane::{IdentityProvider, IdentityProviderType, OpenIdProvider};
use hostplane_engine::kinds;
use serde::Deserialize;
use serde_json::Value;

use super::NAME;
use super::files::{CA, CLIENT_SECRET};
use super::providers::{Providers, listed};
use crate::component::waiting;
use crate::components::openshift_config;
use crate::config::Config;
use crate::context::Context;
use crate::lookups::open_id::{Question, Urls};

/// On the server's ConfigMap: [`Providers::issuers`], in JSON.
pub const ISSUERS: &str = "hostplane.dev/issuers";
const OVERRIDES: &str = "idpoverrides.hypershift.openshift.io/";

/// For each fact about a user, the claims in which a token has it.
type Claims = BTreeMap<String, Option<Vec<String>>>;

/// What the server needs to know of a provider beside its block.
pub struct Discovered {
    pub urls: Urls,
    pub claims: Claims,
    pub takes_passwords: bool,
}

pub type Discovery<'a> = &'a mut dyn FnMut(&OpenIdProvider) -> anyhow::Result<Discovered>;

/// For IBM Cloud's IAM, which the spec cannot describe.
#[derive(Default, Deserialize)]
struct Overrides {
    urls: Option<Urls>,
    claims: Option<Claims>,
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
    let question = |(index, entry): (usize, &IdentityProvider)| {
        let (name, block) = (&entry.name, entry.open_id.as_ref()?);
        let Overrides {
            urls, challenge, ..
        } = overrides(config, name).unwrap_or_default();
        let is_first = all[..index].iter().all(|earlier| earlier.name != *name);
        if entry.kind != IdentityProviderType::OpenId
            || !is_first
            || urls.is_some() && challenge.is_some()
        {
            return None;
        }
        let secret =
            String::from_utf8_lossy(&CLIENT_SECRET.content(config, &block.client_secret).ok()??)
                .into_owned();
        let client = challenge
            .is_none()
            .then(|| (block.client_id.clone(), secret));
        let authorities = CA.content(config, &block.ca).ok()?.unwrap_or_default();
        Some((
            name.into(),
            Question {
                issuer: block.issuer.clone(),
                urls,
                client,
                authorities,
            },
        ))
    };
    all.iter().enumerate().filter_map(question).collect()
}

/// Tells `providers` of what went wrong on the way, and of the issuer that was used.
pub fn discover(
    cx: &Context,
    name: &str,
    block: &OpenIdProvider,
    providers: &mut Providers,
) -> anyhow::Result<Discovered> {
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
    let urls = urls.ok_or_else(|| anyhow!(answer.trouble.clone().unwrap_or_default()))?;
    if let Some(trouble) = answer.trouble {
        providers.problems.push(format!(
            "identity provider {name:?} stays in use, but {trouble}"
        ));
    }
    if is_discovered {
        providers.issuers.insert(name.into(), block.issuer.clone());
    }

    let mut claims = claims.unwrap_or_else(|| {
        let own = block.claims.clone().unwrap_or_default();
        let own = [
            ("preferredUsername", own.preferred_username),
            ("name", own.name),
            ("email", own.email),
            ("groups", own.groups),
        ];
        own.map(|(fact, claims)| (fact.into(), Some(claims))).into()
    });
    // Any other claim could change, or pass to another person.
    let id = claims
        .entry("id".into())
        .or_default()
        .get_or_insert_default();
    if id.is_empty() {
        id.push("sub".into());
    }
    let takes_passwords = challenge
        .or(answer.takes_passwords)
        .or(running_challenge)
        .unwrap_or(false);
    Ok(Discovered {
        urls,
        claims,
        takes_passwords,
    })
}

/// The server's configuration, as far as [`running`] reads it.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct RunningFile {
    oauth_config: RunningProviders,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct RunningProviders {
    identity_providers: Vec<RunningEntry>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct RunningEntry {
    name: String,
    challenge: bool,
    provider: RunningSettings,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct RunningSettings {
    #[serde(rename = "clientID")]
    client_id: String,
    /// Read later, so that one provider's incomplete URLs leave the others readable.
    urls: Value,
}

/// What the pods have now, unless the spec has moved to another issuer, which must not get the old
/// one's trust. HyperShift records no issuers, so there the client's ID decides.
fn running(config: &Config, name: &str, block: &OpenIdProvider) -> Option<(Urls, bool)> {
    let config_map = config.live.get::<()>(&kinds::CONFIG_MAP.named(NAME))?;
    let file: RunningFile = openshift_config::running(config, NAME);
    let mut entries = file.oauth_config.identity_providers.into_iter();
    let entry = entries.find(|entry| entry.name == name)?;
    let issuers: BTreeMap<String, String> = config_map
        .annotation(ISSUERS)
        .and_then(|text| serde_json::from_str(text).ok())
        .unwrap_or_default();
    let is_same = match issuers.get(name) {
        Some(issuer) => *issuer == block.issuer,
        None => entry.provider.client_id == block.client_id,
    };
    let urls = Urls::deserialize(entry.provider.urls)
        .ok()
        .filter(|_| is_same)?;
    Some((urls, entry.challenge))
}
