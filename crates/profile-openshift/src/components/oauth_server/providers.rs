//! `spec.configuration.oauth.identityProviders`.
//!
//! The server does not start if one provider is unusable, so such a one is left out and named in a condition.

use std::collections::BTreeMap;

use anyhow::{bail, ensure};
use hostplane_api::control_plane::{IdentityProvider, MappingMethod};
use hostplane_engine::Blocked;
use hostplane_engine::conditions::Finding;
use hostplane_objects::Volume;
use serde::Serialize;

use super::files::Files;
use super::open_id;
use super::provider_types::{Settings, Translated, translate};
use crate::config::Config;
use crate::config::written;
use crate::context::Context;

/// One provider in the server's configuration.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    name: String,
    mapping_method: MappingMethod,
    challenge: bool,
    login: bool,
    provider: Settings,
}

#[derive(Default)]
pub struct Providers {
    /// For the server's configuration.
    pub usable: Vec<Entry>,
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

pub fn listed<'a>(config: &'a Config) -> &'a [IdentityProvider] {
    config
        .oauth_settings()
        .map_or(&[], |oauth| &oauth.identity_providers)
}

impl Providers {
    pub fn new(cx: &Context) -> Self {
        let mut providers = Self::default();
        let written = cx.written().configuration.oauth.identity_providers;
        for (index, (entry, written)) in listed(cx).iter().zip(&written).enumerate() {
            match providers
                .add(cx, index, entry, written)
                .map_err(Blocked::from)
            {
                Ok(()) => {}
                Err(awaited) if awaited.is_waiting() => providers.awaited = Some(awaited),
                Err(fault) => {
                    let name = &entry.name;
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

    fn add(
        &mut self,
        cx: &Context,
        index: usize,
        entry: &IdentityProvider,
        written: &written::IdentityProvider,
    ) -> anyhow::Result<()> {
        let name = &entry.name;
        ensure!(!name.is_empty(), "it has no name");
        ensure!(
            listed(cx)[..index]
                .iter()
                .all(|earlier| earlier.name != *name),
            "an earlier one has its name"
        );
        let mapping_method = match &entry.mapping_method {
            MappingMethod::Unset => MappingMethod::Claim,
            MappingMethod::Other(_) => {
                bail!("mappingMethod must be one of claim, lookup, add, generate")
            }
            known => known.clone(),
        };
        let mut files = Files {
            config: cx,
            index,
            block: "",
            volumes: Vec::new(),
        };
        let Translated {
            settings,
            challenge,
            login,
        } = translate(entry, written, &mut files, &mut |block| {
            open_id::discover(cx, name, block, self)
        })?;
        self.volumes.append(&mut files.volumes);
        self.usable.push(Entry {
            name: name.clone(),
            mapping_method,
            challenge,
            login,
            provider: settings,
        });
        Ok(())
    }
}
