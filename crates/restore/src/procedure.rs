//! From phase to phase: deadlines, cancellation, the status and tidying up.

use std::time::Duration;

use futures::future::join_all;
use hostplane_api::hosted_cluster::SCOPE;
use hostplane_api::restore::{Phase, Spec, Status};
use hostplane_backup::members::{Job, Pods};
use hostplane_control_plane::controller::restores::{self, Restore};
use hostplane_control_plane::tenancy;
use hostplane_engine::conditions::Finding;
use hostplane_engine::events::{self, Severity};
use hostplane_engine::readiness::Readiness;
use hostplane_engine::{Cause, Live, Namespace, conditions, kinds};
use jiff::SignedDuration;

use crate::identity;
use crate::phases::{self, Run};

/// So that deleting a restore takes it back, and does not leave it halfway.
const FINALIZER: &str = "hostplane.dev/restore";
const POLL: Duration = Duration::from_millis(500);
/// For what the restore's own watch tells of, or what is not ours.
const SLOW_POLL: Duration = Duration::from_secs(5);
const HISTORY: usize = 10;

/// That of a HostedCluster in this operator's scope.
pub fn own_control_plane(namespace: Namespace, own_scope: &str) -> Option<Live> {
    let hosted = tenancy::owner(namespace.cluster, namespace.name)?;
    let object: Live = namespace.get(&kinds::CONTROL_PLANE.named(&hosted.name))?;
    (object.annotation(SCOPE).unwrap_or_default() == own_scope).then_some(object)
}

/// Returns when the next pass is due.
pub async fn advance(
    namespace: Namespace<'_>,
    own_scope: &str,
    mut restore: Restore,
) -> anyhow::Result<Duration> {
    let Some(hosted) = tenancy::owner(namespace.cluster, namespace.name) else {
        return Ok(SLOW_POLL);
    };
    let Some(control_plane) = own_control_plane(namespace, own_scope) else {
        return Ok(POLL * 2);
    };
    if !restore.object.is_being_deleted() {
        namespace
            .add_finalizer(&mut restore.object, FINALIZER)
            .await?;
    }
    let Restore {
        object,
        spec,
        status: before,
    } = &restore;
    let (phase, now) = (before.phase, conditions::now());
    let Some(since) = before.since else {
        let previous = restores::told(namespace).restore.unwrap_or_default();
        write(
            namespace,
            &restore,
            Status {
                since: Some(now),
                previous,
                ..before.clone()
            },
        )
        .await?;
        return Ok(POLL);
    };

    let age = now.duration_since(since);
    let mut run = Run {
        namespace,
        hosted,
        control_plane,
        object,
        spec,
        status: before.clone(),
        age,
    };
    let step = tokio::select! {
        biased;
        () = cancellation(namespace, object), if phase < Phase::Starting => None,
        step = run.step() => Some(step),
    };
    let mut status = run.status;
    let give_up = |status: &mut Status, failure: Option<String>| {
        status.failure = failure;
        if phase >= Phase::Switching {
            Phase::RollingBack
        } else {
            phases::end_without_success(status)
        }
    };
    status.message.clear();
    status.phase = match step {
        Some(Ok(next)) => next,
        Some(Err(why)) if why.cause == Cause::Invalid => {
            give_up(&mut status, Some(why.to_string()))
        }
        Some(Err(why)) if limit(phase, spec).is_some_and(|limit| age > limit) => give_up(
            &mut status,
            Some(format!("phase {phase:?} took too long: {why}")),
        ),
        Some(Err(why)) => {
            status.message = why.to_string();
            phase
        }
        None => give_up(&mut status, None),
    };
    if status.phase != phase {
        status.since = Some(conditions::now());
    }
    if status.phase.has_ended() && status.phase != Phase::Succeeded {
        status.message = status.failure.clone().unwrap_or_default();
        (status.way_back, status.loss) = (None, None);
    }
    write(namespace, &restore, status).await?;
    Ok(if phase == Phase::AwaitingUser {
        SLOW_POLL
    } else {
        POLL
    })
}

fn limit(phase: Phase, spec: &Spec) -> Option<SignedDuration> {
    Some(SignedDuration::from_mins(match phase {
        // It says what it waits for, and a command may take its place.
        Phase::Preparing if spec.automatic => return None,
        Phase::AwaitingUser => 6 * 60,
        Phase::Preparing | Phase::Proving => 30,
        Phase::Saving | Phase::Loading => 20,
        Phase::StoppingWrites | Phase::Switching | Phase::Starting => 10,
        _ => return None,
    }))
}

/// A step may take minutes, and need not end first.
async fn cancellation(namespace: Namespace<'_>, object: &Live) {
    let stands = |live: Live| {
        let spec = hostplane_api::parse::<Spec>(live.json(), "spec");
        !live.is_being_deleted() && !spec.is_ok_and(|spec| spec.cancel)
    };
    while namespace.get(&object.id()).is_some_and(stands) {
        tokio::time::sleep(POLL).await;
    }
}

fn readiness(status: &Status) -> Readiness {
    let finding = Finding::new(true, format!("{:?}", status.phase), &status.message);
    match status.phase {
        Phase::Succeeded => Readiness::Ready(finding),
        Phase::Failed | Phase::Cancelled => Readiness::Stalled(finding),
        _ => Readiness::Pending(finding),
    }
}

async fn write(
    namespace: Namespace<'_>,
    restore: &Restore,
    mut status: Status,
) -> anyhow::Result<()> {
    let generation = restore.object.generation();
    status.observed_generation = generation;
    readiness(&status).set(&mut status.conditions, generation, conditions::now());
    if status != restore.status {
        namespace
            .direct()
            .replace_status(&restore.object, &status)
            .await?;
    }
    if status.phase != restore.status.phase {
        let loss = status.loss.filter(|_| status.phase == Phase::Succeeded);
        let warning = status.failure.or(loss);
        let severity = if warning.is_some() {
            Severity::Warning
        } else {
            Severity::Normal
        };
        let phase = format!("{:?}", status.phase);
        let note = warning.unwrap_or_else(|| format!("the restore is in phase {phase}"));
        events::publish(namespace, &restore.object, severity, &phase, &note).await;
    }
    Ok(())
}

/// Removes what a restore that is over has left, and the oldest of `all`.
pub async fn release(
    namespace: Namespace<'_>,
    restore: &Restore,
    all: &[Restore],
) -> anyhow::Result<()> {
    if restore.object.has_finalizer(FINALIZER) {
        if matches!(restore.status.phase, Phase::Failed | Phase::Cancelled) {
            // A member that misses this does it at the next restore.
            let job = Job::Discard {
                restore: restore.spec.number,
            };
            let members = phases::running_members(namespace);
            join_all(
                members
                    .iter()
                    .map(|member| Pods(namespace).order(member, job)),
            )
            .await;
        }
        identity::remove_secrets(namespace, restore.spec.number).await?;
        namespace
            .remove_finalizer(&restore.object, FINALIZER)
            .await?;
    } else if all
        .iter()
        .filter(|other| other.spec.number > restore.spec.number)
        .count()
        >= HISTORY
    {
        namespace.delete(&restore.object).await?;
    }
    Ok(())
}
