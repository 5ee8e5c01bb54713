//! The steps that a Kubernetes control plane adds to a pass.

mod addresses;
mod etcd_upgrade;
mod gateway;
mod member;
mod moves;
mod observe;
mod pin;
mod progress;
mod requests;
mod rotation;
mod servers;
mod spread;
mod storage;
mod succession;
mod trial;
mod volumes;

use std::time::Duration;

use hostplane_api::upkeep::{
    ADDRESSES_MOVED, ESTABLISHED_KEYS, ETCD_VOLUMES_RESIZED, RELEASE_KNOWN,
};
use hostplane_control_plane::certificates::ROOT;
use hostplane_control_plane::controller::components::Workloads;
use hostplane_control_plane::controller::hibernation::{self, Running};
use hostplane_control_plane::controller::report::{Report, Topic};
use hostplane_control_plane::controller::{pods, restoring, stuck, version};
use hostplane_control_plane::placement::ZONE;
use hostplane_control_plane::{FrontDoor, Plan, Profile, Record, Settings, readiness};
use hostplane_engine::conditions::Finding;
use hostplane_engine::{
    Blocked, Component, ComponentName, Live, Namespace, Object, Outcomes, Watch, kinds,
};
use hostplane_release::Image;

pub use self::addresses::ignition_endpoint;
use self::etcd_upgrade::Upgrade;
use self::pin::Pin;
pub use self::servers::check_move;
use crate::components::infrastructure::Attachment;
use crate::components::{WORKLOADS, add_ons, api_server, etcd};
use crate::ways::{Way, Ways};
use crate::{Config, Observed};

/// The profile for a release of the form `REPOSITORY/kube-apiserver:VERSION`.
pub struct Kubernetes(pub Settings);

pub struct Context {
    config: Config,
    pin: Pin,
    running: Running,
    etcd: Option<Upgrade>,
    attachment: Option<Result<Attachment, Blocked>>,
    wanted: Way,
}

impl Profile for Kubernetes {
    type Context = Context;

    fn settings(&self) -> &Settings {
        &self.0
    }

    fn components(&self) -> Vec<ComponentName> {
        WORKLOADS.into()
    }

    fn watches(&self) -> Vec<Watch> {
        let autoscalers = self
            .0
            .may_autoscale
            .then_some(Watch::optional(kinds::AUTOSCALER));
        let nodes = self
            .0
            .zones
            .is_some()
            .then_some(Watch::labelled(kinds::NODE, ZONE));
        let routes = (self.0.may_use_gateways).then_some(Watch::optional(kinds::TLS_ROUTE));
        [autoscalers, nodes, routes].into_iter().flatten().collect()
    }

    /// The keys and the pin are inputs of the plan, so they are set first.
    async fn plan(
        &self,
        report: &mut Report<'_>,
        is_paused: bool,
    ) -> Result<Plan<Context>, Blocked> {
        let mut plan = self.plan_now(report).await?;
        if !is_paused && rotation::replace_admin_authority(report, &plan.context.config).await? {
            plan = self.plan_now(report).await?;
        }
        if !is_paused
            && succession::advance(report, &plan.context.config, plan.context.running).await?
        {
            plan = self.plan_now(report).await?;
        }
        if !is_paused && plan.context.pin == Pin::Due {
            pin::set(report, &self.0.own_image).await?;
            plan = self.plan_now(report).await?;
        }
        if !is_paused && volumes::set_size_of_new_claims(report, &plan.context.config).await? {
            plan = self.plan_now(report).await?;
        }
        Ok(plan)
    }

    async fn before_apply(
        &self,
        report: &mut Report<'_>,
        plan: &mut Plan<Context>,
    ) -> anyhow::Result<()> {
        pin::record(report, &plan.context.pin, &self.0.own_image).await?;
        if volumes::grow(report, &plan.context.config).await {
            plan.recheck = plan.recheck.min(Some(volumes::RECHECK));
        }
        restoring::end_api_servers(report.namespace).await?;
        let spared = plan.context.etcd.as_ref().and_then(Upgrade::spared_trial);
        if let Some(failure) =
            trial::hold_until_passed(report, &mut plan.components, spared).await?
        {
            plan.findings
                .push((Topic::ReconciliationSucceeded.name(), failure));
        }
        Ok(())
    }

    async fn after_apply(&self, report: &Report<'_>) -> anyhow::Result<()> {
        stuck::replace_members(report.namespace, report.now).await
    }

    fn report_progress(
        &self,
        report: &mut Report<'_>,
        plan: &Plan<Context>,
        workloads: &Workloads,
        outcomes: Option<&Outcomes>,
    ) {
        let Some(outcomes) = outcomes else { return };
        let (config, upgrade) = (&plan.context.config, plan.context.etcd.as_ref());
        if let Some(upgrade) = upgrade {
            upgrade.report(report);
        }
        match config.images.kubernetes.notice() {
            Some(notice) => report.set(RELEASE_KNOWN, Finding::new(false, "NewerRelease", notice)),
            None if report.find(RELEASE_KNOWN).is_some() => {
                report.set(RELEASE_KNOWN, Finding::as_expected(""))
            }
            None => {}
        }
        let mut rollouts = plan
            .records
            .iter()
            .map(|record| workloads.rollout(record, outcomes));
        let unfinished = rollouts.find(|rollout| !rollout.holds());
        let unfinished = unfinished.map(|rollout| rollout.message);
        let unfinished = unfinished.or_else(|| upgrade?.unfinished());
        let is_rolled_out = unfinished.is_none();
        progress::report_rollout(report, unfinished);
        let has_quorum = workloads
            .get(etcd::NAME)
            .is_some_and(|etcd| etcd.rollout.available);
        storage::report_snapshot(report, config, has_quorum);
        let release = &config.images.release;
        version::advance(report, release, is_rolled_out);
        if is_rolled_out {
            report.status.version = Some(release.version.clone());
            report.status.release_image = Some(release.image.clone());
        }
    }

    async fn report_addresses(
        &self,
        report: &mut Report<'_>,
        plan: Option<&Plan<Context>>,
        outcomes: Option<&Outcomes>,
    ) -> FrontDoor {
        if let Some(plan) = plan {
            addresses::report(report, &plan.context, outcomes).await;
        }
        // Its Services and routes do not tell which of several ways is the present one.
        let is_moving = Ways::of(&report.object).is_some_and(|ways| {
            !ways.is_settled() || plan.is_some_and(|plan| !ways.told.leads_as(&plan.context.wanted))
        });
        let is_served = pods::runs(report.namespace, api_server::NAME);
        let resolves = report.complaint(Topic::ExternalDnsReachable).is_none();
        FrontDoor {
            endpoint: addresses::front_door(report.namespace, resolves)
                .filter(|_| is_served && !is_moving),
            ..FrontDoor::default()
        }
    }

    fn conclude(&self, report: &mut Report<'_>, is_applied: bool) {
        let namespace = report.namespace;
        let running = WORKLOADS
            .into_iter()
            .filter(|name| pods::runs(namespace, *name));
        hibernation::report(report, is_applied, running.map(|name| name.0.into()));
        restoring::report(report);
        report.set_readiness(readiness::of(&report.status.conditions));
    }

    async fn record_requests(
        &self,
        report: &mut Report<'_>,
        plan: &Plan<Context>,
    ) -> anyhow::Result<()> {
        moves::advance(report, &plan.context).await?;
        requests::record(report, &plan.context.config).await
    }

    fn while_resting(
        &self,
        namespace: Namespace<'_>,
        object: &Live,
        rested: Duration,
    ) -> Option<FrontDoor> {
        let config = Config::new(object, &self.0).ok()?;
        // Its next step may wait only for time to pass.
        let is_unmet = |name| object.condition(name).is_some_and(|one| one.is_false());
        let is_changing = [ETCD_VOLUMES_RESIZED, ADDRESSES_MOVED]
            .into_iter()
            .any(is_unmet)
            || Ways::of(object).is_some_and(|ways| !ways.is_settled());
        (rested < longest_rest(&config) && !is_changing).then(|| FrontDoor {
            endpoint: addresses::front_door(
                namespace,
                object.holds(Topic::ExternalDnsReachable.name()),
            ),
            dns_name: config.api_server.hostname().map(Into::into),
            unadmitted: None,
        })
    }
}

impl Kubernetes {
    async fn plan_now(&self, report: &Report<'_>) -> Result<Plan<Context>, Blocked> {
        let mut config = Config::new(&report.object, &self.0)?;
        let begun = servers::versions_begun(report.namespace);
        config
            .images
            .check_step_from(report.status.version.as_deref(), &begun)?;
        let mut unused = config.unused_settings(&report.object);
        let mut missing = observe::unmet_requirements(report, &config);
        // A restore brings the keys first, and is no new cluster.
        if report.object.annotation(ESTABLISHED_KEYS).is_none() && !report.namespace.has(&ROOT.id())
        {
            missing.extend(unused.iter().cloned());
        }
        Blocked::unless_empty(missing)?;
        let attachment = gateway::attachment(report.namespace, &config).await?;
        let mut observed = Observed {
            attachment,
            ..observe::for_plan(report, &config)
        };
        let (components, pin, etcd) = plan_versions(report, &mut config, &mut observed)?;
        if matches!(pin, Pin::Held(_)) {
            unused.extend(add_ons::unknown_to_pinned_build(&config, &report.object));
        }

        let running = observed.running(&config);
        let with_workload = components.iter().filter(|one| one.workload().is_some());
        let records: Vec<_> = with_workload
            .map(|component| Record {
                awaited_operands: running.why_not_rolled_out(),
                ..Record::new(component.name, component.objects.iter().map(Object::id))
            })
            .collect();
        let has_no_record = |name: &ComponentName| records.iter().all(|one| one.name != *name);
        Ok(Plan {
            retired: WORKLOADS.into_iter().filter(has_no_record).collect(),
            records,
            release: Some(config.images.release.clone()),
            unused,
            recheck: Some(longest_rest(&config)),
            ..Plan::new(
                components,
                Context {
                    wanted: Way::wanted(&config, &observed),
                    config,
                    pin,
                    running,
                    etcd,
                    attachment: observed.attachment,
                },
            )
        })
    }
}

/// Plans with this build's versions, and again if the pin or etcd's data calls for others.
///
/// The pin is judged by the first plan, which does not change with the members' health.
fn plan_versions(
    report: &Report,
    config: &mut Config,
    observed: &mut Observed,
) -> Result<(Vec<Component>, Pin, Option<Upgrade>), Blocked> {
    let namespace = report.namespace;
    let plan = |config: &Config, observed: &Observed| {
        let mut components = crate::plan(config, observed)?;
        let pin = pin::follow(report, config, &mut components)?;
        Ok::<_, Blocked>((components, pin))
    };
    let (mut components, pin) = plan(config, observed)?;
    if matches!(pin, Pin::Held(_)) && pin::keep_workers_versions(namespace, config) {
        (components, _) = plan(config, observed)?;
    }
    let upgrade = (pin == Pin::Current).then(|| Upgrade::observe(namespace, config, observed));
    let Some(mut upgrade) = upgrade.flatten() else {
        return Ok((components, pin, None));
    };
    loop {
        if config.images.replace(Image::Etcd, upgrade.image()) {
            observed.etcd.interim_image = upgrade.interim_image();
            (components, _) = plan(config, observed)?;
        }
        if !upgrade.set_aside_if_stuck(namespace, &components) {
            break;
        }
    }
    if observed.running(config) == Running::All {
        upgrade.precede_api_server(namespace, config, &mut components);
    }
    Ok((components, pin, Some(upgrade)))
}

/// The credential for joining must be renewed in time, and may last only seconds.
fn longest_rest(config: &Config) -> Duration {
    config.bootstrap_lifetime() / 8
}
