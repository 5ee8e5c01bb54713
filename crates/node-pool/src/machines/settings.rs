//! The settings that v1beta1 and v1beta2 spell differently, apart from their spelling.

use std::time::Duration;

use hostplane_api::node_pool::{RollingUpdate, Spec, Strategy, UpgradeType};
use hostplane_runtime::flags::parse_duration;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use serde::Serialize;

/// How a group's machines come and go. A change of these replaces none.
pub struct Lifecycle {
    /// A MachineSet has none.
    pub rollout: Option<Rollout>,
    pub drain_timeout: Option<Duration>,
    pub volume_detach_timeout: Option<Duration>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Rollout {
    #[serde(rename = "type")]
    kind: Strategy,
    rolling_update: Option<RollingUpdate>,
}

/// When a MachineHealthCheck replaces a machine.
pub struct Thresholds {
    /// How long its Node may have one of the [`UNHEALTHY`] conditions.
    pub unhealthy_timeout: Duration,
    pub startup_timeout: Duration,
    pub max_unhealthy: IntOrString,
}

/// The types and statuses of a Node's conditions.
pub const UNHEALTHY: [(&str, &str); 2] = [("Ready", "False"), ("Ready", "Unknown")];

/// The fields of a group's machines, at their place in its spec.
#[derive(Serialize)]
pub struct Templated<S> {
    pub spec: S,
}

impl Lifecycle {
    pub fn of(spec: &Spec) -> Self {
        let timeout = |text: &Option<String>| parse_duration(text.as_deref()?).ok();
        Self {
            rollout: (spec.management.upgrade_type == UpgradeType::Replace).then(|| rollout(spec)),
            drain_timeout: timeout(&spec.node_drain_timeout),
            volume_detach_timeout: timeout(&spec.node_volume_detach_timeout),
        }
    }
}

fn rollout(spec: &Spec) -> Rollout {
    let replace = spec
        .management
        .replace
        .as_ref()
        .filter(|replace| replace.strategy != Some(Strategy::OnDelete));
    let Some(rolling) = replace.and_then(|replace| replace.rolling_update.clone()) else {
        return Rollout {
            kind: Strategy::OnDelete,
            rolling_update: None,
        };
    };
    Rollout {
        kind: Strategy::RollingUpdate,
        rolling_update: Some(RollingUpdate {
            max_surge: rolling.max_surge.or(Some(IntOrString::Int(1))),
            max_unavailable: rolling.max_unavailable.or(Some(IntOrString::Int(0))),
        }),
    }
}
