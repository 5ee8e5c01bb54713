//! One pass over a HostedCluster.

use std::time::Duration;

use anyhow::Context;
use hostplane_api::hosted_cluster::{CLOUD_INFRASTRUCTURE, CLUSTER, CLUSTER_API};
use hostplane_control_plane::{Settings, tenancy};
use hostplane_engine::FINALIZER;
use hostplane_engine::conditions::{self, Finding};
use hostplane_engine::{
    Cluster, Live, Namespace, ObjectId, Pass, Patch, Reconciler, Subject, Watch, is_conflict, kinds,
};
use hostplane_release::registry::Registry;
use hostplane_runtime::{describe, links};
use ipnet::IpNet;
use serde::Deserialize;

use crate::host_names::HostNames;
use crate::pod_networks::PodNetworks;
use crate::report::{self, ACTIVE, DESTROYED, GAUGE, Report, SUCCEEDED};
use crate::trials::Trials;
use crate::views::{self, PausedUntil};
use crate::{
    backups, cluster_api, credentials, deletion, guard, namespace, own_pull_secret, records,
};

const RECHECK: Duration = Duration::from_secs(300);
/// A registry, or a kind that is not installed yet, tells of no change.
const RECHECK_WHEN_WAITING: Duration = Duration::from_secs(15);

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PoolSpec {
    cluster_name: String,
}

pub struct HostedClusters {
    scope: String,
    pub(crate) settings: Settings,
    pub(crate) registry: Registry,
    pub(crate) trials: Trials,
    pub(crate) host_names: HostNames,
    pub(crate) pod_networks: PodNetworks,
}

impl Reconciler for HostedClusters {
    const NAME: &'static str = "hostedcluster";

    fn watches(&self) -> Vec<Watch> {
        use kinds::*;
        let own = [
            CLAIM,
            CRON_JOB,
            HOSTED_CLUSTER,
            NODE_POOL,
            NAMESPACE,
            CONTROL_PLANE,
            NETWORK_POLICY,
            SECRET,
            CONFIG_MAP,
            SERVICE,
        ];
        let openshift = [DEPLOYMENT, SERVICE_ACCOUNT, ROLE, ROLE_BINDING];
        let always = own
            .into_iter()
            .chain(openshift)
            .chain(self.settings.has_routes.then_some(ROUTE));
        always
            .map(Watch::all)
            .chain((self.settings.may_use_gateways).then_some(Watch::optional(TLS_ROUTE)))
            .chain(cluster_api::KINDS.map(Watch::optional))
            .collect()
    }

    fn affected(&self, cluster: &Cluster, object: &Live) -> Vec<Subject> {
        let kind = object.kind();
        if kind == kinds::HOSTED_CLUSTER {
            return vec![object.subject()];
        } else if kind == kinds::NODE_POOL {
            return vec![Subject::new(
                object.namespace(),
                views::spec::<PoolSpec>(object).cluster_name,
            )];
        } else if kind == kinds::NAMESPACE {
            return object
                .annotation(CLUSTER)
                .and_then(Subject::parse)
                .into_iter()
                .collect();
        }
        if kind == kinds::CONTROL_PLANE {
            self.host_names.note(cluster, object);
        }
        let is_operators = [
            kinds::DEPLOYMENT,
            kinds::SERVICE_ACCOUNT,
            kinds::ROLE,
            kinds::ROLE_BINDING,
        ]
        .contains(&kind);
        if let Some(owner) = backups::cluster_of(object) {
            return vec![owner];
        } else if kind == kinds::CLAIM {
            let (home, name) = (cluster.namespace(object.namespace()), object.name());
            let users = home.naming(kinds::HOSTED_CLUSTER, name).into_iter();
            return users.map(|user| Subject::new(home.name, user)).collect();
        } else if kind == kinds::CRON_JOB
            || is_operators && object.name() != links::CONTROL_PLANE_OPERATOR
        {
            return Vec::new();
        }
        let inner = cluster.namespace(object.namespace());
        let mut subjects = Vec::from_iter(tenancy::owner(cluster, inner.name));
        subjects.retain(|hosted| !credentials::stays_inside(inner, &hosted.name, object));
        subjects.extend(own_pull_secret::users(cluster, &self.settings, object));
        if [kinds::SECRET, kinds::CONFIG_MAP].contains(&kind) {
            let owners = (object.owners().into_iter())
                .filter(|owner| owner.kind == kinds::HOSTED_CLUSTER.name)
                .map(|owner| owner.name);
            // Whoever names it has its name somewhere in the spec or an annotation.
            let users = cluster
                .namespace(object.namespace())
                .naming(kinds::HOSTED_CLUSTER, object.name());
            let backed_up = object
                .name()
                .strip_suffix(hostplane_backup::KEY_SUFFIX)
                .map(String::from);
            subjects.extend(
                owners
                    .chain(users)
                    .chain(backed_up)
                    .map(|name: String| Subject::new(object.namespace(), name)),
            );
        }
        subjects
    }

    fn starts_from(&self, object: &ObjectId) -> bool {
        object.kind == kinds::HOSTED_CLUSTER
    }

    async fn reconcile(
        &self,
        cluster: &Cluster,
        subject: &Subject,
    ) -> anyhow::Result<Option<Duration>> {
        let (home, inner) = (
            cluster.namespace(&subject.namespace),
            &namespace::name(subject),
        );
        let inner = cluster.namespace(inner);
        let found = home.get(&kinds::HOSTED_CLUSTER.named(&subject.name));
        let found = found.filter(|object| views::scope(object) == self.scope);
        if found.as_ref().is_none_or(Live::is_being_deleted) {
            cluster.publish(GAUGE, subject.clone(), Vec::new());
        }
        let Some(mut object) = found else {
            return Ok(None);
        };
        if object.is_being_deleted() {
            backups::withdraw_gauge(home, &object);
            return delete(home, inner, object).await;
        }
        home.add_finalizer(&mut object, FINALIZER).await?;
        let mut report = Report::new(home, object, conditions::now())?;
        let pause = report.object.pause(report.now);
        report.set(ACTIVE, pause.finding());

        let outcome = match pause.is_on() {
            true => hold(inner, &report.object).await.map(|()| RECHECK),
            false => self.converge(home, inner, &mut report).await,
        };
        let outcome = guard::mark(inner, &mut report).await.and(outcome);
        match &outcome {
            Err(error) if is_conflict(error) => {
                return outcome.map(Some);
            }
            Err(error) => report.set(
                SUCCEEDED,
                Finding::new(false, "ReconciliationError", describe(&**error)),
            ),
            Ok(_) => report.set(SUCCEEDED, Finding::as_expected("")),
        }
        let spec = crate::services::spec_of(&report.object).ok();
        let control_plane = running(inner, &report.object);
        report::reflect(&mut report, inner, spec.as_ref(), control_plane.as_ref());
        report::write(report).await?;
        outcome.map(|due| {
            Some(
                pause
                    .remaining()
                    .map_or(due, |remaining| remaining.min(due)),
            )
        })
    }
}

impl HostedClusters {
    /// Without `pod_networks`, those of the management cluster are read from its Nodes.
    pub fn new(
        scope: String,
        settings: Settings,
        registry: Registry,
        pod_networks: Vec<IpNet>,
    ) -> Self {
        let (trials, host_names) = Default::default();
        Self {
            scope,
            settings,
            registry,
            trials,
            host_names,
            pod_networks: PodNetworks::new(pod_networks),
        }
    }

    async fn converge(
        &self,
        home: Namespace<'_>,
        inner: Namespace<'_>,
        report: &mut Report<'_>,
    ) -> anyhow::Result<Duration> {
        let running = running(inner, &report.object);
        records::complete(report, running.as_ref()).await?;
        // A mistake in the spec must not keep a renewed kubeconfig from its user.
        let delivered = match &running {
            Some(running) => match credentials::deliver(home, inner, &report.object, running).await
            {
                Ok(()) => records::copy_requests(report, running).await,
                failure => failure,
            },
            None => Ok(()),
        };
        let plan = self
            .plan(home, inner, &report.object, running.as_ref())
            .await;
        report::set_validity(report, plan.as_ref().err());
        let Ok(plan) = plan else {
            return delivered.map(|()| RECHECK_WHEN_WAITING);
        };
        report.status.payload_arch = Some(plan.architecture.into());

        namespace::ensure(inner, &report.object.subject(), plan.pod_security)
            .await
            .context("cannot write the namespace")?;
        if running.is_none() {
            records::recreate_with_keys(inner, &report.object, &plan).await?;
        }
        let copied = own_pull_secret::keep(inner, &self.settings, plan.profile).await;
        Pass::new(inner, None).run(&plan.components).await.check()?;
        let scheduled = backups::keep(inner, &plan, &self.settings, report).await;
        let (finding, infrastructure) =
            cluster_api::ensure(inner, &report.object, &plan.spec).await?;
        if let Some(infrastructure) = infrastructure {
            report.set(CLOUD_INFRASTRUCTURE, infrastructure);
        }
        let due = if finding.as_ref().is_none_or(Finding::holds) {
            RECHECK
        } else {
            RECHECK_WHEN_WAITING
        };
        if let Some(finding) = finding {
            report.set(CLUSTER_API, finding);
        }
        copied?;
        delivered.and(scheduled).map(|()| due)
    }
}

/// The control plane, if the namespace is this cluster's.
fn running(inner: Namespace, hosted: &Live) -> Option<Live> {
    inner
        .get(&kinds::CONTROL_PLANE.named(hosted.name()))
        .filter(|_| tenancy::belongs_to(inner, &hosted.subject()))
}

/// Passes the pause on, and nothing else.
async fn hold(inner: Namespace<'_>, hosted: &Live) -> anyhow::Result<()> {
    if let Some(mut running) = running(inner, hosted) {
        let pause = Patch::new().spec(&views::spec::<PausedUntil>(hosted));
        inner.update(&mut running, &pause).await?;
        cluster_api::set_paused(inner, hosted, true).await?;
    }
    Ok(())
}

async fn delete(
    home: Namespace<'_>,
    inner: Namespace<'_>,
    hosted: Live,
) -> anyhow::Result<Option<Duration>> {
    if !hosted.has_finalizer(FINALIZER) {
        return Ok(None);
    }
    if let Some(finding) = deletion::unconfirmed(inner, &hosted) {
        let control_plane = running(inner, &hosted);
        let mut report = Report::new(home, hosted, conditions::now())?;
        report::reflect(&mut report, inner, None, control_plane.as_ref());
        report.set(DESTROYED, finding);
        report::write(report).await?;
        return Ok(Some(RECHECK));
    }
    match deletion::advance(home, inner, &hosted).await {
        Ok(()) => home
            .remove_finalizer(&hosted, FINALIZER)
            .await
            .map(|()| None),
        Err(awaited) if awaited.is_waiting() => {
            let mut report = Report::new(home, hosted, conditions::now())?;
            report::set_deleting(&mut report, &awaited);
            report::write(report).await?;
            Ok(Some(RECHECK_WHEN_WAITING))
        }
        Err(failure) => Err(failure.into()),
    }
}
