//! How far the nodes are: conditions that follow from what is there, and change nothing.

use hostplane_api::node_pool::{
    CURRENT_CONFIG, CURRENT_CONFIG_VERSION, CURRENT_TEMPLATE, USER_DATA, UpgradeType,
};
use hostplane_api::workers::{UPGRADE_FAILED, UPGRADE_RUNS, token};
use hostplane_api::{AS_EXPECTED, ConditionStatus};
use hostplane_engine::Live;
use hostplane_engine::conditions::Finding;

use crate::pool::{Pool, Profile};
use crate::report::{NOT_FOUND, PoolReport, WAITING, condition};
use crate::target::Target;
use crate::views::Group;
use crate::{machines, names, secrets};

/// A machine may join with older user data after the pool has moved on.
pub fn follow_kubelets(pool: &Pool, report: &mut PoolReport) {
    let corrected = pool
        .nodes
        .correct(report.status.version.as_deref().unwrap_or_default());
    report.status.version = corrected.or(report.status.version.take());
}

/// Records that every node is at the target.
pub fn complete(pool: &Pool, target: &Target, report: &mut PoolReport) {
    if pool
        .nodes
        .other_than(&target.release.version.to_string())
        .is_none()
    {
        report.status.version = Some(target.release.version.to_string());
    }
    report.annotate(CURRENT_CONFIG, &target.config.hash_without_version);
    report.annotate(CURRENT_CONFIG_VERSION, &target.config.hash);
    if let Some(template) = &target.template {
        report.annotate(CURRENT_TEMPLATE, &template.name);
    }
}

/// The conditions that say what still differs from the target.
pub fn compare(pool: &Pool, target: &Target, report: &mut PoolReport) {
    let differs = |key, wanted: &str| report.annotation(key) != Some(wanted);
    let (config, version) = (&target.config, target.release.version.to_string());
    let is_other_version = report.status.version.as_ref() != Some(&version);
    // The proxy and the registries are only in the hash that has the version too.
    let is_other_config = differs(CURRENT_CONFIG, &config.hash_without_version)
        || !is_other_version && differs(CURRENT_CONFIG_VERSION, &config.hash);
    let template = target.template.as_ref().map(|template| &template.name);
    let template = template.map(|name| {
        updating(
            differs(CURRENT_TEMPLATE, name),
            "template",
            name,
            &Live::default(),
        )
    });

    let group = machines::live_group(pool).unwrap_or_default();
    report.set(
        condition::UPDATING_CONFIG,
        updating(is_other_config, "config", &config.hash, &group),
    );
    let kubelets = pool
        .nodes
        .other_than(&version)
        .map(|others| format!("; some kubelets have {others}"))
        .unwrap_or_default();
    report.set(
        condition::UPDATING_VERSION,
        updating(is_other_version, "version", &(version + &kubelets), &group),
    );
    report.set_or_remove(condition::UPDATING_TEMPLATE, template);
    of_token(pool, &config.hash, report);
}

fn updating(differs: bool, what: &str, target: &str, group: &Live<Group>) -> Finding {
    match (
        group.annotation(UPGRADE_FAILED),
        group.annotation(UPGRADE_RUNS),
    ) {
        _ if !differs => Finding::new(false, AS_EXPECTED, ""),
        (Some(failure), _) => Finding::new(false, "InplaceUpgradeFailed", failure),
        (None, Some(progress)) => Finding::as_expected(progress),
        (None, None) => Finding::as_expected(format!("updating to {what} {target}")),
    }
}

pub fn of_token(pool: &Pool, hash: &str, report: &mut PoolReport) {
    let secret = token_secret(pool, hash);
    report.set(condition::PAYLOAD, secrets::payload(secret.as_ref()));
    // Nodes that are updated in place never come back to the endpoint.
    let stays = pool.spec.management.upgrade_type == UpgradeType::InPlace
        && report.holds(condition::REACHED);
    let reached = match secret
        .as_ref()
        .map(|secret| secret.annotation(token::REACHED))
    {
        _ if stays => Finding::as_expected(""),
        Some(Some(_)) => Finding::as_expected(""),
        Some(None) => Finding::new(
            false,
            "ignitionNotReached",
            "no machine has fetched the payload yet",
        ),
        None => Finding::new(false, NOT_FOUND, secrets::NO_TOKEN),
    };
    report.set(condition::REACHED, reached);
}

/// What stays current even while the spec is invalid.
pub fn observe(pool: &Pool, report: &mut PoolReport) {
    if pool.has_machines() {
        return machines::observe(pool, report);
    }
    let health = &pool.nodes.health;
    let unready = health
        .complaint()
        .map(|(reason, message)| Finding::new(false, reason, message));
    report.status.replicas = Some(health.ready.into());
    let healthy = (health.total > 0).then(|| Finding::as_expected(""));
    report.set_or_remove(condition::NODES_HEALTHY, unready.clone().or(healthy));
    if pool.profile == Profile::Kubernetes
        && let Some(name) = report.annotation(USER_DATA)
        && pool.secret(name).is_some()
    {
        let payload = secrets::payload(token_secret(pool, names::hash_of(name)).as_ref());
        report.judge_readiness(match payload.status {
            ConditionStatus::True => {
                unready.unwrap_or(Finding::as_expected("machines can boot with the user data"))
            }
            ConditionStatus::False => payload,
            ConditionStatus::Unknown => Finding::new(false, WAITING, payload.message),
        });
    }
}

fn token_secret(pool: &Pool, hash: &str) -> Option<Live> {
    pool.secret(&names::token(pool.name(), hash))
}
