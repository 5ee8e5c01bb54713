//! The spelling of Cluster API before 1.11.
//!
//! A field that is skipped stays as it is, and any other `None` removes its field.

use hostplane_engine::Patch;
use hostplane_runtime::flags::spell_duration;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use serde::Serialize;

use super::settings::{Lifecycle, Rollout, Templated, Thresholds, UNHEALTHY};
use crate::views::Group;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct GroupSpec {
    template: Templated<MachineSpec>,
    #[serde(skip_serializing_if = "Option::is_none")]
    min_ready_seconds: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    strategy: Option<Rollout>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct MachineSpec {
    node_drain_timeout: Option<String>,
    node_volume_detach_timeout: Option<String>,
}

pub fn group(lifecycle: Lifecycle, live: Option<&Group>) -> Patch {
    let spec = MachineSpec {
        node_drain_timeout: lifecycle.drain_timeout.map(spell_duration),
        node_volume_detach_timeout: lifecycle.volume_detach_timeout.map(spell_duration),
    };
    Patch::new().spec(&GroupSpec {
        template: Templated { spec },
        // Go leaves this zero out when it writes a MachineSet back.
        min_ready_seconds: live
            .is_none_or(|live| live.spec.min_ready_seconds != 0)
            .then_some(0),
        strategy: lifecycle.rollout,
    })
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct HealthCheck {
    unhealthy_conditions: [UnhealthyCondition; 2],
    max_unhealthy: IntOrString,
    node_startup_timeout: String,
}

#[derive(Serialize)]
struct UnhealthyCondition {
    #[serde(rename = "type")]
    name: &'static str,
    status: &'static str,
    timeout: String,
}

pub fn health_check(thresholds: Thresholds) -> Patch {
    Patch::new().spec(&HealthCheck {
        unhealthy_conditions: UNHEALTHY.map(|(name, status)| UnhealthyCondition {
            name,
            status,
            timeout: spell_duration(thresholds.unhealthy_timeout),
        }),
        max_unhealthy: thresholds.max_unhealthy,
        node_startup_timeout: spell_duration(thresholds.startup_timeout),
    })
}
