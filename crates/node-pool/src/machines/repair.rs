//! Auto-repair: a MachineHealthCheck named after the pool.

use std::time::Duration;

use hostplane_api::capi::Version;
use hostplane_api::control_plane::PlatformKind;
use hostplane_api::workers::NODE_POOL;
use hostplane_api::{AS_EXPECTED, hypershift};
use hostplane_engine::conditions::Finding;
use hostplane_engine::{Desired, Live, Patch, Step, kinds};
use hostplane_runtime::flags::parse_duration;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use serde::Serialize;

use super::settings::Thresholds;
use super::{v1beta1, v1beta2};
use crate::checks::percentage;
use crate::names;
use crate::pool::Pool;

const TIMEOUT: &str = hypershift!("machine-health-check-timeout");
const STARTUP_TIMEOUT: &str = hypershift!("machine-health-check-node-startup-timeout");
const MAX_UNHEALTHY: &str = hypershift!("machine-health-check-max-unhealthy");

/// Cluster API refuses less.
const SHORTEST_STARTUP: Duration = Duration::from_secs(30);

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct HealthCheck<'a> {
    cluster_name: &'a str,
    selector: LabelSelector,
}

pub fn live(pool: &Pool) -> Option<Live> {
    // HyperShift does not annotate its own.
    let is_ours = |check: &Live| {
        check
            .annotation(NODE_POOL)
            .is_none_or(|key| key == pool.key)
    };
    pool.plane
        .get(&kinds::MACHINE_HEALTH_CHECK.named(pool.name()))
        .filter(is_ours)
}

/// The step, if there is one, and the condition that holds once it is taken.
pub fn plan(pool: &Pool, has_reached_ignition: bool) -> (Option<Step>, Finding) {
    let state = |is_on, message| Finding::new(is_on, AS_EXPECTED, message);
    let live = live(pool);
    if !pool.spec.management.auto_repair {
        (live.as_ref().map(Step::delete), state(false, ""))
    } else if live.is_some() || has_reached_ignition {
        let desired =
            Desired::new(kinds::MACHINE_HEALTH_CHECK.named(pool.name())).always(fields(pool));
        (Some(Step::new(desired, live.as_ref())), state(true, ""))
    } else {
        // Where no machine can reach ignition-server, repair would replace them for ever.
        (
            None,
            state(
                false,
                "waiting for a machine to reach the ignition endpoint",
            ),
        )
    }
}

/// The pool's annotation, or else the HostedCluster's. One that cannot be read is passed over.
fn setting<T>(pool: &Pool, key: &str, read: fn(&str) -> Option<T>) -> Option<T> {
    let texts = [
        pool.object.annotation(key),
        pool.hosted_cluster.annotation(key),
    ];
    texts.into_iter().flatten().find_map(read)
}

fn fields(pool: &Pool) -> Patch {
    let spell = match Version::of(pool.plane.as_served(kinds::MACHINE_HEALTH_CHECK)) {
        Version::V1Beta1 => v1beta1::health_check,
        Version::V1Beta2 => v1beta2::health_check,
    };
    let selector = names::selector(pool.infra_id(), &pool.spec.cluster_name, pool.name());
    spell(thresholds(pool))
        .annotation(NODE_POOL, &*pool.key)
        .spec(&HealthCheck {
            cluster_name: pool.infra_id(),
            selector: LabelSelector {
                match_labels: Some([(selector.clone(), selector)].into()),
                match_expressions: None,
            },
        })
}

fn thresholds(pool: &Pool) -> Thresholds {
    let startup = |text: &str| {
        let timeout = parse_duration(text).ok();
        timeout.filter(|timeout| timeout.is_zero() || *timeout >= SHORTEST_STARTUP)
    };
    let amount = |text: &str| match text.parse::<u16>() {
        Ok(count) => Some(IntOrString::Int(count.into())),
        Err(_) => percentage(text).map(|_| IntOrString::String(text.into())),
    };
    let usual_timeout = match pool.spec.platform.kind {
        PlatformKind::Agent => Duration::from_mins(16),
        _ => Duration::from_mins(8),
    };
    Thresholds {
        unhealthy_timeout: setting(pool, TIMEOUT, |text| parse_duration(text).ok())
            .unwrap_or(usual_timeout),
        startup_timeout: setting(pool, STARTUP_TIMEOUT, startup).unwrap_or(Duration::from_mins(20)),
        max_unhealthy: setting(pool, MAX_UNHEALTHY, amount).unwrap_or(IntOrString::Int(2)),
    }
}
