//! What the Nodes of a Kubernetes pool say, by way of the guest's operator.

use hostplane_api::upkeep::KUBELET_VERSIONS;
use hostplane_api::workers::{NodeHealth, PoolSettings};
use hostplane_engine::kinds;
use hostplane_engine::object::Fields;
use semver::Version;

use crate::pool::Pool;

#[derive(Default)]
pub struct Nodes {
    pub health: NodeHealth,
    /// As the kubelets spell them.
    versions: Vec<String>,
}

impl Nodes {
    pub fn of(pool: &Pool) -> Self {
        let settings = pool
            .plane
            .get(&kinds::CONFIG_MAP.named(PoolSettings::config_map(pool.name())))
            .unwrap_or_default();
        let versions = settings
            .annotation(KUBELET_VERSIONS)
            .unwrap_or_default()
            .split_terminator(',');
        let health = settings
            .annotation(NodeHealth::ANNOTATION)
            .and_then(|text| serde_json::from_str(text).ok());
        Self {
            health: health.unwrap_or_default(),
            versions: versions.map(Into::into).collect(),
        }
    }

    /// The versions of the kubelets that do not have this one.
    pub fn other_than(&self, version: &str) -> Option<String> {
        let others = self
            .versions
            .iter()
            .filter(|other| numbers(other) != numbers(version));
        Some(others.map(String::as_str).collect::<Vec<_>>().join(" and "))
            .filter(|text| !text.is_empty())
    }

    /// The version that every kubelet has reached, if that is another than `shown`.
    pub fn correct(&self, shown: &str) -> Option<String> {
        let oldest = self
            .versions
            .iter()
            .filter_map(|version| numbers(version))
            .min();
        oldest
            .filter(|oldest| Some(oldest) != numbers(shown).as_ref())
            .map(|oldest| oldest.to_string())
    }
}

/// Distributions add suffixes of their own.
fn numbers(version: &str) -> Option<Version> {
    version
        .trim_start_matches('v')
        .split(['-', '+'])
        .next()?
        .parse()
        .ok()
}
