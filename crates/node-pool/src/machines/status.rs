//! What Cluster API reports on a pool's MachineDeployment and MachineSets.

use hostplane_api::AS_EXPECTED;
use hostplane_api::capi::Version;
use hostplane_api::node_pool::{CURRENT_CONFIG_VERSION, UpgradeType};
use hostplane_api::views::AnyCondition;
use hostplane_api::workers::TARGET_CONFIG_VERSION;
use hostplane_engine::conditions::Finding;
use hostplane_engine::{Live, kinds};

use super::group;
use crate::pool::Pool;
use crate::views::Group;

/// The reason why a MachineSet makes no Machine whose provider refuses a copy of the template.
pub const CLONING_FAILED: &str = "InfrastructureTemplateCloningFailed";

/// Whether every machine is at the revision that the group names.
pub fn is_complete(pool: &Pool, group: &Live<Group>) -> bool {
    if pool.spec.management.upgrade_type == UpgradeType::InPlace {
        return group.annotation(CURRENT_CONFIG_VERSION) == group.annotation(TARGET_CONFIG_VERSION);
    }
    let (status, wanted) = (&group.status, group.spec.replicas.unwrap_or(0));
    let updated = match group::version(pool) {
        Version::V1Beta1 => status.updated_replicas,
        Version::V1Beta2 => status.up_to_date_replicas,
    };
    // v1beta2 counts the Machines that call themselves up to date. Old ones still do for a moment
    // after the MachineDeployment has observed its change.
    let is_old = |set: &Live<Group>| set.is_active() && revision(set) != revision(group);
    [updated, status.replicas, status.available_replicas] == [wanted; 3]
        && status.observed_generation >= group.generation().unwrap_or(0)
        && !pool.own(kinds::MACHINE_SET).iter().any(is_old)
}

fn revision(group: &Group) -> [&str; 3] {
    let failure_domain = &group.spec.template.spec.failure_domain;
    [group.user_data(), group.template(), failure_domain]
}

/// None until Cluster API has judged the group.
pub fn readiness(pool: &Pool, group: &Live<Group>) -> Option<Finding> {
    let verdict = match (group::version(pool), pool.spec.management.upgrade_type) {
        (Version::V1Beta1, _) => group.condition("Ready")?,
        (Version::V1Beta2, UpgradeType::Replace) => group.condition("Available")?,
        // No one condition sums up a MachineSet, and one without Machines has them all ready.
        (Version::V1Beta2, UpgradeType::InPlace) => {
            match group.condition("ScalingUp").filter(AnyCondition::is_true) {
                Some(lack) => return Some(Finding::new(false, lack.reason, lack.message)),
                None => group.condition("MachinesReady")?,
            }
        }
    };
    let is_plain = verdict.is_true() || verdict.reason.is_empty();
    Some(Finding {
        status: verdict.status,
        reason: match is_plain {
            true => AS_EXPECTED.into(),
            false => verdict.reason.into(),
        },
        message: verdict.message,
    })
}

/// The MachineSets that lack Machines and cannot make them, each with its complaint. Only this
/// condition of v1beta1 has the words of a provider that refuses a machine.
pub fn creation_failures(pool: &Pool) -> Vec<(Live<Group>, Finding)> {
    let failure = |set: Live<Group>| {
        let kept = set.status.deprecated.v1beta1.conditions.clone();
        let mut conditions = set.conditions().into_iter().chain(kept);
        let found = conditions.find(|one| one.name == "MachinesCreated" && one.is_false())?;
        let message = format!("{} cannot make a Machine: {}", set.id(), found.message);
        let is_short = set.spec.replicas.unwrap_or(0) > set.status.replicas;
        (is_short && !found.reason.is_empty())
            .then(|| (set, Finding::new(false, found.reason, message)))
    };
    let sets = pool.own(kinds::MACHINE_SET);
    sets.into_iter().filter_map(failure).collect()
}
