//! Settings that do less than they say, and are no reason to stop a cluster.

use hostplane_api::FieldError;
use hostplane_api::fields::{OF_CONTROL_PLANE, is_set};
use hostplane_control_plane::annotations::{self, REQUEST_OVERRIDE};
use hostplane_control_plane::controller::report::Report;
use hostplane_engine::events::Severity;
use hostplane_engine::kinds;
use hostplane_engine::object::Fields;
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

fn current(config: &Config) -> Vec<FieldError> {
    let if_set = |path| is_set(config.field(path)).then_some(path);
    let all = [
        // OpenShift's own programs follow the node's FIPS mode. Ours cannot.
        (
            if_set("fips").filter(|_| aws_lc_rs::try_fips_mode().is_err()),
            "this build of Hostplane lacks the feature fips: its keys, certificates and proxies do not use a validated module",
        ),
        (
            if_set("configuration.authentication.oidcProviders").filter(|_| config.has_oauth()),
            "they count only with the type OIDC",
        ),
        (
            if_set("configuration.oauth").filter(|_| !config.has_oauth()),
            "it has no effect while the type of authentication is OIDC",
        ),
        (
            Some("configuration.authentication.type").filter(|path| config.field(path) == "None"),
            "it is None, and the OAuth server runs all the same",
        ),
        (
            if_set("configuration.authentication.webhookTokenAuthenticators"),
            "it has no effect in OpenShift 4",
        ),
    ];
    let known = all
        .into_iter()
        .filter_map(|(path, note)| Some(FieldError::new(format!("spec.{}", path?), note)));
    known
        .chain(OF_CONTROL_PLANE.unknown_in(&config.object["spec"]))
        .chain(stray_requests(config))
        .collect()
}

/// Overrides for a container that a workload of ours lacks. Other operators read those for their own workloads.
fn stray_requests(config: &Config) -> impl Iterator<Item = FieldError> {
    let is_stray = |(workload, container): &&(String, String)| {
        let live = kinds::WORKLOADS
            .iter()
            .find_map(|kind| config.live.get(&kind.named(workload)))
            .unwrap_or_default();
        let pod = &live["spec"]["template"]["spec"];
        let mut all = pod["containers"]
            .items()
            .iter()
            .chain(pod["initContainers"].items());
        !pod.is_null()
            && components::names().any(|name| name.0 == workload)
            && all.all(|one| one["name"] != **container)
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
