//! What the Nodes of a Kubernetes pool are told and what they say, by way of the guest's operator.

use hostplane_api::upkeep::KUBELET_VERSIONS;
use hostplane_api::workers::{NODE_POOL, NodeHealth, PoolSettings, SETTINGS_ENTRY};
use hostplane_engine::{Data, Desired, Lister, Live, Patch, Step, kinds};
use semver::Version;

use crate::pool::{Pool, Profile};

#[derive(Default)]
pub struct Nodes {
    pub health: NodeHealth,
    /// As the kubelets spell them.
    versions: Vec<String>,
}

impl Nodes {
    pub fn of(plane: &dyn Lister, pool: &str) -> Self {
        let id = kinds::CONFIG_MAP.named(PoolSettings::config_map(pool));
        let settings: Live = plane.get(&id).unwrap_or_default();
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

/// The ConfigMap with the labels and taints of a Kubernetes pool's Nodes.
pub fn settings(pool: &Pool) -> Option<Step> {
    if pool.profile != Profile::Kubernetes {
        return None;
    }
    let settings = PoolSettings {
        labels: pool.spec.node_labels.clone(),
        taints: pool.spec.taints.clone(),
    };
    let data = Data::from([(SETTINGS_ENTRY.into(), serde_json::to_vec(&settings).ok()?)]);
    let id = kinds::CONFIG_MAP.named(PoolSettings::config_map(pool.name()));
    let fields = Patch::new()
        .label(NODE_POOL, pool.name())
        .annotation(NODE_POOL, &*pool.key)
        .data(id.kind, &data);
    let live = pool.plane.get::<()>(&id);
    Some(Step::new(Desired::new(id).always(fields), live.as_ref()))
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
