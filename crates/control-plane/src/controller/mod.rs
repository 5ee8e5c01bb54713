//! The HostedControlPlane controller: observe, plan, apply, report.

pub mod availability;
pub mod claims;
pub mod components;
mod gauges;
pub mod hibernation;
pub mod keys;
pub mod lifecycle;
mod memory;
pub mod pods;
mod reachability;
pub mod report;
mod rest;
pub mod restores;
pub mod restoring;
pub mod stuck;
pub mod version;

use std::time::Duration;

use hostplane_engine::conditions::Finding;
use hostplane_engine::{
    Cause, Controller, Namespace, Outcome, Outcomes, Pass, Watch, joined, kinds,
};

use self::components::{Records, Workloads};
use self::lifecycle::Admission;
use self::report::{Report, Topic};
use crate::{COMPONENT_LABEL, Plan, Profile, Settings};

const RECHECK_WHEN_READY: Duration = Duration::from_secs(60);
const RECHECK_WHEN_WAITING: Duration = Duration::from_secs(15);

/// Keeps the control plane of each namespace as its profile plans it.
pub struct ControlPlanes<P>(pub P);

struct Applied {
    outcomes: Outcomes,
    /// See [`Profile::DEFERS_GOOD_NEWS`].
    defers_good_news: bool,
}

impl<P: Profile> Controller for ControlPlanes<P> {
    const NAME: &'static str = "hostedcontrolplane";

    fn watches(&self) -> Vec<Watch> {
        [watches(self.0.settings()), self.0.watches()].concat()
    }

    async fn reconcile(&self, namespace: Namespace<'_>) -> anyhow::Result<Option<Duration>> {
        let deleted = match lifecycle::admit(namespace, self.0.settings()).await? {
            Admission::Current(report) => return self.converge(*report).await.map(Some),
            Admission::Deleted(object) => Some(object),
            Admission::Nothing => None,
        };
        self.0.tidy(namespace).await?;
        let Some(object) = deleted else {
            return Ok(None);
        };
        let next_step = self.0.prepare_deletion(namespace, &object).await?;
        if next_step.is_none() {
            lifecycle::finalize(namespace, &object, &self.0.components()).await?;
        }
        Ok(next_step)
    }

    async fn may_rest(&self, namespace: Namespace<'_>, rested: Duration) -> bool {
        let Some(object) = rest::untroubled(namespace, self.0.settings(), rested) else {
            return false;
        };
        match self.0.while_resting(namespace, &object, rested) {
            Some(front_door) => rest::is_reached(&object, front_door).await,
            None => false,
        }
    }
}

impl<P: Profile> ControlPlanes<P> {
    /// Returns when the next pass is due.
    async fn converge(&self, mut report: Report<'_>) -> anyhow::Result<Duration> {
        let pause = report.object.pause(report.now);
        report.set(Topic::ReconciliationActive, pause.finding());
        let mut plan = self.plan(&mut report, pause.is_on()).await?;
        let applied = match &mut plan {
            Some(plan) if plan.is_applicable && !pause.is_on() => {
                Some(self.apply(&mut report, plan).await?)
            }
            _ => None,
        };
        let (plan, outcomes) = (
            plan.as_ref(),
            applied.as_ref().map(|applied| &applied.outcomes),
        );
        gauges::publish_expiry(&report, plan.map(|plan| &plan.components[..]));

        let names = [&self.0.components(), P::FOREIGN_WORKLOADS].concat();
        let workloads = Workloads::observe(report.namespace, &names).await;
        // The status is still worth writing if a record cannot be.
        let recorded = match plan.zip(applied.as_ref()) {
            Some((plan, applied)) => self.record(&report, &workloads, plan, applied).await,
            None => Ok(()),
        };
        if let Some(plan) = plan {
            self.0
                .report_progress(&mut report, plan, &workloads, outcomes);
        }
        let front_door = self.0.report_addresses(&mut report, plan, outcomes).await;
        availability::report(&mut report, &workloads, front_door).await;
        self.0.conclude(&mut report, applied.is_some());
        if let Some(plan) = plan.filter(|_| applied.is_some() && report.status.ready) {
            keys::establish(&mut report, &plan.components).await?;
        }

        let noted = match plan.filter(|_| applied.is_some()) {
            Some(plan) => self.0.record_requests(&mut report, plan).await,
            None => Ok(()),
        };

        let usual = if report.status.ready {
            RECHECK_WHEN_READY
        } else {
            RECHECK_WHEN_WAITING
        };
        report.observe_generation();
        report::write(report).await?;
        recorded.and(noted)?;
        outcomes.map_or(Ok(()), Outcomes::check)?;
        let sooner = [pause.remaining(), plan.and_then(|plan| plan.recheck)];
        Ok(sooner.into_iter().flatten().fold(usual, Duration::min))
    }

    /// `None` for an invalid spec, of which the conditions then tell.
    async fn plan(
        &self,
        report: &mut Report<'_>,
        is_paused: bool,
    ) -> anyhow::Result<Option<Plan<P::Context>>> {
        match self.0.plan(report, is_paused).await {
            Ok(plan) => {
                report::set_valid(report, plan.release_fault.as_ref(), &plan.unused);
                Ok(Some(plan))
            }
            Err(invalid) if invalid.cause == Cause::Invalid => {
                report::set_invalid(report, &invalid);
                Ok(None)
            }
            Err(failure) => Err(failure.into()),
        }
    }

    async fn apply(
        &self,
        report: &mut Report<'_>,
        plan: &mut Plan<P::Context>,
    ) -> anyhow::Result<Applied> {
        let namespace = report.namespace;
        self.0.before_apply(report, plan).await?;
        claims::spare_last_pods(namespace, &mut plan.components);
        let present = || {
            let objects = plan.components.iter().flat_map(|one| &one.objects);
            objects.filter(|object| namespace.has(object.id())).count()
        };
        let before = P::DEFERS_GOOD_NEWS.then(present);
        let pass = Pass {
            namespace,
            owner: Some(report.object.as_controller()),
            established_keys: &keys::established(report, &plan.components),
            report_drift: self.0.settings().report_drift,
            now: report.now,
        };
        let outcomes = pass.run(&plan.components).await;
        let defers_good_news =
            before.is_some_and(|before| present() > before) && outcomes.check().is_ok();
        keys::record_node_ports(report).await?;
        self.0.after_apply(report).await?;

        let summary = match outcomes.check() {
            Ok(()) => Finding::as_expected(joined(outcomes.waits())),
            Err(failures) => failures.finding("ReconciliationError"),
        };
        report.set(Topic::ReconciliationSucceeded, summary);
        report.set(
            Topic::KeysAvailable,
            keys::finding(report, &plan.components, &outcomes),
        );
        for (name, finding) in &plan.findings {
            report.set(name, finding.clone());
        }
        Ok(Applied {
            outcomes,
            defers_good_news,
        })
    }

    /// Writes the ControlPlaneComponents that have changed, and deletes those that are retired.
    async fn record(
        &self,
        report: &Report<'_>,
        workloads: &Workloads,
        plan: &Plan<P::Context>,
        applied: &Applied,
    ) -> anyhow::Result<()> {
        let Some(release) = &plan.release else {
            return Ok(());
        };
        let outcomes = &applied.outcomes;
        let may_change =
            |name| !P::PRUNES_BY_RECORDS || outcomes.get(name).is_some_and(Outcome::is_applied);
        for name in plan.retired.iter().filter(|name| may_change(**name)) {
            components::forget(report.namespace, *name).await?;
        }
        let records = Records {
            namespace: report.namespace,
            now: report.now,
            version: &release.version,
            defers_good_news: applied.defers_good_news,
        };
        for record in &plan.records {
            let resources = record
                .resources
                .as_deref()
                .filter(|_| may_change(record.name));
            let findings = [
                workloads.availability(record.name),
                workloads.rollout(record, outcomes),
            ];
            records.write(record.name, resources, findings).await?;
        }
        Ok(())
    }
}

/// What every profile watches.
pub fn watches(settings: &Settings) -> Vec<Watch> {
    use kinds::*;
    let objects = [
        CONTROL_PLANE,
        COMPONENT,
        SECRET,
        CONFIG_MAP,
        SERVICE,
        CLAIM,
        DISRUPTION_BUDGET,
    ];
    let workloads = [
        DEPLOYMENT,
        STATEFUL_SET,
        SERVICE_ACCOUNT,
        ROLE,
        ROLE_BINDING,
    ];
    let optional = [
        settings.has_routes.then_some(ROUTE),
        settings.monitoring.map(|monitoring| monitoring.kind),
    ];
    let whole = objects
        .into_iter()
        .chain(workloads)
        .chain(optional.into_iter().flatten());
    whole
        .map(Watch::all)
        .chain([Watch::labelled(POD, COMPONENT_LABEL)])
        .collect()
}
