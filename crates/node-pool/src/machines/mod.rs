//! The objects of Cluster API.

mod group;
mod labels;
mod platform;
mod repair;
mod summary;

use std::collections::BTreeSet;

use crate::templates::live_migration;
pub use group::{live as live_group, user_data_of};
use hostplane_api::hosted_cluster::CLOUD_INFRASTRUCTURE;
use hostplane_api::node_pool::UpgradeType;
use hostplane_api::{AS_EXPECTED, ConditionStatus};
use hostplane_engine::conditions::Finding;
use hostplane_engine::object::Fields;
use hostplane_engine::{Kind, kinds};
pub use labels::check as check_labels;
pub use platform::Platform;
use serde_json::{Value, json};

use self::group::Revision;
use self::platform::Template;
use crate::pass::Target;
use crate::pool::{Pool, Profile};
use crate::report::{Halt, NOT_FOUND, Report, condition};
use hostplane_engine::patch;

const PAUSED: &str = "cluster.x-k8s.io/paused";

/// Returns whether every machine is at the target. Unless it `may_move`, they stay as they are,
/// and are still scaled and repaired.
pub async fn apply(
    pool: &Pool<'_>,
    target: &Target,
    template: &Template,
    may_move: bool,
    report: &mut Report,
) -> Result<bool, Halt> {
    require_kinds(pool, template, report)?;
    let (kind, live) = (group::kind(pool.spec), group::live(pool));
    if live.is_none() && pool.plane.get(&kind.named(pool.name())).is_some() {
        return Err(Halt::Refused(format!(
            "{} exists, and was not made for this pool",
            kind.named(pool.name())
        )));
    }
    template.write(pool, report).await?;
    if live.is_none() && !may_move {
        return Ok(false);
    }
    let cloud = pool
        .hosted_cluster
        .condition(CLOUD_INFRASTRUCTURE)
        .filter(|cloud| cloud["status"] == "False");
    if let Some(cloud) = cloud.filter(|_| live.is_none()) {
        return Err(Halt::Waiting(format!(
            "the cloud: {}",
            cloud["message"].text()
        )));
    }
    let prefix = if pool.profile == Profile::Kubernetes {
        "v"
    } else {
        ""
    };
    let revision = Revision {
        hash: &target.config.hash,
        version: format!("{prefix}{}", target.release.version),
        template_kind: template.kind,
        template: &template.name,
        failure_domain: template.failure_domain.as_deref(),
    };
    let wanted = group::plan(
        pool,
        live.as_ref().unwrap_or(&Value::Null),
        may_move.then_some(&revision),
    );
    let written = patch::ensure(pool.plane, kind, pool.name(), live.as_ref(), &wanted).await?;
    // The status of what has just changed is that of its past.
    let is_settled = live.is_some_and(|live| patch::needed(&wanted, &live).is_none());

    repair::apply(pool, report).await?;
    update_machines(pool, template).await?;
    template.prune_others(pool).await?;
    Ok(may_move && is_settled && group::is_complete(pool.spec, &written))
}

fn require_kinds(pool: &Pool, template: &Template, report: &mut Report) -> Result<(), Halt> {
    let mut needed = vec![group::kind(pool.spec), kinds::MACHINE, template.kind];
    needed.extend(template.image.as_ref().map(|image| image.id.kind));
    needed.extend(
        pool.spec
            .management
            .auto_repair
            .then_some(kinds::MACHINE_HEALTH_CHECK),
    );
    let absent = needed
        .into_iter()
        .filter(|kind| !pool.plane.cluster.has(kind));
    let absent: Vec<_> = absent
        .map(|kind| format!("{} ({})", kind.name, kind.api_version()))
        .collect();
    if absent.is_empty() {
        report.remove(condition::CLUSTER_API);
        return Ok(());
    }
    let awaited = format!(
        "Cluster API and its provider to be installed; there is no {}",
        absent.join(", no ")
    );
    report.set(
        condition::CLUSTER_API,
        Finding::new(false, NOT_FOUND, format!("waiting for {awaited}")),
    );
    Err(Halt::Waiting(awaited))
}

/// What changes on a running machine. A MachineSet passes its template's labels on by itself.
async fn update_machines(pool: &Pool<'_>, template: &Template) -> anyhow::Result<()> {
    let mut machines = pool.own(kinds::MACHINE);
    machines.retain(|machine| !machine.is_being_deleted());
    if pool.spec.management.upgrade_type == UpgradeType::Replace {
        for machine in &machines {
            let wanted = json!({ "metadata": labels::metadata(pool, &machine["metadata"]) });
            patch::converge(pool.plane, kinds::MACHINE, machine, &wanted).await?;
        }
    }
    if let Some(tags) = &template.machine_tags {
        for machine in infrastructure(pool, kinds::AWS_MACHINE, &machines) {
            let wanted =
                json!({ "spec": { "additionalTags": platform::exact_tags(tags, &machine) } });
            patch::converge(pool.plane, kinds::AWS_MACHINE, &machine, &wanted).await?;
        }
    }
    Ok(())
}

/// The provider's objects behind these Machines.
fn infrastructure(pool: &Pool, kind: &'static Kind, machines: &[Value]) -> Vec<Value> {
    let references = machines
        .iter()
        .map(|machine| &machine["spec"]["infrastructureRef"]);
    let names: BTreeSet<_> = references
        .filter(|one| one["kind"] == kind.name)
        .map(|one| one["name"].text())
        .collect();
    names
        .into_iter()
        .filter_map(|name| pool.plane.get(&kind.named(name)))
        .collect()
}

pub fn pause_mark(is_paused: bool) -> Value {
    json!({ "metadata": { "annotations": { PAUSED: is_paused.then_some("true") } } })
}

pub async fn set_paused(pool: &Pool<'_>, is_paused: bool) -> anyhow::Result<()> {
    for (kind, live) in [
        (group::kind(pool.spec), group::live(pool)),
        (kinds::MACHINE_HEALTH_CHECK, repair::live(pool)),
    ] {
        if let Some(live) = live {
            patch::converge(pool.plane, kind, &live, &pause_mark(is_paused)).await?;
        }
    }
    Ok(())
}

pub fn observe(pool: &Pool, report: &mut Report) {
    let machines = pool.own(kinds::MACHINE);
    let wants_none = pool.spec.auto_scaling.is_none() && pool.spec.replicas.unwrap_or(0) == 0;
    report.set(
        condition::MACHINES_READY,
        summary::readiness(&machines, wants_none),
    );
    report.set(
        condition::NODES_HEALTHY,
        summary::health(&machines, wants_none),
    );
    report.set_or_remove(
        condition::NETWORK_CONFLICT,
        summary::network_conflict(&machines, pool.hosted_cluster),
    );
    let virtual_machines = infrastructure(pool, kinds::KUBEVIRT_MACHINE, &machines);
    report.set_or_remove(
        condition::LIVE_MIGRATABLE,
        live_migration(&Vec::from_iter(&virtual_machines)),
    );

    let Some(group) = group::live(pool) else {
        return;
    };
    report.status.replicas = group["status"]["availableReplicas"]
        .count()
        .try_into()
        .unwrap_or(i32::MAX);
    report.judge_readiness(match group.condition("Ready") {
        Some(ready) => Finding {
            status: serde_json::from_value(ready["status"].clone())
                .unwrap_or(ConditionStatus::Unknown),
            reason: ready["reason"]
                .as_str()
                .filter(|reason| !reason.is_empty())
                .unwrap_or(AS_EXPECTED)
                .to_owned()
                .into(),
            message: ready["message"].text().into(),
        },
        None => Finding::unknown(format!(
            "waiting for Cluster API to report on the {}",
            group::kind(pool.spec).name
        )),
    });
}
