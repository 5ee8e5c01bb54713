//! The steps that an OpenShift control plane adds to a pass.

mod deletion;
pub mod releases;
mod status;
pub mod takeover;
mod upkeep;
mod warnings;

use std::time::Duration;

use hostplane_control_plane::controller::components::Workloads;
use hostplane_control_plane::controller::hibernation::{self, Running};
use hostplane_control_plane::controller::report::Report;
use hostplane_control_plane::controller::{self as shared, claims, restores, restoring, stuck};
use hostplane_control_plane::validity::MISSING_IMAGES;
use hostplane_control_plane::{FrontDoor, Plan, Priority, Profile, Settings};
use hostplane_engine::{Blocked, ComponentName, Kind, Live, Namespace, Outcomes, Watch, kinds};
use hostplane_release::registry::{Mirrors, Registry};

use self::releases::Releases;
use self::warnings::Warnings;
use crate::components::oauth_server;
use crate::config::Config;
use crate::context::Context;
use crate::lookups::{Sources, open_id};
use crate::{Environment, components, plan, publishing, workload};

/// The profile for a release payload of OpenShift.
pub struct OpenShift {
    settings: Settings,
    environment: Environment,
    sources: Sources,
    warnings: Warnings,
}

impl Profile for OpenShift {
    type Context = ();

    const PRUNES_BY_RECORDS: bool = true;
    const DEFERS_GOOD_NEWS: bool = true;
    const FOREIGN_WORKLOADS: &'static [ComponentName] = &[
        ComponentName("control-plane-operator"),
        ComponentName("cluster-api"),
        ComponentName("capi-provider"),
        ComponentName("karpenter"),
        ComponentName("karpenter-operator"),
    ];

    fn settings(&self) -> &Settings {
        &self.settings
    }

    fn components(&self) -> Vec<ComponentName> {
        components::names().collect()
    }

    fn watches(&self) -> Vec<Watch> {
        own_watches(&self.settings, &self.environment)
    }

    async fn plan(&self, report: &mut Report<'_>, _is_paused: bool) -> Result<Plan<()>, Blocked> {
        let (namespace, object) = (report.namespace, report.object.clone());
        let config = self.config(&namespace, &object)?;
        check_volumes(report, &config)?;
        Blocked::unless_empty(Vec::from_iter(hibernation::obstacle(
            namespace,
            &config.annotations,
        )))?;
        let unused = self.warnings.give(report, &config).await;
        let found = Releases::find(&self.sources.registry, &config).await;
        let mut parts = self.parts(&config, found.as_ref().ok()).await;
        let for_restore = restoring::running(namespace, &config.annotations);
        upkeep::fit(
            &mut parts,
            Running::of(for_restore, &config.annotations),
            namespace,
        );

        // Certificates are renewed while a registry is down, but no key is made for a mistyped release.
        let running = report.status.control_plane_version.as_ref();
        let has_run = running.is_some_and(|running| releases::is_known(&running.desired.version));
        let lacks = Some(&parts.missing_images).filter(|tags| !tags.is_empty());
        let lacks =
            lacks.map(|tags| Blocked::invalid(plan::lacks(tags)).with_reason(MISSING_IMAGES));
        Ok(Plan {
            records: parts.records,
            retired: parts.retired,
            release: found.as_ref().ok().map(Releases::of_control_plane),
            is_applicable: found.is_ok() || has_run,
            unused,
            findings: parts.findings,
            recheck: found.as_ref().err().and_then(|fault| fault.retry_after),
            release_fault: found.err().or(lacks),
            ..Plan::new(parts.components, ())
        })
    }

    async fn before_apply(&self, report: &mut Report<'_>, _: &mut Plan<()>) -> anyhow::Result<()> {
        restoring::end_api_servers(report.namespace).await
    }

    /// A restore is often for an etcd that is down, and whose members must get the launcher all the same.
    async fn after_apply(&self, report: &Report<'_>) -> anyhow::Result<()> {
        match restores::active(report.namespace) {
            Some(_) => stuck::replace_members(report.namespace, report.now).await,
            None => Ok(()),
        }
    }

    fn report_progress(
        &self,
        report: &mut Report<'_>,
        plan: &Plan<()>,
        _: &Workloads,
        _: Option<&Outcomes>,
    ) {
        if let Some(release) = &plan.release {
            status::report_version(report, release);
        }
    }

    async fn report_addresses(
        &self,
        report: &mut Report<'_>,
        plan: Option<&Plan<()>>,
        outcomes: Option<&Outcomes>,
    ) -> FrontDoor {
        // They are read again, since this pass may have brought some.
        let (namespace, object) = (report.namespace, report.object.clone());
        let Some(config) = plan.and_then(|_| self.config(&namespace, &object).ok()) else {
            return FrontDoor::default();
        };
        status::report_infrastructure(report, &config, outcomes).await;
        front_door(config)
    }

    fn conclude(&self, report: &mut Report<'_>, is_applied: bool) {
        hibernation::report(report, is_applied, upkeep::running(report.namespace));
        restoring::report(report);
    }

    /// The parent operator waits for these before it deletes the namespace.
    async fn tidy(&self, namespace: Namespace<'_>) -> anyhow::Result<()> {
        if self.environment.aws.is_none() {
            for release in publishing::release_endpoint_services(&namespace) {
                namespace.ensure::<()>(&release).await?;
            }
        }
        Ok(())
    }

    async fn prepare_deletion(
        &self,
        namespace: Namespace<'_>,
        object: &Live,
    ) -> anyhow::Result<Option<Duration>> {
        deletion::advance(namespace, object, &self.environment).await
    }

    fn while_resting(
        &self,
        namespace: Namespace<'_>,
        object: &Live,
        rested: Duration,
    ) -> Option<FrontDoor> {
        let config = self.config(&namespace, object).ok()?;
        let awaits_no_provider =
            rested < open_id::RENEWAL || oauth_server::questions(&config).is_empty();
        awaits_no_provider.then(|| front_door(config))
    }
}

impl OpenShift {
    pub fn new(settings: Settings, environment: Environment) -> Self {
        let sources = Sources::new(registry(Mirrors::from_environment(), &settings));
        Self {
            settings,
            environment,
            sources,
            warnings: Warnings::default(),
        }
    }

    fn config<'a>(
        &'a self,
        namespace: &'a Namespace,
        object: &'a Live,
    ) -> Result<Config<'a>, Blocked> {
        Ok(Config {
            restores: upkeep::restores(*namespace),
            ..Config::new(object, &self.settings, &self.environment, namespace)?
        })
    }

    async fn parts(&self, config: &Config<'_>, releases: Option<&Releases>) -> plan::Plan {
        let known = watched_kinds(&self.settings, &self.environment);
        let Some(Releases {
            control_plane,
            guest,
        }) = releases
        else {
            return plan::Plan::new(config, None, &known);
        };
        let lookups = self.sources.look_up(config, &guest.payload.version).await;
        let context = Context::new(config, control_plane, guest, &lookups);
        plan::Plan::new(config, Some(&context), &known)
    }
}

fn registry(mut mirrors: Mirrors, settings: &Settings) -> Registry {
    mirrors.extend(&settings.overrides.registries);
    Registry::new(mirrors)
}

/// Every kind that the controller watches, where the management cluster has it.
pub fn watched_kinds(settings: &Settings, environment: &Environment) -> Vec<&'static Kind> {
    let watches = [
        shared::watches(settings),
        own_watches(settings, environment),
    ]
    .concat();
    watches.iter().map(|watch| watch.kind).collect()
}

fn own_watches(settings: &Settings, environment: &Environment) -> Vec<Watch> {
    use kinds::*;
    let monitors = match settings
        .monitoring
        .map(|monitoring| monitoring.kind == SERVICE_MONITOR)
    {
        Some(true) => &[POD_MONITOR, PROMETHEUS_RULE][..],
        Some(false) => &[RHOBS_POD_MONITOR, RHOBS_PROMETHEUS_RULE],
        None => &[],
    };
    // Only there does the parent's Role allow it.
    let azure = environment
        .is_managed_azure
        .then_some(SECRET_PROVIDER_CLASS);
    let optional = [IMAGE_STREAM, AWS_ENDPOINT_SERVICE]
        .into_iter()
        .chain(azure)
        .chain(settings.may_restore.then_some(RESTORE))
        .chain(monitors.iter().copied());
    let own = [JOB, CRON_JOB].map(Watch::all).into_iter();
    own.chain(optional.map(Watch::optional)).collect()
}

fn front_door(Config { addresses, .. }: Config) -> FrontDoor {
    FrontDoor {
        endpoint: addresses.front_door,
        dns_name: addresses.external_dns_name,
        unadmitted: addresses.unadmitted_route,
    }
}

fn check_volumes(report: &Report, config: &Config) -> Result<(), Blocked> {
    let has_snapshot = config
        .spec
        .etcd
        .managed
        .storage
        .restore_snapshot_url
        .iter()
        .any(|url| !url.is_empty());
    let is_restored = report.holds("EtcdSnapshotRestored");
    let members = workload::replicas(config, Priority::Etcd, false).into();
    // A restore needs members to work in. None of them starts empty.
    let is_checked = config.has_managed_etcd()
        && (is_restored || !has_snapshot)
        && restores::active(report.namespace).is_none();
    is_checked
        .then(|| claims::mismatched_volumes(report, members))
        .flatten()
        .map_or(Ok(()), |error| Err(error.into()))
}
