//! One pass over a pool: the order in which its steps are taken.
//!
//! Each stage is planned once the one before it is written, because it depends on the outcome. No
//! stage follows one that has failed.

use std::time::Duration;

use hostplane_api::fields::ALL_APPLIED;
use hostplane_api::join::ROTATE_JOIN;
use hostplane_api::node_pool::USER_DATA;
use hostplane_engine::conditions::Finding;
use hostplane_engine::object::random_uuid;
use hostplane_engine::{Blocked, Namespace, Pass, Pause, is_denial};
use hostplane_runtime::describe;

use crate::machines::{self, Template};
use crate::pool::{Pool, Profile, secrets_of};
use crate::release::{self, Registry};
use crate::report::{PoolReport, condition};
use crate::secrets::{self, Sweep};
use crate::target::{self, Target};
use crate::{checks, haproxy, names, nodes, progress};

/// No watch tells of a provider that has changed its mind.
const AFTER_REFUSAL: Duration = Duration::from_mins(1);

pub async fn run(
    pool: &Pool<'_>,
    plane: Namespace<'_>,
    registry: &Registry,
    report: &mut PoolReport<'_>,
) -> Result<(), Blocked> {
    progress::follow_kubelets(pool, report);
    let unused = Finding::of_settings(&checks::unused(pool), &report.status.conditions);
    report.set_or_remove(ALL_APPLIED, unused);
    let outcome = advance(pool, &Pass::new(plane, None), registry, report).await;
    progress::observe(pool, report);
    if let Some(copy) = secrets::copy_for_owner(pool, report.annotation(USER_DATA)) {
        Pass::new(report.namespace, None).take(copy).await?;
    }
    outcome
}

async fn advance(
    pool: &Pool<'_>,
    pass: &Pass<'_>,
    registry: &Registry,
    report: &mut PoolReport<'_>,
) -> Result<(), Blocked> {
    let pause = pool.object.pause(pool.now);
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
    pass.take_all(machines::pausing(pool, pause.is_on()))
        .await?;
    for token in secrets::due_for_revocation(pool, secrets_of(pass.namespace, &pool.key)) {
        pass.take(secrets::revoke(pool, &token, random_uuid()?))
            .await?;
        tracing::info!(secret = token.name(), "revoked its tokens, on request");
    }
    let current = secrets_of(pass.namespace, &pool.key);
    pass.take_all(secrets::follow_tokens(pool, &current))
        .await?;
    if let Some(request) = &pool.revocation {
        report.annotate(ROTATE_JOIN, request);
    }

    target::check_spec(pool, report)?;
    let release = release::find(pool, registry, report).await?;
    let target = target::plan(pool, release, report)?;
    let outcome = if pause.is_on() {
        Ok(())
    } else {
        apply(pool, pass, &target, report).await
    };
    progress::compare(pool, &target, report);
    outcome
}

async fn apply(
    pool: &Pool<'_>,
    pass: &Pass<'_>,
    target: &Target,
    report: &mut PoolReport<'_>,
) -> Result<(), Blocked> {
    let hash = &target.config.hash;
    let mut inputs = Vec::from_iter(nodes::settings(pool));
    inputs.extend(haproxy::retire_old_config_map(pool, &target.release));
    inputs.extend(target.tuning.steps(pool));
    pass.take_all(inputs).await?;
    let token = secrets::token(pool, target, random_uuid()?)?;
    let token = pass.take(token).await?.unwrap_or_default();
    pass.take(secrets::user_data(pool, target, &token)).await?;

    // Without this, a machine that cannot boot would take the place of one that runs.
    let would_move =
        machines::live_group(pool).is_some_and(|group| names::hash_of(group.user_data()) != hash);
    let must_wait = pool.profile == Profile::Kubernetes || would_move;
    let is_usable = !must_wait || secrets::payload(Some(&token)).holds();
    let offered = pool
        .object
        .annotation(USER_DATA)
        .and_then(|name| pool.secret(name));
    if is_usable || offered.is_none() {
        report.annotate(USER_DATA, names::user_data(pool.name(), hash));
    }
    progress::of_token(pool, hash, report);

    let is_complete = match &target.template {
        Some(template) => apply_machines(pool, pass, target, template, is_usable, report).await?,
        None => is_usable,
    };
    report.awaits_machines = target.template.is_some() && !is_complete;
    if is_complete {
        progress::complete(pool, target, report);
    }
    let current = secrets_of(pass.namespace, &pool.key);
    pass.take_all(Sweep::of(pool, hash).steps(pool.plane, current))
        .await?;
    if is_usable {
        Ok(())
    } else {
        Err(secrets::lack_of_payload(&token))
    }
}

/// Returns whether every machine is at the target. Unless it `may_move`, they stay as they are,
/// and are still scaled and repaired.
async fn apply_machines(
    pool: &Pool<'_>,
    pass: &Pass<'_>,
    target: &Target,
    template: &Template,
    may_move: bool,
    report: &mut PoolReport<'_>,
) -> Result<bool, Blocked> {
    machines::check(pool, template, report)?;
    if let Some(image) = template.missing_image(pool) {
        pass.take(image).await?;
    }
    template.report_image_cache(report);
    match pass.take_all(template.steps(pool)).await {
        Err(error) if is_denial(&error) => {
            let refusal = Blocked::invalid(describe(&*error)).with_retry_after(AFTER_REFUSAL);
            report.set(condition::MACHINE_TEMPLATE, refusal.finding("Refused"));
            return Err(refusal);
        }
        written => written?,
    }

    let Some((group, is_settled)) = machines::plan_group(pool, target, template, may_move)? else {
        return Ok(false);
    };
    let group = pass.take(group).await?.unwrap_or_default().with_view();

    let (repair, finding) = machines::plan_repair(pool, report.holds(condition::REACHED));
    pass.take_all(Vec::from_iter(repair)).await?;
    report.set(condition::AUTO_REPAIR, finding);
    pass.take_all(machines::updates(pool, template)).await?;
    pass.take_all(template.pruning(pool)).await?;
    // The status of what has just changed is that of its past.
    Ok(may_move && is_settled && machines::is_complete(pool, &group))
}
