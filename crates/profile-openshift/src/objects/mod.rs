//! The usual companions of a workload.

mod monitors;
mod rights;

use hostplane_engine::{Data, Kind, Manifest, kinds};
use hostplane_objects::{DisruptionBudget, selector};

pub use self::monitors::{Scrape, Series};
pub use self::rights::service_account;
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
    Manifest::with_data(kind, name, &data)
}

impl Parts {
    /// For the pods labelled `app: NAME`.
    pub fn disruption_budget(&mut self, config: &Config) {
        self.disruption_budget_of(config, self.name.0);
    }

    pub fn disruption_budget_of(&mut self, config: &Config, app: &str) {
        let budget = DisruptionBudget::new(self.name.0, selector("app", app)).evicts_unhealthy();
        self.add(match config.is_highly_available() {
            true => budget.max_unavailable(1),
            false => budget.min_available(1),
        });
    }
}
