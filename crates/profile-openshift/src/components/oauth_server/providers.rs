//! `spec.configuration.oauth.identityProviders`.
//!
//! The server does not start if one provider is unusable, so such a one is left out and named in a condition.

use std::collections::BTreeMap;

use anyhow::{Context as _, ensure};
use hostplane_engine::conditions::Finding;
use hostplane_engine::kinds;
use hostplane_engine::object::Fields;

use serde_json::{Value, json};

use super::provider_types::{File, ProviderType, TYPES};
use super::{API_VERSION, open_id};
use crate::config::Config;
use crate::context::Context;
use crate::workload::Volume;
use hostplane_engine::Blocked;

const MAPPING_METHODS: [&str; 4] = ["claim", "lookup", "add", "generate"];

#[derive(Default)]
pub struct Providers {
    /// For the server's configuration.
    pub usable: Vec<Value>,
    /// Each with its folder.
    pub volumes: Vec<(Volume, String)>,
    /// By provider, the issuer from which its URLs came.
    pub issuers: BTreeMap<String, String>,
    /// A first answer, without which the pods would be replaced twice.
    pub awaited: Option<Blocked>,
    pub(super) problems: Vec<String>,
    /// Some provider runs on its earlier settings, and has not been heard from yet.
    pub(super) is_unconfirmed: bool,
}

pub fn listed<'a>(config: &Config<'a>) -> &'a [Value] {
    config
        .field("configuration.oauth.identityProviders")
        .items()
}

impl Providers {
    pub fn new(cx: &Context) -> Self {
        let mut providers = Self::default();
        for (index, entry) in listed(cx).iter().enumerate() {
            match providers.add(cx, index, entry).map_err(Blocked::from) {
                Ok(()) => {}
                Err(awaited) if awaited.is_waiting() => providers.awaited = Some(awaited),
                Err(fault) => {
                    let name = entry["name"].text();
                    providers
                        .problems
                        .push(format!("identity provider {name:?} is left out: {fault}"));
                }
            }
        }
        providers
    }

    /// `None` while it is too early to tell.
    pub fn finding(&self) -> Option<Finding> {
        if !self.problems.is_empty() {
            return Some(Finding::new(
                false,
                "IDPConfigurationError",
                self.problems.join("; "),
            ));
        }
        let is_known = self.awaited.is_none() && !self.is_unconfirmed;
        is_known.then(|| {
            Finding::new(
                true,
                "IDPConfigurationValid",
                "Every identity provider is in use",
            )
        })
    }

    fn add(&mut self, cx: &Context, index: usize, entry: &Value) -> anyhow::Result<()> {
        let name = entry["name"].text();
        ensure!(!name.is_empty(), "it has no name");
        ensure!(
            listed(cx)[..index]
                .iter()
                .all(|earlier| earlier["name"] != name),
            "an earlier one has its name"
        );
        let method = Some(entry["mappingMethod"].text())
            .filter(|method| !method.is_empty())
            .unwrap_or("claim");
        ensure!(
            MAPPING_METHODS.contains(&method),
            "mappingMethod must be one of {}",
            MAPPING_METHODS.join(", ")
        );
        let sort = TYPES
            .iter()
            .find(|known| entry["type"] == known.name)
            .with_context(|| {
                format!(
                    "type must be one of {}",
                    Vec::from_iter(TYPES.iter().map(|known| known.name)).join(", ")
                )
            })?;
        let block = &entry[sort.block];
        ensure!(
            block.is_object(),
            "type {} needs the field {}",
            sort.name,
            sort.block
        );

        let (mut settings, mut volumes) = (passed_on(sort, block)?, Vec::new());
        for file in sort.files {
            if content(cx, file, block)
                .with_context(|| format!("{}.{}", sort.block, file.field))?
                .is_some()
            {
                let (volume, folder) = volume(file, index, block[file.field]["name"].text());
                let setting = file
                    .setting
                    .split('.')
                    .fold(&mut settings, |outer, field| &mut outer[field]);
                *setting = format!("{folder}/{}", file.entry).into();
                volumes.push((volume, folder));
            }
        }
        ensure!(
            settings["certFile"].is_null() == settings["keyFile"].is_null(),
            "tlsClientCert and tlsClientKey need each other"
        );
        let is_set = |field: &str| !block[field].text().is_empty();
        let (challenge, login) = match sort.name {
            "OpenID" => (
                open_id::complete(cx, name, block, &mut settings, self)?,
                true,
            ),
            "RequestHeader" => (is_set("challengeURL"), is_set("loginURL")),
            _ => (sort.takes_passwords, true),
        };
        self.volumes.append(&mut volumes);
        self.usable.push(json!({
            "name": name, "mappingMethod": method, "challenge": challenge, "login": login, "provider": settings,
        }));
        Ok(())
    }
}

fn passed_on(sort: &ProviderType, block: &Value) -> anyhow::Result<Value> {
    for field in sort.required.split_whitespace() {
        ensure!(
            !block[field].text().is_empty(),
            "{}.{field} is not set",
            sort.block
        );
    }
    if sort.name == "LDAP" {
        let scheme = block["url"]
            .text()
            .split_once("://")
            .unwrap_or_default()
            .0
            .to_lowercase();
        ensure!(
            scheme == "ldap" || scheme == "ldaps",
            "ldap.url must begin with ldap:// or ldaps://"
        );
    }
    let mut settings =
        json!({ "apiVersion": API_VERSION, "kind": format!("{}IdentityProvider", sort.kind) });
    if let Some((switch, is_on)) = sort.switch {
        settings[switch] = is_on.into();
    }
    let fields = sort
        .required
        .split_whitespace()
        .chain(sort.optional.split_whitespace());
    fields
        .filter(|field| !block[field].is_null())
        .for_each(|field| settings[field] = block[field].clone());
    Ok(settings)
}

/// `None` if the block does not name the file and need not.
pub fn content(config: &Config, file: &File, block: &Value) -> anyhow::Result<Option<Vec<u8>>> {
    let name = block[file.field]["name"].text();
    if name.is_empty() {
        ensure!(!file.is_required, "it names no {}", file.kind.name);
        return Ok(None);
    }
    let id = file.kind.named(name);
    let content = config.live.entry(&id, file.entry)?;
    let needed = match file.entry {
        "ca.crt" | "tls.crt" => "-----BEGIN CERTIFICATE-----",
        "tls.key" => "PRIVATE KEY-----",
        _ => "",
    };
    ensure!(
        String::from_utf8_lossy(&content).contains(needed),
        "{} of {id} is not in PEM",
        file.entry
    );
    ensure!(
        !content.is_empty() || file.entry != "clientSecret",
        "{} of {id} is empty",
        file.entry
    );
    Ok(Some(content))
}

/// The index is the provider's in the spec, so that a broken one moves no other's files.
fn volume(file: &File, index: usize, source: &str) -> (Volume, String) {
    let (volume, sort) = match file.kind == kinds::SECRET {
        true => (Volume::secret(source), "secret"),
        false => (Volume::config_map(source), "cm"),
    };
    let purpose = file.purpose;
    (
        volume.named(&format!("idp-{sort}-{index}-{purpose}")),
        format!("/etc/oauth/idp/idp_{sort}_{index}_{purpose}"),
    )
}
