//! One cluster's way from step to step, and the deadline of each.

use std::time::Duration;

use hostplane_api::hosted_cluster::{UpdateState, VALIDITY};
use hostplane_api::upgrade::{Progress, Spec, Step};
use hostplane_api::upkeep::ROLLOUT_COMPLETE;
use hostplane_engine::{Blocked, Cause, Live, Namespace, conditions, joined};

use crate::turn::{Turn, complaint};
use crate::{backup, checks, pools, removed_apis};

/// How long the first check waits for a cluster that is unwell or does not answer.
const CHECK_LIMIT: Duration = Duration::from_mins(1);

/// Takes the cluster's present step, and notes the outcome in `progress`.
pub async fn take(home: Namespace<'_>, upgrade: &Live, spec: &Spec, progress: &mut Progress) {
    let mut limit = Duration::from_secs(spec.step_timeout_seconds.into());
    let outcome = match Turn::observe(home, upgrade, spec, &progress.name) {
        Ok(turn) => attempt(&turn, progress, &mut limit).await,
        Err(why) => Err(why),
    };
    if progress.step == Step::Checking {
        limit = limit.min(CHECK_LIMIT);
    }
    let now = conditions::now();
    let since = progress.since.take().unwrap_or(now);
    let waited = Duration::try_from(now.duration_since(since)).unwrap_or_default();
    (progress.step, progress.message) = match outcome {
        Ok(next) => next,
        Err(why) if why.cause == Cause::Invalid => (Step::Failed, why.to_string()),
        Err(why) if waited > limit => (Step::Failed, format!("gave up after {limit:?}: {why}")),
        Err(why) => {
            progress.since = Some(since);
            (progress.step, why.to_string())
        }
    };
    conditions::shorten(&mut progress.message);
}

/// Returns the next step, with its message. A pool multiplies `limit` by its machines.
async fn attempt(
    turn: &Turn<'_>,
    progress: &mut Progress,
    limit: &mut Duration,
) -> Result<(Step, String), Blocked> {
    Ok(match progress.step {
        Step::Checking | Step::Queued => {
            checks::check(turn)?;
            removed_apis::check(turn).await?;
            let is_first_check = progress.step == Step::Checking;
            (
                if is_first_check {
                    Step::Queued
                } else {
                    Step::Backup
                },
                plan(turn),
            )
        }
        Step::Backup => {
            if !turn.is_release_set() {
                // A backup takes minutes, in which anything may have changed.
                checks::check(turn)?;
                backup::take(turn).await?;
                turn.set_release(&turn.hosted).await?;
            }
            (Step::ControlPlane, String::new())
        }
        Step::ControlPlane => {
            await_control_plane(turn)?;
            (Step::Pools, String::new())
        }
        Step::Pools => {
            pools::upgrade(turn, progress, limit).await?;
            (Step::Done, pools::left_to_the_user(turn))
        }
        Step::Done | Step::Failed => (progress.step, progress.message.clone()),
    })
}

fn await_control_plane(turn: &Turn) -> Result<(), Blocked> {
    let hosted = &turn.hosted;
    if !turn.is_release_set() {
        let image = &hosted.spec.release.image;
        return Err(Blocked::invalid(format!(
            "somebody has changed its release to {image}"
        )));
    } else if let Some(why) = complaint(hosted, &VALIDITY) {
        return Err(Blocked::invalid(why));
    }
    let is_rolled_out = hosted.status.version.history.first().is_some_and(|newest| {
        newest.image == turn.spec.release.image && newest.state == UpdateState::Completed
    });
    match complaint(
        hosted,
        &["ReconciliationActive", ROLLOUT_COMPLETE, "Available"],
    ) {
        None if is_rolled_out => Ok(()),
        None => Err(Blocked::waiting("the control plane")),
        Some(why) => Err(Blocked::waiting(format!("the control plane: {why}"))),
    }
}

/// What is still to do.
fn plan(turn: &Turn) -> String {
    let backup = backup::is_due(turn).then(|| "a backup".into());
    let from = turn
        .completed()
        .filter(|last| last.image != turn.spec.release.image || !turn.is_release_set());
    let to = turn.release.version();
    let control_plane = from.map(|from| format!("the control plane from {} to {to}", from.version));
    let parts = [backup, control_plane].into_iter().flatten();
    match joined(parts.chain(pools::plan(turn))) {
        parts if parts.is_empty() => "it has the release".into(),
        parts => format!("to do: {parts}"),
    }
}
