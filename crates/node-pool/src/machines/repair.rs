//! Auto-repair: a MachineHealthCheck named after the pool.

use std::time::Duration;

use hostplane_api::control_plane::PlatformKind;
use hostplane_api::hypershift;
use hostplane_api::workers::NODE_POOL;
use hostplane_engine::kinds;
use hostplane_engine::object::Fields;
use hostplane_engine::patch;
use hostplane_runtime::flags::{parse_duration, respell_duration};
use serde_json::{Value, json};

use crate::checks::percentage;
use crate::names;
use crate::pool::Pool;
use crate::report::{Halt, Report, condition};

const TIMEOUT: &str = hypershift!("machine-health-check-timeout");
const STARTUP_TIMEOUT: &str = hypershift!("machine-health-check-node-startup-timeout");
const MAX_UNHEALTHY: &str = hypershift!("machine-health-check-max-unhealthy");

/// Cluster API refuses less.
const SHORTEST_STARTUP: Duration = Duration::from_secs(30);

pub fn live(pool: &Pool) -> Option<Value> {
    // HyperShift does not annotate its own.
    let is_ours = |check: &Value| {
        check
            .annotation(NODE_POOL)
            .is_none_or(|key| key == pool.key)
    };
    pool.plane
        .get(&kinds::MACHINE_HEALTH_CHECK.named(pool.name()))
        .filter(is_ours)
}

pub async fn apply(pool: &Pool<'_>, report: &mut Report) -> Result<(), Halt> {
    let (kind, live) = (kinds::MACHINE_HEALTH_CHECK, live(pool));
    if !pool.spec.management.auto_repair {
        if let Some(live) = &live {
            patch::delete(pool.plane, kind, live).await?;
        }
        report.tell(condition::AUTO_REPAIR, false, "");
    } else if live.is_some() || report.holds(condition::REACHED) {
        patch::ensure(pool.plane, kind, pool.name(), live.as_ref(), &plan(pool)).await?;
        report.tell(condition::AUTO_REPAIR, true, "");
    } else {
        // Where no machine can reach ignition-server, repair would replace them for ever.
        report.tell(
            condition::AUTO_REPAIR,
            false,
            "waiting for a machine to reach the ignition endpoint",
        );
    }
    Ok(())
}

fn plan(pool: &Pool) -> Value {
    let setting = |key, read: fn(&str) -> Option<Value>| {
        [pool.object, pool.hosted_cluster]
            .iter()
            .find_map(|object| read(object.annotation(key)?))
    };
    let duration = |text: &str| respell_duration(text).ok().map(Value::from);
    let startup = |text: &str| {
        let is_accepted = parse_duration(text)
            .is_ok_and(|timeout| timeout.is_zero() || timeout >= SHORTEST_STARTUP);
        respell_duration(text)
            .ok()
            .filter(|_| is_accepted)
            .map(Value::from)
    };
    let amount = |text: &str| match text.parse::<u16>() {
        Ok(count) => Some(count.into()),
        Err(_) => percentage(text).map(|_| text.into()),
    };
    let usual_timeout = if pool.spec.platform.kind == PlatformKind::Agent {
        "16m0s"
    } else {
        "8m0s"
    };
    let timeout = setting(TIMEOUT, duration).unwrap_or(usual_timeout.into());
    let unready = ["False", "Unknown"]
        .map(|status| json!({ "type": "Ready", "status": status, "timeout": timeout }));
    let selector = names::selector(pool.infra_id(), &pool.spec.cluster_name, pool.name());
    json!({
        "metadata": { "annotations": { NODE_POOL: pool.key } },
        "spec": {
            "clusterName": pool.infra_id(),
            "selector": { "matchLabels": { &selector: selector } },
            "unhealthyConditions": unready,
            "maxUnhealthy": setting(MAX_UNHEALTHY, amount).unwrap_or(2.into()),
            "nodeStartupTimeout": setting(STARTUP_TIMEOUT, startup).unwrap_or("20m0s".into()),
        },
    })
}
