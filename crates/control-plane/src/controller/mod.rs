//! The HostedControlPlane controller: observe, plan, apply, report.
//!
//! The public modules serve OpenShift's controller as well.

pub mod availability;
pub mod claims;
pub mod components;
mod gauges;
pub mod keys;
pub mod lifecycle;
mod memory;
mod observe;
mod pin;
pub mod pods;
mod progress;
pub mod reachability;
pub mod report;
pub mod rest;
pub mod restores;
mod rotation;
mod spread;
mod storage;
mod stuck;
pub mod trial;
pub mod version;

use std::collections::BTreeMap;
use std::time::Duration;

use hostplane_api::FieldError;
use hostplane_api::upkeep::ESTABLISHED_KEYS;
use hostplane_engine::conditions::Finding;
use hostplane_engine::object::{Fields, controller_reference};
use hostplane_engine::{
    Component, ComponentName, Controller, Namespace, Object, Outcome, Pass, Pause, Watch, kinds,
};

use self::components::{Record, Workloads};
use self::lifecycle::Admission;

pub use self::observe::ignition_endpoint;
use self::pin::Pin;
use self::report::{Report, Topic};
pub use self::storage::mismatched_volumes;
use crate::certificates::ROOT;
use crate::components::{Running, WORKLOADS, api_server, etcd};
use crate::placement::ZONE;
use crate::workload::COMPONENT_LABEL;
use crate::{Config, Invalid, Settings};

const RECHECK_WHEN_READY: Duration = Duration::from_secs(60);
const RECHECK_WHEN_WAITING: Duration = Duration::from_secs(15);

pub type Outcomes = BTreeMap<ComponentName, Outcome>;

pub struct ControlPlanes(pub Settings);

struct Planned<'a> {
    config: Config<'a>,
    components: Vec<Component>,
    running: Running,
    pin: Pin,
    unused: Vec<FieldError>,
}

impl Controller for ControlPlanes {
    const NAME: &'static str = "hostedcontrolplane";

    fn watches(&self) -> Vec<Watch> {
        let autoscalers = self
            .0
            .may_autoscale
            .then_some(Watch::optional(kinds::AUTOSCALER));
        let nodes = self
            .0
            .zones
            .as_ref()
            .map(|_| Watch::labelled(kinds::NODE, ZONE));
        watches(&self.0)
            .into_iter()
            .chain(autoscalers)
            .chain(nodes)
            .collect()
    }

    async fn reconcile(&self, namespace: Namespace<'_>) -> anyhow::Result<Option<Duration>> {
        match lifecycle::admit(namespace, &self.0).await? {
            Admission::Nothing => Ok(None),
            Admission::Deleted(object) => Ok(lifecycle::finalize(namespace, &object, &WORKLOADS)
                .await
                .map(|()| None)?),
            Admission::Current(report) => self.converge(*report).await,
        }
    }

    async fn may_rest(&self, namespace: Namespace<'_>, rested: Duration) -> bool {
        let Some(object) = rest::untroubled(namespace, &self.0, rested) else {
            return false;
        };
        let Ok(config) = Config::new(&object, &self.0) else {
            return false;
        };
        rested < config.bootstrap_lifetime() / 8
            && rest::is_reached(
                &object,
                reachability::front_door(namespace),
                config.api_server.hostname(),
            )
            .await
    }
}

impl ControlPlanes {
    async fn converge(&self, mut report: Report<'_>) -> anyhow::Result<Option<Duration>> {
        let namespace = report.namespace;
        let pause = Pause::of(&report.object, report.now);
        report.set(Topic::ReconciliationActive, pause.finding());
        let mut planned = self.plan(&report);
        if let (Ok(Planned { config, .. }), false) = (&planned, pause.is_on())
            && rotation::replace_admin_authority(&report, config).await?
        {
            planned = self.plan(&report);
        }
        if let (Ok(Planned { pin: Pin::Due, .. }), false) = (&planned, pause.is_on()) {
            pin::set(&mut report, &self.0.own_image).await?;
            planned = self.plan(&report);
        }
        report.set_validity(planned.as_ref().err());
        if let Ok(planned) = &planned {
            report.set_unused(&planned.unused);
        }

        let outcomes = match (&mut planned, pause.is_on()) {
            (Ok(planned), false) => Some(self.apply(&mut report, planned).await?),
            (planned, _) => {
                gauges::publish_expiry(
                    &report,
                    planned.as_ref().ok().map(|planned| &planned.components[..]),
                );
                None
            }
        };
        let applied = planned.as_ref().ok().zip(outcomes.as_ref());
        let workloads = Workloads::observe(namespace, &WORKLOADS).await;
        let mut recorded = Ok(());
        if let Some((
            Planned {
                config,
                components: plan,
                running,
                ..
            },
            outcomes,
        )) = applied
        {
            let release = &config.images.release;
            let with_workload = plan
                .iter()
                .filter(|component| component.workload().is_some());
            // No version may count as rolled out that no pod has run.
            let asleep = (*running != Running::All)
                .then(|| "the cluster is hibernated, or being restored".to_owned());
            let records: Vec<_> = with_workload
                .map(|component| Record {
                    awaited_operands: asleep.clone(),
                    ..Record::new(component.name, component.objects.iter().map(Object::id))
                })
                .collect();
            recorded = workloads
                .record(&report, &WORKLOADS, &records, &release.version, outcomes)
                .await;
            let unfinished = records
                .iter()
                .map(|record| workloads.rollout(record, outcomes))
                .find(|rollout| !rollout.holds());
            let is_rolled_out = unfinished.is_none();
            progress::report_rollout(&mut report, unfinished.map(|rollout| rollout.message));
            let (is_new, etcd) = (storage::state(&report).is_new, workloads.get(etcd::NAME));
            storage::report_snapshot(
                &mut report,
                config,
                is_new,
                etcd.is_some_and(|etcd| etcd.rollout.available),
            );
            version::advance(&mut report, release, is_rolled_out);
            if is_rolled_out {
                report.status.version = Some(release.version.clone());
                report.status.release_image = Some(release.image.clone());
            }
        }
        let outcomes = outcomes.as_ref();
        if let Ok(Planned { config, .. }) = &planned {
            availability::report_infrastructure(&mut report, config, outcomes).await;
        }
        let endpoint = reachability::front_door(namespace)
            .filter(|_| pods::runs(namespace, kinds::DEPLOYMENT, api_server::NAME));
        availability::report(
            &mut report,
            &workloads,
            availability::FrontDoor {
                endpoint,
                unadmitted: None,
            },
        )
        .await;
        progress::report_hibernation(&mut report, applied.is_some());
        restores::report(&mut report);
        if let Some((planned, _)) = applied.filter(|_| report.status.ready) {
            keys::establish(&mut report, &planned.components).await?;
        }

        let next = next_pass(report.status.ready, &pause, outcomes);
        report.write().await?;
        recorded?;
        // The bootstrap credential may last only seconds.
        Ok(Some(next?.min(
            planned.as_ref().map_or(Duration::MAX, |planned| {
                planned.config.bootstrap_lifetime() / 8
            }),
        )))
    }

    fn plan(&self, report: &Report) -> Result<Planned<'_>, Invalid> {
        let config = Config::new(&report.object, &self.0)?;
        config.images.check_step_from(
            report.status.version.as_deref(),
            &pods::versions_begun(report.namespace, &config),
        )?;
        let unused = config.unused_settings(&report.object);
        let mut missing = observe::unmet_requirements(report, &config);
        // A restore brings the keys first, and is no new cluster.
        if report.object.annotation(ESTABLISHED_KEYS).is_none() && !report.namespace.has(&ROOT.id())
        {
            missing.extend(unused.iter().cloned());
        }
        if !missing.is_empty() {
            return Err(Invalid::Fields(missing));
        }
        let observed = observe::for_plan(report, &config);
        let mut components = crate::plan(&config, &observed)?;
        let pin = pin::follow(report, &config, &mut components)?;
        Ok(Planned {
            running: observed.running(&config),
            config,
            components,
            pin,
            unused,
        })
    }

    async fn apply(
        &self,
        report: &mut Report<'_>,
        planned: &mut Planned<'_>,
    ) -> anyhow::Result<Outcomes> {
        pin::record(report, &planned.pin, &self.0.own_image).await?;
        let plan = &mut planned.components;
        let failed_trial = trial::hold_until_passed(report, plan).await?;
        claims::spare_last_pods(report.namespace, plan);
        let outcomes = apply(report, &self.0, plan).await;
        keys::record_node_ports(report).await?;
        stuck::replace_members(report.namespace, report.now).await?;
        report.set(
            Topic::ReconciliationSucceeded,
            failed_trial.unwrap_or_else(|| summary(&outcomes)),
        );
        report.set(Topic::KeysAvailable, keys::finding(report, plan, &outcomes));
        Ok(outcomes)
    }
}

fn failures(outcomes: &Outcomes) -> Option<String> {
    let failed = outcomes.values().flat_map(Outcome::failures);
    Some(
        failed
            .map(ToString::to_string)
            .collect::<Vec<_>>()
            .join("; "),
    )
    .filter(|text| !text.is_empty())
}

pub fn summary(outcomes: &Outcomes) -> Finding {
    if let Some(failures) = failures(outcomes) {
        return Finding::new(false, "ReconciliationError", failures);
    }
    let waits = outcomes.iter().filter_map(|(name, outcome)| match outcome {
        Outcome::WaitingFor(awaited) => Some(format!("{name} waits for {awaited}")),
        _ => None,
    });
    Finding::as_expected(waits.collect::<Vec<_>>().join("; "))
}

/// What both profiles watch.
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

pub async fn apply(report: &mut Report<'_>, settings: &Settings, plan: &[Component]) -> Outcomes {
    let pass = Pass {
        namespace: report.namespace,
        owner: controller_reference(kinds::CONTROL_PLANE, &report.object),
        established_keys: &keys::established(report, plan),
        report_drift: settings.report_drift,
        now: report.now,
    };
    let outcomes = pass.run(plan).await;
    gauges::publish_expiry(report, Some(plan));
    outcomes
}

/// When the next pass is due. After a failure it is the queue's to say.
pub fn next_pass(
    is_ready: bool,
    pause: &Pause,
    outcomes: Option<&Outcomes>,
) -> anyhow::Result<Duration> {
    if let Some(failures) = outcomes.and_then(failures) {
        anyhow::bail!(failures);
    }
    let usual = if is_ready {
        RECHECK_WHEN_READY
    } else {
        RECHECK_WHEN_WAITING
    };
    Ok(pause
        .remaining()
        .map_or(usual, |remaining| remaining.min(usual)))
}
