//! Settings that do less than they say, and are no reason to stop a cluster.

use std::collections::BTreeSet;

use hostplane_control_plane::controller::report::Report;
use hostplane_reconcile::events::{self, Severity};
use hostplane_reconcile::patch::is_empty;
use parking_lot::Mutex;

use crate::config::Config;

/// Those that hold and have been given since the start.
#[derive(Default)]
pub struct Warnings(Mutex<BTreeSet<Warning>>);

/// A reason and a note.
type Warning = (&'static str, &'static str);

impl Warnings {
    /// Each goes once into the log and into an Event.
    pub async fn give(&self, report: &Report<'_>, config: &Config<'_>) {
        let current = current(config);
        let given = std::mem::replace(&mut *self.0.lock(), current.clone());
        for (reason, note) in current.difference(&given) {
            tracing::warn!(name = config.name, "{note}");
            events::publish(report.namespace, &report.object, Severity::Warning, reason, note).await;
        }
    }
}

fn current(config: &Config) -> BTreeSet<Warning> {
    const UNUSED: &str = "SettingHasNoEffect";
    let is_set = |path: &str| !is_empty(config.field(&format!("configuration.{path}")));
    let all = [
        // OpenShift's own programs follow the node's FIPS mode. Ours cannot.
        (
            config.field("fips") == true && aws_lc_rs::try_fips_mode().is_err(),
            "FIPSNotSupported",
            "spec.fips is true, but this build of Hostplane lacks the feature fips: its keys, \
             certificates and proxies do not use a validated module",
        ),
        (
            config.has_oauth() && is_set("authentication.oidcProviders"),
            UNUSED,
            "spec.configuration.authentication.oidcProviders count only with the type OIDC",
        ),
        (
            !config.has_oauth() && is_set("oauth"),
            UNUSED,
            "spec.configuration.oauth has no effect while the type of authentication is OIDC",
        ),
        (
            config.field("configuration.authentication.type") == "None",
            UNUSED,
            "spec.configuration.authentication.type is None, and the OAuth server runs all the same",
        ),
        (
            is_set("authentication.webhookTokenAuthenticators"),
            UNUSED,
            "spec.configuration.authentication.webhookTokenAuthenticators has no effect in OpenShift 4",
        ),
    ];
    all.into_iter().filter(|(holds, ..)| *holds).map(|(_, reason, note)| (reason, note)).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::Example;

    #[test]
    fn a_provider_that_is_not_switched_on_is_pointed_out() {
        assert!(current(&Example::new(json!({})).config().unwrap()).is_empty());
        let example = Example::new(
            json!({ "configuration": { "authentication": { "oidcProviders": [{ "name": "a" }] } } }),
        );
        assert!(current(&example.config().unwrap()).iter().any(|(_, note)| note.contains("oidcProviders")));
    }
}
