//! The objects of Cluster API.

mod group;
mod labels;
mod platform;
mod repair;
mod settings;
mod status;
mod summary;
mod v1beta1;
mod v1beta2;

use std::collections::{BTreeMap, BTreeSet};

use hostplane_api::hosted_cluster::{CLOUD_INFRASTRUCTURE, CLUSTER_API};
use hostplane_api::node_pool::UpgradeType;
use hostplane_api::views::View;
use hostplane_engine::conditions::Finding;
use hostplane_engine::{Blocked, Desired, Kind, Live, Patch, Step, kinds};
use serde::Serialize;

use self::group::Revision;
pub use self::group::live as live_group;
use self::labels::Metadata;
pub use self::labels::check as check_labels;
pub use self::platform::Template;
pub use self::repair::plan as plan_repair;
pub use self::status::is_complete;
use crate::pool::{Pool, Profile};
use crate::report::{NOT_FOUND, PoolReport, condition};
use crate::target::Target;
use crate::templates::live_migration;
use crate::views::{AwsMachine, Machine, exactly};

const PAUSED: &str = "cluster.x-k8s.io/paused";

/// Whether the pool's objects can be written: their kinds exist, and no other pool has its name.
pub fn check(pool: &Pool, template: &Template, report: &mut PoolReport) -> Result<(), Blocked> {
    require_kinds(pool, template, report)?;
    let id = group::kind(&pool.spec).named(pool.name());
    if pool.plane.has(&id) && group::live(pool).is_none() {
        return Err(Blocked::invalid(format!(
            "{id} exists, and was not made for this pool"
        )));
    }
    Ok(())
}

/// The step for the pool's group, and whether the group is as planned already. Unless the machines
/// `may_move` to the target, they keep their revision, and a pool without a group gets none.
pub fn plan_group(
    pool: &Pool,
    target: &Target,
    template: &Template,
    may_move: bool,
) -> Result<Option<(Step, bool)>, Blocked> {
    let live = group::live(pool);
    if live.is_none() && !may_move {
        return Ok(None);
    }
    let cloud = pool.hosted_cluster.condition(CLOUD_INFRASTRUCTURE);
    if let Some(cloud) = cloud.filter(|cloud| cloud.is_false() && live.is_none()) {
        return Err(Blocked::waiting(format!("the cloud: {}", cloud.message)));
    }
    let prefix = if pool.profile == Profile::Kubernetes {
        "v"
    } else {
        ""
    };
    let revision = Revision {
        hash: &target.config.hash,
        version: format!("{prefix}{}", target.release.version),
        template: template.kind.named(&template.name),
        failure_domain: template.failure_domain.as_deref(),
    };
    let fields = group::plan(pool, live.as_ref(), may_move.then_some(&revision));
    let is_settled = live.as_ref().is_some_and(|live| fields.holds_in(live));
    let desired = Desired::new(group::kind(&pool.spec).named(pool.name())).always(fields);
    Ok(Some((Step::new(desired, live.as_ref()), is_settled)))
}

fn require_kinds(pool: &Pool, template: &Template, report: &mut PoolReport) -> Result<(), Blocked> {
    let mut needed = vec![group::kind(&pool.spec), kinds::MACHINE, template.kind];
    needed.extend(template.image.as_ref().map(|image| image.id.kind));
    needed.extend(
        pool.spec
            .management
            .auto_repair
            .then_some(kinds::MACHINE_HEALTH_CHECK),
    );
    let absent = needed.into_iter().filter(|kind| !pool.plane.serves(kind));
    let absent: Vec<_> = absent
        .map(|kind| format!("{} ({})", kind.name, kind.group))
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
    Err(Blocked::waiting(awaited))
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct AwsMachineSpec {
    additional_tags: BTreeMap<String, Option<String>>,
    cloud_init: CloudInit,
}

/// The provider ignores a backend on a machine that skips the secrets store. But its webhook
/// refuses every change of such a machine, even the removal of its finalizer.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct CloudInit {
    secure_secrets_backend: Option<String>,
}

/// What changes on a running machine. A MachineSet passes its template's labels on by itself.
pub fn updates(pool: &Pool, template: &Template) -> Vec<Step> {
    let (mut machines, mut steps) = (pool.own::<Machine>(kinds::MACHINE), Vec::new());
    machines.retain(|machine| !machine.is_being_deleted());
    if pool.spec.management.upgrade_type == UpgradeType::Replace {
        for machine in &machines {
            let Metadata {
                labels,
                annotations,
            } = Metadata::of_machine(pool, &machine.labels());
            steps.push(Step::update(
                machine,
                Patch::new().labels(&labels).annotations(&annotations),
            ));
        }
    }
    if let Some(tags) = &template.machine_tags {
        for machine in infrastructure::<AwsMachine>(pool, kinds::AWS_MACHINE, &machines) {
            let additional_tags = exactly(tags.clone(), &machine.spec.additional_tags, |_| true);
            let spec = AwsMachineSpec {
                additional_tags,
                cloud_init: CloudInit::default(),
            };
            steps.push(Step::update(&machine, Patch::new().spec(&spec)));
        }
    }
    steps
}

/// The provider's objects behind these Machines.
fn infrastructure<V: View>(
    pool: &Pool,
    kind: &'static Kind,
    machines: &[Live<Machine>],
) -> Vec<Live<V>> {
    let references = machines
        .iter()
        .map(|machine| &machine.spec.infrastructure_ref);
    let names: BTreeSet<_> = references
        .filter(|one| one.kind == kind.name)
        .map(|one| &one.name)
        .collect();
    names
        .into_iter()
        .filter_map(|name| pool.plane.get(&kind.named(name)))
        .collect()
}

pub fn pause_mark(is_paused: bool) -> Patch {
    Patch::new().annotation(PAUSED, is_paused.then_some("true"))
}

/// Tells Cluster API to leave the pool's machines alone, or to go on.
pub fn pausing(pool: &Pool, is_paused: bool) -> Vec<Step> {
    let group = group::live(pool).map(|live| Step::update(&live, pause_mark(is_paused)));
    let check = repair::live(pool).map(|live| Step::update(&live, pause_mark(is_paused)));
    group.into_iter().chain(check).collect()
}

pub fn observe(pool: &Pool, report: &mut PoolReport) {
    let machines = pool.own(kinds::MACHINE);
    let wants_none = pool.spec.auto_scaling.is_none() && pool.spec.replicas.unwrap_or(0) == 0;
    let failure = status::creation_failures(pool).pop().map(|(_, why)| why);
    report.set(
        condition::MACHINES_READY,
        (failure.clone()).unwrap_or_else(|| summary::readiness(&machines, wants_none)),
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
    report.status.replicas = Some(
        group
            .status
            .available_replicas
            .try_into()
            .unwrap_or(i32::MAX),
    );
    report.judge_readiness(match status::readiness(pool, &group) {
        Some(ready) if ready.holds() => ready,
        Some(unready) => failure.unwrap_or(unready),
        None => unreported(pool),
    });
}

/// Cluster API does nothing for a group whose Cluster is missing.
fn unreported(pool: &Pool) -> Finding {
    let kind = group::kind(&pool.spec).name;
    let cluster = pool.hosted_cluster.condition(CLUSTER_API);
    let cause = cluster.filter(|found| found.is_false());
    let cause = cause.map_or(String::new(), |found| format!(": {}", found.message));
    Finding::unknown(format!(
        "waiting for Cluster API to report on the {kind}{cause}"
    ))
}
