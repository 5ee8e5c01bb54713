//! The usual companions of a workload.

mod monitors;
mod rights;
mod service;

use hostplane_engine::object::encode_data;
use hostplane_engine::{Data, Kind, Manifest, kinds};
use serde_json::json;

pub use self::monitors::{Monitor, Series};
pub use self::rights::{Right, rule_for_names, rules, service_account};
pub use self::service::Service;
use crate::component::Parts;
use crate::config::Config;

pub fn config_map(name: &str, entries: &[(&str, &str)]) -> Manifest {
    with_entries(kinds::CONFIG_MAP, name, entries)
}

pub fn secret(name: &str, entries: &[(&str, &str)]) -> Manifest {
    with_entries(kinds::SECRET, name, entries)
}

fn with_entries(kind: &'static Kind, name: &str, entries: &[(&str, &str)]) -> Manifest {
    let data: Data = entries
        .iter()
        .map(|&(key, text)| (key.into(), text.into()))
        .collect();
    Manifest::new(kind, name, json!({ "data": encode_data(kind, &data) }))
}

impl Parts {
    /// For the pods labelled `app: NAME`.
    pub fn disruption_budget(&mut self, config: &Config) {
        self.disruption_budget_of(config, self.name.0);
    }

    pub fn disruption_budget_of(&mut self, config: &Config, app: &str) {
        let limit = if config.is_highly_available() {
            "maxUnavailable"
        } else {
            "minAvailable"
        };
        let spec = json!({
            "selector": { "matchLabels": { "app": app } },
            "unhealthyPodEvictionPolicy": "AlwaysAllow",
            limit: 1,
        });
        self.add(Manifest::new(
            kinds::DISRUPTION_BUDGET,
            self.name.0,
            json!({ "spec": spec }),
        ));
    }
}
