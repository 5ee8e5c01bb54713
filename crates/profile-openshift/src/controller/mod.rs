//! The HostedControlPlane controller for OpenShift: observe, look up, plan, apply, report.

mod deletion;
pub mod releases;
mod status;
mod warnings;

use std::time::Duration;

use hostplane_control_plane::controller::components::Workloads;
use hostplane_control_plane::controller::lifecycle::{self, Admission};
use hostplane_control_plane::controller::report::{Report, Topic};
use hostplane_control_plane::controller::{
    self as shared, Outcomes, availability, claims, keys, rest,
};
use hostplane_control_plane::{Invalid, Priority, Settings};
use hostplane_engine::conditions::Finding;
use hostplane_engine::object::Fields;
use hostplane_engine::{
    ComponentName, Controller, Failure, Namespace, Outcome, Pause, Watch, kinds,
};
use hostplane_release::registry::{Mirrors, Registry};

use self::releases::Releases;
use self::warnings::Warnings;
use crate::components::oauth_server;
use crate::config::Config;
use crate::context::Context;
use crate::lookups::{Sources, open_id};
use crate::plan::Plan;
use crate::{Environment, actions, components, publishing, workload};

/// The parent operator's, which count towards Degraded too.
const OF_THE_PARENT: [&str; 5] = [
    "control-plane-operator",
    "cluster-api",
    "capi-provider",
    "karpenter",
    "karpenter-operator",
];

pub struct ControlPlanes {
    settings: Settings,
    environment: Environment,
    sources: Sources,
    warnings: Warnings,
}

impl Controller for ControlPlanes {
    const NAME: &'static str = hostplane_control_plane::ControlPlanes::NAME;

    fn watches(&self) -> Vec<Watch> {
        use kinds::*;
        let monitors = match self
            .settings
            .monitoring
            .map(|monitoring| monitoring.kind == SERVICE_MONITOR)
        {
            Some(true) => &[POD_MONITOR, PROMETHEUS_RULE][..],
            Some(false) => &[RHOBS_POD_MONITOR, RHOBS_PROMETHEUS_RULE],
            None => &[],
        };
        // Only there does the parent's Role allow it.
        let azure = self
            .environment
            .is_managed_azure
            .then_some(SECRET_PROVIDER_CLASS);
        let optional = [IMAGE_STREAM, AWS_ENDPOINT_SERVICE]
            .into_iter()
            .chain(azure)
            .chain(monitors.iter().copied());
        let own = [JOB, CRON_JOB]
            .map(Watch::all)
            .into_iter()
            .chain(optional.map(Watch::optional));
        shared::watches(&self.settings)
            .into_iter()
            .chain(own)
            .collect()
    }

    async fn reconcile(&self, namespace: Namespace<'_>) -> anyhow::Result<Option<Duration>> {
        let admission = lifecycle::admit(namespace, &self.settings).await?;
        if !matches!(admission, Admission::Current(_)) && self.environment.aws.is_none() {
            // The parent waits for these before it deletes the namespace.
            let failures = actions::take(
                namespace,
                &publishing::release_endpoint_services(&namespace),
            )
            .await;
            if let Some(Failure { object, cause, .. }) = failures.first() {
                anyhow::bail!("{object}: {cause}");
            }
        }
        match admission {
            Admission::Nothing => Ok(None),
            Admission::Deleted(object) => {
                deletion::advance(namespace, object, &self.environment).await
            }
            Admission::Current(report) => self.converge(*report).await.map(Some),
        }
    }

    async fn may_rest(&self, namespace: Namespace<'_>, rested: Duration) -> bool {
        let Some(object) = rest::untroubled(namespace, &self.settings, rested) else {
            return false;
        };
        let config = Config::new(&object, &self.settings, &self.environment, &namespace);
        let awaits_no_provider = |config: &Config| {
            rested < open_id::RENEWAL || oauth_server::questions(config).is_empty()
        };
        let Some(Config { addresses, .. }) = config.ok().filter(awaits_no_provider) else {
            return false;
        };
        rest::is_reached(
            &object,
            addresses.front_door,
            addresses.external_dns_name.as_deref(),
        )
        .await
    }
}

impl ControlPlanes {
    pub fn new(settings: Settings, environment: Environment) -> Self {
        let mut mirrors = Mirrors::from_environment();
        settings
            .overrides
            .registries
            .iter()
            .for_each(|(source, mirror)| mirrors.add(source, mirror));
        let sources = Sources::new(Registry::new(mirrors));
        Self {
            settings,
            environment,
            sources,
            warnings: Warnings::default(),
        }
    }

    async fn converge(&self, mut report: Report<'_>) -> anyhow::Result<Duration> {
        let (namespace, object) = (report.namespace, report.object.clone());
        let pause = Pause::of(&object, report.now);
        report.set(Topic::ReconciliationActive, pause.finding());
        let observe = || Config::new(&object, &self.settings, &self.environment, &namespace);
        let config = observe().and_then(|config| check_volumes(&report, &config).map(|()| config));
        match &config {
            Ok(_) => report.set(Topic::ValidConfiguration, Finding::as_expected("")),
            Err(invalid) => report.set_validity(Some(invalid)),
        }

        let (mut releases, mut applied) = (None, None);
        if let Ok(config) = &config {
            self.warnings.give(&mut report, config).await;
            let found = Releases::find(&self.sources.registry, config).await;
            let mut plan = self.plan(config, found.as_ref().ok()).await;
            claims::spare_last_pods(namespace, &mut plan.components);
            report.set(
                Topic::ValidReleaseInfo,
                releases::finding(&found, &plan.missing_images),
            );
            // Certificates are renewed while a registry is down, but no key is made for a mistyped release.
            let running = report
                .status
                .control_plane_version
                .as_ref()
                .map(|versions| &*versions.desired.version);
            if !pause.is_on() && (found.is_ok() || running.is_some_and(releases::is_known)) {
                applied = Some((self.apply(&mut report, &plan).await, plan));
            }
            releases = Some(found);
        }

        let names: Vec<_> = components::names()
            .chain(OF_THE_PARENT.map(ComponentName))
            .collect();
        let workloads = Workloads::observe(namespace, &names).await;
        let mut recorded = Ok(());
        if let Some(Ok(releases)) = &releases {
            if let Some((outcomes, plan)) = &mut applied {
                recorded = status::record(&report, &workloads, plan, outcomes, releases).await;
            }
            status::report_version(&mut report, releases);
        }
        let outcomes = applied.as_ref().map(|(outcomes, _)| outcomes);
        if outcomes.is_some() {
            keys::record_node_ports(&mut report).await?;
        }
        // This pass may have brought addresses.
        let config = config.and_then(|_| observe()).ok();
        if let Some(config) = &config {
            status::report_infrastructure(&mut report, config, outcomes).await;
        }
        let front_door = config.map(|Config { addresses, .. }| availability::FrontDoor {
            endpoint: addresses.front_door,
            unadmitted: addresses.unadmitted_route,
        });
        availability::report(&mut report, &workloads, front_door.unwrap_or_default()).await;
        if let Some((_, plan)) = applied.as_ref().filter(|_| report.status.ready) {
            keys::establish(&mut report, &plan.components).await?;
        }

        let next = shared::next_pass(report.status.ready, &pause, outcomes);
        report.write().await?;
        recorded?;
        match releases {
            Some(Err(trouble)) => Ok(next?.min(trouble.retry_after())),
            _ => next,
        }
    }

    async fn plan(&self, config: &Config<'_>, releases: Option<&Releases>) -> Plan {
        let known: Vec<_> = self.watches().into_iter().map(|watch| watch.kind).collect();
        let Some(Releases {
            control_plane,
            guest,
        }) = releases
        else {
            return Plan::new(config, None, &known);
        };
        let lookups = self.sources.look_up(config, &guest.payload.version).await;
        Plan::new(
            config,
            Some(&Context::new(config, control_plane, guest, &lookups)),
            &known,
        )
    }

    async fn apply(&self, report: &mut Report<'_>, plan: &Plan) -> Outcomes {
        let (namespace, objects) = (
            report.namespace,
            plan.components.iter().flat_map(|one| &one.objects),
        );
        let present = || {
            objects
                .clone()
                .filter(|object| namespace.has(object.id()))
                .count()
        };
        let before = present();
        let mut outcomes = shared::apply(report, &self.settings, &plan.components).await;
        // With three dozen components, to record each step of a start would be a quarter of all requests.
        report.is_followed = present() > before
            && outcomes
                .values()
                .all(|outcome| outcome.failures().is_empty());

        for (name, steps) in &plan.actions {
            let Some(outcome) = outcomes.get_mut(name) else {
                continue;
            };
            let failures = match (&*outcome, plan.faults.get(name)) {
                (Outcome::WaitingFor(_), Some(cause)) => {
                    vec![Failure {
                        object: kinds::COMPONENT.named(name.0),
                        cause: cause.clone(),
                        is_lost_key: false,
                    }]
                }
                (Outcome::WaitingFor(_), None) => continue,
                _ => actions::take(report.namespace, steps).await,
            };
            match outcome {
                Outcome::Failed(earlier) => earlier.extend(failures),
                _ if failures.is_empty() => {}
                _ => *outcome = Outcome::Failed(failures),
            }
        }
        plan.findings
            .iter()
            .for_each(|(name, finding)| report.set_named(name, finding.clone()));
        report.set(Topic::ReconciliationSucceeded, shared::summary(&outcomes));
        report.set(
            Topic::KeysAvailable,
            keys::finding(report, &plan.components, &outcomes),
        );
        outcomes
    }
}

fn check_volumes(report: &Report, config: &Config) -> Result<(), Invalid> {
    let has_snapshot = config
        .spec
        .etcd
        .managed
        .storage
        .restore_snapshot_url
        .iter()
        .any(|url| !url.is_empty());
    let is_restored = config
        .object
        .condition("EtcdSnapshotRestored")
        .is_some_and(|restored| restored["status"] == "True");
    let members = workload::replicas(config, Priority::Etcd, false).into();
    let is_checked = config.has_managed_etcd() && (is_restored || !has_snapshot);
    is_checked
        .then(|| shared::mismatched_volumes(report, members))
        .flatten()
        .map_or(Ok(()), |error| Err(error.into()))
}
