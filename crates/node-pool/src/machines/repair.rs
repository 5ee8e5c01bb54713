//! Auto-repair: a MachineHealthCheck named after the pool.

use std::time::Duration;

use hostplane_api::control_plane::PlatformKind;
use hostplane_api::workers::NODE_POOL;
use hostplane_api::{AS_EXPECTED, hypershift};
use hostplane_engine::conditions::Finding;
use hostplane_engine::{Desired, Live, Patch, Step, kinds};
use hostplane_runtime::flags::{parse_duration, respell_duration};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use serde::Serialize;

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
    unhealthy_conditions: [UnhealthyCondition<'a>; 2],
    max_unhealthy: IntOrString,
    node_startup_timeout: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct UnhealthyCondition<'a> {
    #[serde(rename = "type")]
    name: &'a str,
    status: &'a str,
    timeout: &'a str,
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
    let startup = |text: &str| {
        let is_accepted = parse_duration(text)
            .is_ok_and(|timeout| timeout.is_zero() || timeout >= SHORTEST_STARTUP);
        respell_duration(text).ok().filter(|_| is_accepted)
    };
    let amount = |text: &str| match text.parse::<u16>() {
        Ok(count) => Some(IntOrString::Int(count.into())),
        Err(_) => percentage(text).map(|_| IntOrString::String(text.into())),
    };
    let usual_timeout = if pool.spec.platform.kind == PlatformKind::Agent {
        "16m0s"
    } else {
        "8m0s"
    };
    let timeout = setting(pool, TIMEOUT, |text| respell_duration(text).ok());
    let timeout = timeout.as_deref().unwrap_or(usual_timeout);
    let selector = names::selector(pool.infra_id(), &pool.spec.cluster_name, pool.name());
    Patch::new()
        .annotation(NODE_POOL, &*pool.key)
        .spec(&HealthCheck {
            cluster_name: pool.infra_id(),
            selector: LabelSelector {
                match_labels: Some([(selector.clone(), selector)].into()),
                match_expressions: None,
            },
            unhealthy_conditions: ["False", "Unknown"].map(|status| UnhealthyCondition {
                name: "Ready",
                status,
                timeout,
            }),
            max_unhealthy: setting(pool, MAX_UNHEALTHY, amount).unwrap_or(IntOrString::Int(2)),
            node_startup_timeout: setting(pool, STARTUP_TIMEOUT, startup).unwrap_or("20m0s".into()),
        })
}
