//! What a pool's nodes are to become. Planning it checks every input, and writes nothing.

use hostplane_engine::Blocked;
use hostplane_engine::conditions::Finding;

use crate::config::{self, Config};
use crate::machines::Template;
use crate::pool::{Pool, Profile};
use crate::release::Release;
use crate::report::{PoolReport, awaiting_cluster, condition};
use crate::secrets::Endpoint;
use crate::templates::supports_arch;
use crate::tuning::Tuning;
use crate::{checks, haproxy};

pub struct Target {
    pub release: Release,
    pub config: Config,
    pub tuning: Tuning,
    /// None where Cluster API makes no machines.
    pub template: Option<Template>,
    pub endpoint: Endpoint,
}

/// The checks that need no release, and so come before a registry is asked for it.
pub fn check_spec(pool: &Pool, report: &mut PoolReport) -> Result<(), Blocked> {
    checks::scaling(&pool.spec).map_err(|fault| report.refuse(condition::AUTOSCALING, fault))?;
    let range = pool
        .spec
        .auto_scaling
        .map(|range| format!("from {} to {} nodes", range.min, range.max));
    report.tell(
        condition::AUTOSCALING,
        range.is_some(),
        range.unwrap_or_default(),
    );
    report.require(
        condition::MANAGEMENT,
        checks::management(&pool.spec, pool.profile),
    )
}

pub fn plan(pool: &Pool, release: Release, report: &mut PoolReport) -> Result<Target, Blocked> {
    let endpoint = Endpoint::find(pool, report)?;
    check_arch(pool, report)?;
    if pool.infra_id().is_empty() || pool.hosted_cluster.status.kubeconfig.is_none() {
        return Err(awaiting_cluster(
            "the HostedCluster's spec.infraID and status.kubeconfig",
        ));
    }
    let mut refuse = |fault| report.refuse(condition::MACHINE_CONFIG, fault);
    let haproxy = haproxy::document(pool, &release).map_err(&mut refuse)?;
    let tuning = Tuning::mirroring(pool).map_err(refuse)?;
    let config = config::gather(pool, &release, haproxy, report)?;
    let tuning = report.require(condition::TUNING_CONFIG, tuning.with_tuning_config(pool))?;
    tuning.report(report);
    let template = Template::plan(pool, &release, report)?;
    Ok(Target {
        release,
        config,
        tuning,
        template,
        endpoint,
    })
}

fn check_arch(pool: &Pool, report: &mut PoolReport) -> Result<(), Blocked> {
    let (arch, payload) = (
        pool.spec.arch.as_str(),
        &pool.hosted_cluster.status.payload_arch,
    );
    let invalid = |message: &str| Finding::new(false, "InvalidArchPlatform", message);
    if let Err(fault) = supports_arch(pool.spec.platform.kind, arch) {
        report.set(condition::ARCH, invalid(&fault.message));
    } else if pool.profile == Profile::Kubernetes
        || payload == "Multi"
        || payload.eq_ignore_ascii_case(arch)
    {
        report.tell(condition::ARCH, true, "");
    } else if payload.is_empty() {
        report.set(
            condition::ARCH,
            invalid("the HostedCluster has no status.payloadArch yet"),
        );
        return Err(awaiting_cluster("the HostedCluster's status.payloadArch"));
    } else {
        let message = format!(
            "spec.arch: the HostedCluster's release is for {payload} alone, and not for {arch}"
        );
        report.set(condition::ARCH, invalid(&message));
        return Err(Blocked::invalid(message));
    }
    Ok(())
}
