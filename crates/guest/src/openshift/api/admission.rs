//! Admission webhooks and policies. Write them through [`super::set_fields`].

use hostplane_engine::Kind;
use serde::Serialize;

use super::LabelSelector;

/// The top-level field of a webhook configuration.
#[derive(Serialize)]
pub struct Webhooks {
    pub webhooks: [Webhook; 1],
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Webhook {
    pub name: &'static str,
    pub admission_review_versions: &'static [&'static str],
    pub client_config: ClientConfig,
    pub failure_policy: &'static str,
    pub side_effects: &'static str,
    pub reinvocation_policy: Option<&'static str>,
    pub object_selector: Option<LabelSelector>,
    pub rules: Vec<Rule>,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ClientConfig {
    pub url: Option<String>,
    pub service: Option<ServiceReference>,
    /// In base64.
    pub ca_bundle: Option<String>,
}

#[derive(Serialize)]
pub struct ServiceReference {
    pub namespace: &'static str,
    pub name: &'static str,
    pub port: Option<u16>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Rule {
    pub api_groups: [&'static str; 1],
    pub api_versions: [&'static str; 1],
    pub resources: Vec<&'static str>,
    pub operations: &'static [&'static str],
    pub scope: Option<&'static str>,
}

impl Rule {
    /// The kinds are of one group, in version `v1`.
    pub fn creation_of(kinds: &[&Kind]) -> Self {
        Self {
            api_groups: [kinds.first().map_or("", |kind| kind.group)],
            api_versions: ["v1"],
            resources: kinds.iter().map(|kind| kind.plural).collect(),
            operations: &["CREATE"],
            scope: None,
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PolicySpec<'a> {
    pub failure_policy: &'static str,
    pub match_constraints: MatchResources,
    pub validations: [Validation<'a>; 1],
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct MatchResources {
    pub match_policy: &'static str,
    pub namespace_selector: LabelSelector,
    pub object_selector: LabelSelector,
    pub resource_rules: [Rule; 1],
}

#[derive(Serialize)]
pub struct Validation<'a> {
    pub expression: &'a str,
    pub message: &'a str,
    pub reason: &'static str,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PolicyBindingSpec<'a> {
    pub policy_name: &'a str,
    pub validation_actions: [&'static str; 1],
}
