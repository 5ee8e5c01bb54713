//! Settings that do less than they say, and are no reason to stop a cluster.

use hostplane_api::FieldError;
use hostplane_api::control_plane::AuthenticationType;
use hostplane_api::fields::{OF_CONTROL_PLANE, is_set};
use hostplane_api::views::Workload;
use hostplane_control_plane::annotations::{self, REQUEST_OVERRIDE};
use hostplane_control_plane::controller::report::Report;
use hostplane_engine::events::Severity;
use hostplane_engine::{kinds, to_json};
use parking_lot::Mutex;

use crate::components;
use crate::config::Config;

/// Those that hold and have been given since the start.
#[derive(Default)]
pub struct Warnings(Mutex<Vec<FieldError>>);

impl Warnings {
    /// Returns those that hold. Each goes once into the log and into an Event.
    pub async fn give(&self, report: &Report<'_>, config: &Config<'_>) -> Vec<FieldError> {
        let current = current(config);

        let given = std::mem::replace(&mut *self.0.lock(), current.clone());
        for warning in current.iter().filter(|warning| !given.contains(warning)) {
            let reason = if warning.field == "spec.fips" {
                "FIPSNotSupported"
            } else {
                "SettingHasNoEffect"
            };
            tracing::warn!(name = config.name, "{warning}");
            report
                .event(Severity::Warning, reason, &warning.to_string())
                .await;
        }
        current
    }
}

pub fn current(config: &Config) -> Vec<FieldError> {
    let authentication = config.authentication().cloned().unwrap_or_default();
    let all = [
        // OpenShift's own programs follow the node's FIPS mode. Ours cannot.
        (
            config.spec.fips == Some(true) && aws_lc_rs::try_fips_mode().is_err(),
            "fips",
            "this build of Hostplane lacks the feature fips: its keys, certificates and proxies do not use a validated module",
        ),
        (
            config.has_oauth() && !authentication.oidc_providers.is_empty(),
            "configuration.authentication.oidcProviders",
            "they count only with the type OIDC",
        ),
        (
            !config.has_oauth() && is_set(&to_json(&config.spec.configuration.oauth)),
            "configuration.oauth",
            "it has no effect while the type of authentication is OIDC",
        ),
        (
            authentication.kind == AuthenticationType::None,
            "configuration.authentication.type",
            "it is None, and the OAuth server runs all the same",
        ),
        (
            !authentication.webhook_token_authenticators.is_empty(),
            "configuration.authentication.webhookTokenAuthenticators",
            "it has no effect in OpenShift 4",
        ),
    ];
    all.into_iter()
        .filter(|(holds, ..)| *holds)
        .map(|(_, path, note)| FieldError::new(format!("spec.{path}"), note))
        .chain(OF_CONTROL_PLANE.unknown_in(&config.object.json()["spec"]))
        .chain(stray_requests(config))
        .collect()
}

/// Overrides for a container that a workload of ours lacks. Other operators read those for their own workloads.
fn stray_requests(config: &Config) -> impl Iterator<Item = FieldError> {
    let is_stray = |(workload, container): &&(String, String)| {
        let live = kinds::WORKLOADS
            .iter()
            .find_map(|kind| config.live.get::<Workload>(&kind.named(workload)))
            .unwrap_or_default();
        let pod = &live.spec.template.spec;
        !pod.containers.is_empty()
            && components::names().any(|name| name.0 == workload)
            && pod.all_containers().all(|one| one.name != *container)
    };
    config
        .annotations
        .requests
        .keys()
        .filter(is_stray)
        .map(|(workload, container)| {
            let field = annotations::field(&format!("{REQUEST_OVERRIDE}{workload}.{container}"));
            FieldError::new(field, format!("{workload} has no such container"))
        })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::Example;

    #[test]
    fn a_setting_without_effect_is_named_and_stops_nothing() {
        assert!(current(&Example::new(json!({})).config().unwrap()).is_empty());
        let example = Example::new(json!({
            "configuration": { "authentication": { "oidcProviders": [{ "name": "a" }] } },
            "monitoring": { "metricsSet": "All" },
            "platform": { "azure": { "topology": "Private" } },
        }));
        let fields: Vec<_> = current(&example.config().unwrap())
            .into_iter()
            .map(|error| error.field)
            .collect();
        assert_eq!(
            fields,
            [
                "spec.configuration.authentication.oidcProviders",
                "spec.monitoring",
                "spec.platform.azure.topology"
            ]
        );
    }
}
