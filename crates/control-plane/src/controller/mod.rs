//! The HostedControlPlane controller: observe, plan, apply, report.

mod availability;
mod components;
mod keys;
mod lifecycle;
mod observe;
mod reachability;
mod report;
mod version;

use std::collections::BTreeMap;
use std::time::Duration;

use hostplane_reconcile::conditions::{self, Finding};
use hostplane_reconcile::object::{Fields, controller_reference};
use hostplane_reconcile::{
    Component, ComponentName, Controller, Namespace, Outcome, Pass, Pause, Watch, finalizer, kinds,
};

use self::components::Workloads;

pub use self::observe::ignition_endpoint;
use self::report::{Report, Topic};
use crate::workload::COMPONENT_LABEL;
use crate::{Config, Invalid, Settings};

/// Also how late a certificate's renewal can be.
const RECHECK_WHEN_READY: Duration = Duration::from_secs(60);
const RECHECK_WHEN_WAITING: Duration = Duration::from_secs(15);

type Outcomes = BTreeMap<ComponentName, Outcome>;

pub struct ControlPlanes(pub Settings);

impl Controller for ControlPlanes {
    const NAME: &'static str = "hostedcontrolplane";

    fn watches(&self) -> Vec<Watch> {
        use kinds::{
            CLAIM, COMPONENT, CONFIG_MAP, CONTROL_PLANE, DEPLOYMENT, DISRUPTION_BUDGET, SECRET, SERVICE,
        };
        let always = [CONTROL_PLANE, COMPONENT, SECRET, CONFIG_MAP, SERVICE, CLAIM, DISRUPTION_BUDGET];
        let optional = [self.0.has_routes.then_some(kinds::ROUTE), self.0.monitoring.map(|m| m.kind)];
        let whole = always
            .into_iter()
            .chain([
                DEPLOYMENT,
                kinds::STATEFUL_SET,
                kinds::SERVICE_ACCOUNT,
                kinds::ROLE,
                kinds::ROLE_BINDING,
            ])
            .chain(optional.into_iter().flatten());
        let pods = Watch::labelled(kinds::POD, COMPONENT_LABEL);
        whole.map(Watch::all).chain([pods]).collect()
    }

    async fn reconcile(&self, namespace: Namespace<'_>) -> anyhow::Result<Option<Duration>> {
        let Some(object) = lifecycle::choose(namespace).await? else { return Ok(None) };
        if object.is_being_deleted() {
            lifecycle::finalize(namespace, &object).await?;
            return Ok(None);
        }
        let object = finalizer::add(namespace, kinds::CONTROL_PLANE, object).await?;
        if self
            .0
            .only_release_image
            .as_deref()
            .is_some_and(|image| image != lifecycle::release_image(&object))
        {
            tracing::info!(name = object.name(), "skipped: OPERATE_ON_RELEASE_IMAGE names another release");
            return Ok(None);
        }
        self.converge(Report::new(namespace, object, conditions::now())?).await
    }
}

impl ControlPlanes {
    async fn converge(&self, mut report: Report<'_>) -> anyhow::Result<Option<Duration>> {
        let namespace = report.namespace;
        let pause = Pause::of(&report.object, report.now);
        report.set(Topic::ReconciliationActive, pause.finding());
        let planned = self.plan(&report);
        report.set_validity(planned.as_ref().err());

        let mut applied = None;
        if let (Ok((config, plan)), false) = (&planned, pause.is_on()) {
            applied = Some((config, plan, self.apply(&mut report, config, plan).await?));
        }
        let workloads = Workloads::observe(namespace).await;
        let mut recorded = Ok(());
        if let Some((config, plan, outcomes)) = &applied {
            recorded = workloads.record(&report, config, plan, outcomes).await;
            version::advance(&mut report, config, workloads.are_rolled_out(plan, outcomes));
        }
        let outcomes = applied.as_ref().map(|(_, _, outcomes)| outcomes);
        if let Ok((config, _)) = &planned {
            availability::report_infrastructure(&mut report, config, outcomes).await;
        }
        availability::report(&mut report, &workloads).await;
        if let Some((_, plan, _)) = &applied
            && report.status.ready
        {
            keys::establish(&mut report, plan).await?;
        }

        let usual = if report.status.ready { RECHECK_WHEN_READY } else { RECHECK_WHEN_WAITING };
        // The bootstrap credential may last only seconds.
        let usual = planned.as_ref().map_or(usual, |(config, _)| usual.min(config.bootstrap_lifetime() / 8));
        report.write().await?;
        recorded?;
        match outcomes.and_then(failures) {
            Some(failures) => Err(anyhow::anyhow!(failures)),
            None => Ok(Some(pause.remaining().map_or(usual, |remaining| remaining.min(usual)))),
        }
    }

    fn plan(&self, report: &Report) -> Result<(Config<'_>, Vec<Component>), Invalid> {
        let config = Config::new(&report.object, &self.0)?;
        config.images.check_step_from(report.status.version.as_deref())?;
        let missing = observe::unmet_requirements(report, &config);
        if !missing.is_empty() {
            return Err(Invalid::Fields(missing));
        }
        let plan = crate::plan(&config, &observe::for_plan(report.namespace, &config, &report.status))?;
        Ok((config, plan))
    }

    async fn apply(
        &self,
        report: &mut Report<'_>,
        config: &Config<'_>,
        plan: &[Component],
    ) -> anyhow::Result<Outcomes> {
        lifecycle::pin_own_image(report, config).await?;
        let pass = Pass {
            namespace: report.namespace,
            owner: controller_reference(kinds::CONTROL_PLANE, &report.object),
            established_keys: &keys::established(report, plan),
            report_drift: self.0.report_drift,
            now: report.now,
        };
        let outcomes = pass.run(plan).await;
        report.set(Topic::ReconciliationSucceeded, summary(&outcomes));
        report.set(Topic::KeysAvailable, keys::finding(report, &outcomes));
        Ok(outcomes)
    }
}

fn failures(outcomes: &Outcomes) -> Option<String> {
    let failed = outcomes.values().flat_map(Outcome::failures);
    Some(failed.map(ToString::to_string).collect::<Vec<_>>().join("; ")).filter(|text| !text.is_empty())
}

fn summary(outcomes: &Outcomes) -> Finding {
    if let Some(failures) = failures(outcomes) {
        return Finding::new(false, "ReconciliationError", failures);
    }
    let waits = outcomes.iter().filter_map(|(name, outcome)| match outcome {
        Outcome::WaitingFor(awaited) => Some(format!("{name} waits for {awaited}")),
        _ => None,
    });
    Finding::as_expected(waits.collect::<Vec<_>>().join("; "))
}
