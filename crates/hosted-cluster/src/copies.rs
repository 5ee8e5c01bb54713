//! Copies of a HostedCluster's Secrets and ConfigMaps, in its control plane's namespace.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, bail};
use hostplane_api::FieldError;
use hostplane_api::upkeep::TRUSTED_SECRETS;
use hostplane_api::views::Labels;
use hostplane_engine::{Component, ComponentName, Lister, Live, Manifest, ObjectId, kinds};
use serde::{Deserialize, Serialize};

use crate::references::{AUDIT_WEBHOOK, KUBEVIRT_KUBECONFIG, PULL_SECRET, Reference};
use crate::{kubeconfig, own_pull_secret};

pub const INWARD: ComponentName = ComponentName("references");
/// Marks a copy, and names its source.
pub const COPY_OF: &str = "hostplane.dev/copy-of";

/// A Secret or a ConfigMap, with its entries as they are stored.
#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
struct Content {
    #[serde(skip_serializing_if = "Option::is_none")]
    data: Option<Labels>,
    #[serde(skip_serializing_if = "Option::is_none")]
    binary_data: Option<Labels>,
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    secret_type: Option<String>,
}

pub struct Inward<'a> {
    /// The name of the namespace of `from`.
    pub home: &'a str,
    pub from: &'a dyn Lister,
    pub to: &'a dyn Lister,
    /// What the control plane writes itself, as far as that is known here.
    pub reserved: &'a BTreeSet<ObjectId>,
    pub is_trusted: bool,
}

/// Only an administrator can say so. Admission never sees what a Secret holds, or comes to hold later.
pub fn trusts_secrets(hosted: &Live) -> bool {
    hosted.annotation(TRUSTED_SECRETS) == Some("true")
}

impl Inward<'_> {
    /// Most copies stay when their reference goes: pods of an older template may still mount it.
    pub fn plan(&self, references: &[Reference]) -> Result<Component, Vec<FieldError>> {
        let (mut copies, mut errors) = (BTreeMap::new(), Vec::new());
        for reference in references {
            let clashes = |other: &&Reference| {
                other.copy == reference.copy && other.source != reference.source
            };
            let copy = match references.iter().find(clashes) {
                Some(other) => Err(anyhow::anyhow!(
                    "its copy and that of {} would both be {}",
                    other.field,
                    other.copy
                )),
                None => self.copy(reference),
            };
            match copy {
                Ok(copy) => drop(copies.insert(&reference.copy, copy)),
                Err(problem) => errors.push(FieldError::new(&reference.field, problem)),
            }
        }
        let objects = copies.into_values().map(Into::into).collect();
        if errors.is_empty() {
            Ok(Component {
                objects,
                ..Component::new(INWARD)
            })
        } else {
            Err(errors)
        }
    }

    fn copy(&self, reference: &Reference) -> anyhow::Result<Manifest> {
        let Reference {
            field,
            source,
            copy,
            entry,
            has_fixed_name,
        } = reference;
        let original = self.from.get::<Content>(source);
        let original = original
            .with_context(|| format!("{source} does not exist in namespace {}", self.home))?;
        let entries = original.data();
        if let Some(entry) = entry.filter(|entry| entries.get(*entry).is_none_or(Vec::is_empty)) {
            bail!("{source} has no entry {entry}");
        }
        if field == AUDIT_WEBHOOK && !self.is_trusted {
            let text = entries
                .get("webhook-kubeconfig")
                .map_or(&[][..], Vec::as_slice);
            kubeconfig::check_runs_nothing(source, text)?;
        }
        if copy.name == KUBEVIRT_KUBECONFIG {
            for text in entries.values() {
                kubeconfig::check_self_contained(source, text)?;
            }
        }
        // HyperShift's operator does not mark its copies, and copies only the entries that it needs.
        let is_unmarked_copy = |live: &Live<Content>| {
            live.owners().is_empty()
                && live
                    .data()
                    .iter()
                    .all(|(key, value)| entries.get(key) == Some(value))
        };
        let may_replace = |live: &Live<Content>| {
            *has_fixed_name || live.annotation(COPY_OF).is_some() || is_unmarked_copy(live)
        };
        let live = self.to.get(copy);
        let is_reserved = self.reserved.contains(copy) || *copy == own_pull_secret::copy();
        if is_reserved || !live.as_ref().is_none_or(may_replace) {
            bail!("the control plane has a {copy} of its own; give yours another name");
        }

        // The type cannot change, and a kubelet reads no other.
        let secret_type = match live {
            _ if *copy != kinds::SECRET.named(PULL_SECRET) => None,
            Some(live) => live.into_view().secret_type,
            None => Some("kubernetes.io/dockerconfigjson".into()),
        };
        let content = Content {
            secret_type,
            ..original.into_view()
        };
        Ok(Manifest::of(copy.kind, &copy.name, &content)
            .annotation(COPY_OF, &format!("{}/{}", self.home, source.name)))
    }
}
