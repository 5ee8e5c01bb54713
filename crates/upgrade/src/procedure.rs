//! The whole of an upgrade: whose turn it is, what the status says, and its end.

use std::time::Duration;

use futures::future::join_all;
use hostplane_api::upgrade::{Phase, Progress, Spec, Status, Step};
use hostplane_engine::conditions::{self, Finding};
use hostplane_engine::events::Severity;
use hostplane_engine::readiness::{READY, Readiness};
use hostplane_engine::{Live, Namespace, Report, joined};

use crate::steps;

const POLL: Duration = Duration::from_secs(1);
/// Each check reads megabytes of metrics.
const CHECKS_AT_ONCE: usize = 8;

/// Returns when the next pass is due.
pub async fn advance(home: Namespace<'_>, object: Live) -> anyhow::Result<Option<Duration>> {
    let spec: Spec = hostplane_api::parse(object.json(), "spec")?;
    let mut report = Report::<Status>::new(home, object, conditions::now())?;
    if report.status.phase.has_ended() {
        return expire(&report, &spec).await;
    }
    // What this pass found rests on the status that it read.
    report.retries = false;
    let known = |name: &String| Progress {
        name: name.clone(),
        ..report.status.of(name).cloned().unwrap_or_default()
    };
    let mut clusters: Vec<_> = spec.clusters.iter().map(known).collect();
    let turns = due(&mut clusters, &spec).into_iter();
    join_all(turns.map(|progress| steps::take(home, &report.object, &spec, progress))).await;

    let phase = phase(&clusters, &spec);
    let summary = summary(phase, &clusters, &spec);
    if phase == Phase::Failed {
        clusters.iter_mut().for_each(note_the_stop);
    }
    let (reason, has_failed) = (format!("{phase:?}"), phase == Phase::Failed);
    let finding = Finding::new(true, reason.clone(), &summary);
    report.set_readiness(match phase {
        Phase::Checking | Phase::Upgrading => Readiness::Pending(finding),
        Phase::Succeeded => Readiness::Ready(finding),
        Phase::Failed => Readiness::Stalled(finding),
    });
    report.observe_generation();
    (report.status.phase, report.status.clusters) = (phase, clusters);
    report.status.completion_time = phase.has_ended().then_some(report.now);
    report.write().await?;
    if let Some(ready) = report
        .find(READY)
        .filter(|_| phase.has_ended() && !spec.dry_run)
    {
        let severity = if has_failed {
            Severity::Warning
        } else {
            Severity::Normal
        };
        report.event(severity, &reason, &ready.message).await;
    }
    Ok(Some(POLL))
}

/// The clusters that take a step in this pass.
fn due<'a>(clusters: &'a mut [Progress], spec: &Spec) -> Vec<&'a mut Progress> {
    match phase(clusters, spec) {
        Phase::Checking => (clusters.iter_mut())
            .filter(|one| one.step == Step::Checking)
            .take(CHECKS_AT_ONCE)
            .collect(),
        Phase::Upgrading => (clusters.chunks_mut(spec.batch.max(1).into()))
            .map(|batch| Vec::from_iter(batch.iter_mut().filter(|one| one.step != Step::Done)))
            .find(|unfinished| !unfinished.is_empty())
            .unwrap_or_default(),
        Phase::Succeeded | Phase::Failed => Vec::new(),
    }
}

/// A failed check ends it only after the others, so that the user hears of every obstacle at once.
fn phase(clusters: &[Progress], spec: &Spec) -> Phase {
    let has = |step| clusters.iter().any(|one| one.step == step);
    if has(Step::Checking) {
        Phase::Checking
    } else if has(Step::Failed) {
        Phase::Failed
    } else if spec.dry_run || clusters.iter().all(|one| one.step == Step::Done) {
        Phase::Succeeded
    } else {
        Phase::Upgrading
    }
}

fn summary(phase: Phase, clusters: &[Progress], spec: &Spec) -> String {
    let count = |step| clusters.iter().filter(|one| one.step == step).count();
    let (all, done) = (clusters.len(), count(Step::Done));
    let start = match phase {
        Phase::Checking => format!("{} of {all} clusters checked", all - count(Step::Checking)),
        _ if spec.dry_run => format!(
            "{} of {all} clusters pass the checks",
            all - count(Step::Failed)
        ),
        _ => format!("{done} of {all} clusters upgraded"),
    };
    let is_news = |one: &&Progress| match phase {
        Phase::Failed => one.step == Step::Failed,
        _ => one.since.is_some(),
    };
    let news = clusters.iter().filter(is_news);
    let news = news.map(|one| format!("{}: {}", one.name, one.message));
    joined([start].into_iter().chain(news))
}

/// For a cluster that another's failure has stopped.
fn note_the_stop(progress: &mut Progress) {
    progress.since = None;
    progress.message = match progress.step {
        Step::Queued | Step::Backup => "it was not changed".into(),
        Step::ControlPlane => "its control plane's rollout goes on, and its pools stay".into(),
        Step::Pools => "a pool's rollout that has begun goes on, and the others stay".into(),
        Step::Checking | Step::Done | Step::Failed => return,
    }
}

async fn expire(report: &Report<'_, Status>, spec: &Spec) -> anyhow::Result<Option<Duration>> {
    let Some(kept) = spec.ttl_seconds_after_finished else {
        return Ok(None);
    };
    let age = (report.now).duration_since(report.status.completion_time.unwrap_or_default());
    let age = Duration::try_from(age).unwrap_or_default();
    match Duration::from_secs(kept.into()).saturating_sub(age) {
        Duration::ZERO => report.namespace.delete(&report.object).await.map(|()| None),
        remaining => Ok(Some(remaining)),
    }
}
