//! The spelling of Cluster API from 1.11.
//!
//! A field that is skipped stays as it is, and any other `None` removes its field.

use std::time::Duration;

use hostplane_engine::Patch;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use serde::Serialize;

use super::settings::{Lifecycle, Rollout, Templated, Thresholds, UNHEALTHY};
use crate::views::Group;

#[derive(Serialize)]
struct GroupSpec {
    template: Templated<MachineSpec>,
    #[serde(skip_serializing_if = "Option::is_none")]
    rollout: Option<WithStrategy>,
}

#[derive(Serialize)]
struct WithStrategy {
    strategy: Rollout,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct MachineSpec {
    deletion: Option<Deletion>,
    #[serde(skip_serializing_if = "Option::is_none")]
    min_ready_seconds: Option<u32>,
}

#[derive(Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
struct Deletion {
    node_drain_timeout_seconds: Option<i32>,
    node_volume_detach_timeout_seconds: Option<i32>,
}

pub fn group(lifecycle: Lifecycle, live: Option<&Group>) -> Patch {
    let live = live.map(|live| &live.spec.template.spec);
    let deletion = Deletion {
        node_drain_timeout_seconds: lifecycle.drain_timeout.map(seconds),
        node_volume_detach_timeout_seconds: lifecycle.volume_detach_timeout.map(seconds),
    };
    let has_other = live.is_some_and(|live| live.deletion.node_deletion_timeout_seconds.is_some());
    let spec = MachineSpec {
        // The schema refuses an empty one.
        deletion: Some(deletion).filter(|ours| has_other || *ours != Deletion::default()),
        min_ready_seconds: live
            .is_some_and(|live| live.min_ready_seconds != 0)
            .then_some(0),
    };
    Patch::new().spec(&GroupSpec {
        template: Templated { spec },
        rollout: lifecycle.rollout.map(|strategy| WithStrategy { strategy }),
    })
}

#[derive(Serialize)]
struct HealthCheck {
    checks: Checks,
    remediation: Remediation,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Checks {
    unhealthy_node_conditions: [UnhealthyCondition; 2],
    node_startup_timeout_seconds: i32,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct UnhealthyCondition {
    #[serde(rename = "type")]
    name: &'static str,
    status: &'static str,
    timeout_seconds: i32,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Remediation {
    trigger_if: Trigger,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Trigger {
    unhealthy_less_than_or_equal_to: IntOrString,
}

pub fn health_check(thresholds: Thresholds) -> Patch {
    Patch::new().spec(&HealthCheck {
        checks: Checks {
            unhealthy_node_conditions: UNHEALTHY.map(|(name, status)| UnhealthyCondition {
                name,
                status,
                timeout_seconds: seconds(thresholds.unhealthy_timeout),
            }),
            node_startup_timeout_seconds: seconds(thresholds.startup_timeout),
        },
        remediation: Remediation {
            trigger_if: Trigger {
                unhealthy_less_than_or_equal_to: thresholds.max_unhealthy,
            },
        },
    })
}

/// It rounds up, because a timeout of 0 means none.
fn seconds(timeout: Duration) -> i32 {
    let whole = timeout.as_nanos().div_ceil(1_000_000_000);
    whole.try_into().unwrap_or(i32::MAX)
}

#[cfg(test)]
mod tests {
    use hostplane_api::views::read;
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn a_timeout_never_becomes_none_or_overflows() {
        let timeouts = [0, 500, 90_000, u64::MAX].map(Duration::from_millis);
        assert_eq!(timeouts.map(seconds), [0, 1, 90, i32::MAX]);
    }

    #[test]
    fn the_last_timeout_takes_its_parent_along() {
        let deletion = |stored: Value| {
            let live = read(&json!({ "spec": { "template": { "spec": { "deletion": stored } } } }));
            let none = Lifecycle {
                rollout: None,
                drain_timeout: None,
                volume_detach_timeout: None,
            };
            group(none, Some(&live)).json()["spec"]["template"]["spec"].clone()
        };
        assert_eq!(
            deletion(json!({ "nodeDrainTimeoutSeconds": 9 })),
            json!({ "deletion": null })
        );
        let ours =
            json!({ "nodeDrainTimeoutSeconds": null, "nodeVolumeDetachTimeoutSeconds": null });
        assert_eq!(
            deletion(json!({ "nodeDeletionTimeoutSeconds": 9 })),
            json!({ "deletion": ours })
        );
    }
}
