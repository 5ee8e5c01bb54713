//! The labels and taints of Nodes, which travel on their Machines.

use std::collections::BTreeMap;

use hostplane_api::control_plane::PlatformKind;
use hostplane_api::hypershift;
use hostplane_api::node_pool::UpgradeType;
use hostplane_api::views::Labels;
use hostplane_api::workers::{MACHINE_LABEL_PREFIX, MACHINE_TAINTS};
use hostplane_engine::Blocked;
use serde::Serialize;

use crate::checks::is_label_key;
use crate::pool::{Pool, Profile};
use crate::views::exactly;

const GLOBAL_PULL_SECRET: &str = hypershift!("nodepool-globalps-enabled");

/// A Kubernetes pool's labels reach its Nodes through a ConfigMap, where any key fits.
pub fn check(pool: &Pool) -> Result<(), Blocked> {
    match pool
        .spec
        .node_labels
        .keys()
        .find(|key| !is_label_key(&format!("{MACHINE_LABEL_PREFIX}{key}")))
    {
        Some(key) if pool.profile == Profile::OpenShift && pool.has_machines() => {
            Err(Blocked::invalid(format!(
                "spec.nodeLabels: {key:?} is too long for a Machine, where {MACHINE_LABEL_PREFIX} comes before it"
            )))
        }
        _ => Ok(()),
    }
}

/// Our part of the metadata of a Machine, or of the template for one.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Metadata {
    /// `None` removes a label.
    pub labels: BTreeMap<String, Option<String>>,
    pub annotations: BTreeMap<&'static str, String>,
}

impl Metadata {
    pub fn of_machine(pool: &Pool, live_labels: &Labels) -> Self {
        let spec = &pool.spec;
        let mut labels = spec.node_labels.clone();
        if pool.profile == Profile::OpenShift
            && spec.management.upgrade_type == UpgradeType::Replace
            && matches!(spec.platform.kind, PlatformKind::Aws | PlatformKind::Azure)
        {
            labels.insert(GLOBAL_PULL_SECRET.into(), "true".into());
        }
        let managed = labels
            .into_iter()
            .map(|(key, value)| (format!("{MACHINE_LABEL_PREFIX}{key}"), value));
        let managed = managed.filter(|(key, _)| is_label_key(key)).collect();
        let taints = serde_json::to_string(&Some(&spec.taints).filter(|taints| !taints.is_empty()));
        Self {
            labels: exactly(managed, live_labels, |key| {
                key.starts_with(MACHINE_LABEL_PREFIX)
            }),
            annotations: [(MACHINE_TAINTS, taints.unwrap_or_default())].into(),
        }
    }
}
