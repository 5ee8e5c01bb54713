//! One pass over a pool. Every input is checked before the first write that could change a node.

use crate::release::Registry;
use crate::templates::supports_arch;
use hostplane_api::control_plane::PlatformKind;
use hostplane_api::fields::ALL_APPLIED;
use hostplane_api::join::ROTATE_JOIN;
use hostplane_api::node_pool::USER_DATA;
use hostplane_api::workers::{NODE_POOL, PoolSettings, SETTINGS_ENTRY};
use hostplane_engine::conditions::Finding;
use hostplane_engine::object::Fields;
use hostplane_engine::patch;
use hostplane_engine::{Pause, kinds};
use serde_json::json;

use crate::config::{self, Config};
use crate::machines::{self, Platform};
use crate::pool::{Pool, Profile};
use crate::release::{self, Release};
use crate::report::{Halt, Report, condition};
use crate::secrets::{self, Endpoint, Sweep};
use crate::tuning::Tuning;
use crate::versions::{self, Minor};
use crate::{checks, haproxy, names, progress};

/// What the pool's nodes are to become.
pub struct Target {
    pub release: Release,
    pub config: Config,
    pub tuning: Tuning,
    pub platform: Platform,
    pub endpoint: Endpoint,
}

pub async fn run(pool: &Pool<'_>, registry: &Registry, report: &mut Report) -> Result<(), Halt> {
    progress::follow_kubelets(pool, report);
    let unused = Finding::of_settings(&checks::unused(pool), &report.status.conditions);
    report.set_or_remove(ALL_APPLIED, unused);
    let outcome = advance(pool, registry, report).await;
    progress::observe(pool, report);
    secrets::copy_for_owner(pool, report.annotation(pool.object, USER_DATA)).await?;
    outcome
}

async fn advance(pool: &Pool<'_>, registry: &Registry, report: &mut Report) -> Result<(), Halt> {
    let pause = Pause::of(pool.object, pool.now);
    let active = Finding::new(true, condition::ACTIVE, "");
    report.set(
        condition::ACTIVE,
        if pause == Pause::Off {
            active
        } else {
            pause.finding()
        },
    );
    // These must work however wrong the rest of the spec is.
    machines::set_paused(pool, pause.is_on()).await?;
    secrets::revocation::revoke_tokens(pool).await?;
    secrets::follow_tokens(pool).await?;
    if let Some(request) = secrets::revocation::request(pool) {
        report.annotate(ROTATE_JOIN, request);
    }

    let target = plan(pool, registry, report).await?;
    let outcome = if pause.is_on() {
        Ok(())
    } else {
        apply(pool, &target, report).await
    };
    progress::compare(pool, &target, report);
    outcome
}

/// It writes nothing but conditions.
async fn plan(pool: &Pool<'_>, registry: &Registry, report: &mut Report) -> Result<Target, Halt> {
    checks::scaling(pool.spec).map_err(|message| report.refuse(condition::AUTOSCALING, message))?;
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
        checks::management(pool.spec, pool.profile),
    )?;

    let release = release::find(pool, registry, report).await?;
    let endpoint = Endpoint::find(pool, report)?;
    check_arch(pool, report)?;
    if pool.infra_id().is_empty() || pool.hosted_cluster["status"]["kubeconfig"].is_null() {
        return Err(Halt::WaitingForCluster(
            "the HostedCluster's spec.infraID and status.kubeconfig".into(),
        ));
    }
    let mut refuse = |message| report.refuse(condition::MACHINE_CONFIG, message);
    let haproxy = haproxy::document(pool, &release).map_err(&mut refuse)?;
    let tuning = Tuning::mirroring(pool).map_err(refuse)?;
    let config = config::gather(pool, &release, haproxy, report)?;
    let tuning = report.require(condition::TUNING_CONFIG, tuning.with_tuning_config(pool))?;
    tuning.report(report);
    let platform = Platform::plan(pool, &release, report)?;
    Ok(Target {
        release,
        config,
        tuning,
        platform,
        endpoint,
    })
}

async fn apply(pool: &Pool<'_>, target: &Target, report: &mut Report) -> Result<(), Halt> {
    if pool.profile == Profile::Kubernetes {
        write_settings(pool).await?;
    }
    haproxy::delete_old_config_map(pool, &target.release).await?;
    target.tuning.apply(pool).await?;
    let token = secrets::write(pool, target).await?;
    // Without this, a machine that cannot boot would take the place of one that runs.
    let would_move = |group: serde_json::Value| {
        names::hash_of(machines::user_data_of(&group)) != target.config.hash
    };
    let must_wait =
        pool.profile == Profile::Kubernetes || machines::live_group(pool).is_some_and(would_move);
    let is_usable = !must_wait || secrets::payload(Some(&token)).holds();
    let offered = pool
        .object
        .annotation(USER_DATA)
        .and_then(|name| pool.plane.get(&kinds::SECRET.named(name)));
    if is_usable || offered.is_none() {
        report.annotate(
            USER_DATA,
            names::user_data(pool.name(), &target.config.hash),
        );
    }
    progress::of_token(pool, &target.config.hash, report);

    let is_complete = match &target.platform.template {
        Some(template) => machines::apply(pool, target, template, is_usable, report).await?,
        None => is_usable,
    };
    if is_complete {
        progress::complete(pool, target, report);
    }
    sweep(pool, target).await?;
    if is_usable {
        Ok(())
    } else {
        Err(secrets::lack_of_payload(&token))
    }
}

fn check_arch(pool: &Pool, report: &mut Report) -> Result<(), Halt> {
    let (arch, payload) = (
        pool.spec.arch.as_str(),
        pool.hosted_cluster["status"]["payloadArch"].text(),
    );
    let invalid = |message: &str| Finding::new(false, "InvalidArchPlatform", message);
    if let Err(message) = supports_arch(pool.spec.platform.kind, arch) {
        report.set(condition::ARCH, invalid(&message));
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
        return Err(Halt::WaitingForCluster(
            "the HostedCluster's status.payloadArch".into(),
        ));
    } else {
        let message = format!(
            "spec.arch: the HostedCluster's release is for {payload} alone, and not for {arch}"
        );
        report.set(condition::ARCH, invalid(&message));
        return Err(Halt::Refused(message));
    }
    Ok(())
}

async fn write_settings(pool: &Pool<'_>) -> anyhow::Result<()> {
    let settings = PoolSettings {
        labels: pool.spec.node_labels.clone(),
        taints: pool.spec.taints.clone(),
    };
    let wanted = json!({
        "metadata": { "labels": { NODE_POOL: pool.name() }, "annotations": { NODE_POOL: pool.key } },
        "data": { SETTINGS_ENTRY: serde_json::to_string(&settings)? },
    });
    let id = kinds::CONFIG_MAP.named(PoolSettings::config_map(pool.name()));
    patch::ensure(
        pool.plane,
        id.kind,
        &id.name,
        pool.plane.get(&id).as_ref(),
        &wanted,
    )
    .await
    .map(drop)
}

async fn sweep(pool: &Pool<'_>, target: &Target) -> anyhow::Result<()> {
    let group = machines::live_group(pool).unwrap_or_default();
    // As it is saved, so that it never names a Secret that is gone.
    let offered = pool.object.annotation(USER_DATA).unwrap_or_default();
    let live = [
        &target.config.hash,
        names::hash_of(offered),
        names::hash_of(machines::user_data_of(&group)),
    ];
    // Before 4.16, the AWS provider cannot delete a machine whose user data is gone.
    let spares_user_data = pool.profile == Profile::OpenShift
        && pool.spec.platform.kind == PlatformKind::Aws
        && versions::reported(pool.hosted_cluster).is_some_and(|version| version < Minor(4, 16));
    Sweep {
        plane: pool.plane,
        pool_key: &pool.key,
        live: live.into(),
        spares_user_data,
        now: pool.now,
    }
    .run()
    .await
}
