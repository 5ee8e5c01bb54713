//! Which pools are ours, and how the end of a pass is reported.

use std::time::Duration;

use hostplane_api::hosted_cluster::SCOPE;
use hostplane_control_plane::tenancy;
use hostplane_engine::FINALIZER;
use hostplane_engine::conditions::{self, Finding};
use hostplane_engine::events::Severity;
use hostplane_engine::{
    Blocked, Cause, Cluster, Live, Namespace, ObjectId, Patch, Reconciler, Subject, Watch, kinds,
};

use crate::pool::{Pool, cluster_of, plane_of};
use crate::release::Registry;
use crate::report::{PoolReport, WAITING, awaiting_cluster, condition};
use crate::views::{HostedCluster, NodePool};
use crate::{deletion, names, pass, readiness, triggers};

/// No watch tells of a kind that is installed, or of a tag that moves in a registry.
const WHILE_WAITING: Duration = Duration::from_secs(10);
const WHILE_SETTLED: Duration = Duration::from_mins(10);
const RECONCILE_ERROR: &str = "ReconcileError";

pub struct NodePools {
    /// Only the pools of HostedClusters with this scope are taken.
    pub scope: String,
    pub registry: Registry,
}

impl Reconciler for NodePools {
    const NAME: &'static str = "nodepool";

    fn watches(&self) -> Vec<Watch> {
        triggers::watches()
    }

    fn affected(&self, cluster: &Cluster, changed: &Live) -> Vec<Subject> {
        triggers::affected(cluster, changed)
    }

    fn starts_from(&self, object: &ObjectId) -> bool {
        // A pool that went while no operator ran has left these Secrets.
        let is_left = names::pool_of(&object.name).is_some();
        object.kind == kinds::NODE_POOL || object.kind == kinds::SECRET && is_left
    }

    async fn reconcile(
        &self,
        cluster: &Cluster,
        subject: &Subject,
    ) -> anyhow::Result<Option<Duration>> {
        let (home, now) = (cluster.namespace(&subject.namespace), conditions::now());
        let Some(mut pool) = home.get::<NodePool>(&kinds::NODE_POOL.named(&subject.name)) else {
            deletion::sweep_orphans(home, subject, &self.scope, now).await?;
            return Ok(None);
        };
        let id = kinds::HOSTED_CLUSTER.named(&pool.spec.cluster_name);
        let hosted_cluster = home.get::<HostedCluster>(&id);
        let scope = hosted_cluster
            .as_ref()
            .map_or(pool.annotation(SCOPE), |found| found.annotation(SCOPE));
        if scope.unwrap_or_default() != self.scope {
            return Ok(None);
        }
        let is_ending =
            pool.is_being_deleted() || hosted_cluster.as_ref().is_some_and(Live::is_being_deleted);
        if let Some(hosted_cluster) = hosted_cluster.as_ref().filter(|_| !is_ending) {
            self.claim(home, &mut pool, hosted_cluster).await?;
        }
        let mut report = PoolReport::new(home, &pool, now)?;
        let outcome = match &hosted_cluster {
            _ if pool.is_being_deleted() => match deletion::advance(cluster, &pool).await {
                Ok(()) => return home.remove_finalizer(&pool, FINALIZER).await.map(|()| None),
                blocked => blocked,
            },
            None => Err(Blocked::waiting(format!(
                "HostedCluster {}, which does not exist",
                cluster_of(&pool)
            ))),
            Some(_) if is_ending => Err(Blocked::waiting("the deletion of the HostedCluster")),
            Some(hosted_cluster) => self.run(home, &pool, hosted_cluster, &mut report).await,
        };
        let due = conclude(report, outcome).await?;
        Ok(Some(
            pool.pause(now)
                .remaining()
                .map_or(due, |remaining| remaining.min(due)),
        ))
    }
}

impl NodePools {
    /// The scope goes on the pool, so that its deletion finds an operator once the cluster is gone.
    async fn claim(
        &self,
        home: Namespace<'_>,
        pool: &mut Live<NodePool>,
        hosted_cluster: &Live<HostedCluster>,
    ) -> anyhow::Result<()> {
        let (mut owners, ours) = (pool.owners(), hosted_cluster.as_owner());
        if !owners.iter().any(|owner| owner.uid == ours.uid) {
            owners.retain(|owner| owner.kind != ours.kind);
            owners.push(ours);
        }
        let scope = Some(self.scope.as_str()).filter(|scope| !scope.is_empty());
        home.update(pool, &Patch::new().annotation(SCOPE, scope).owners(&owners))
            .await?;
        home.add_finalizer(pool, FINALIZER).await
    }

    async fn run(
        &self,
        home: Namespace<'_>,
        pool: &Live<NodePool>,
        hosted_cluster: &Live<HostedCluster>,
        report: &mut PoolReport<'_>,
    ) -> Result<(), Blocked> {
        let spec = hostplane_api::node_pool::Spec::of(pool.json())?;
        let owner = hosted_cluster.subject();
        let name = plane_of(&owner);
        let plane = home.cluster.namespace(&name);
        if !tenancy::belongs_to(plane, &owner) {
            return Err(awaiting_cluster(format!(
                "HostedCluster {owner} to have namespace {name}"
            )));
        }
        let pool = Pool::observe(&home, &plane, pool, spec, hosted_cluster, report.now);
        pass::run(&pool, plane, &self.registry, report).await
    }
}

/// Writes the report, and returns how soon the next pass is due.
async fn conclude(
    mut report: PoolReport<'_>,
    outcome: Result<(), Blocked>,
) -> anyhow::Result<Duration> {
    let is_invalid = (outcome.as_ref()).is_err_and(|blocked| blocked.cause == Cause::Invalid);
    let (finding, due) = match outcome {
        Ok(()) => (Finding::as_expected(""), Ok(WHILE_SETTLED)),
        Err(blocked) => match blocked.cause {
            Cause::Waiting => (
                blocked.finding(WAITING),
                Ok(blocked.retry_after.unwrap_or(WHILE_WAITING)),
            ),
            Cause::Invalid => (
                blocked.finding(RECONCILE_ERROR),
                Ok(blocked.retry_after.unwrap_or(WHILE_SETTLED)),
            ),
            // Somebody else wrote first, which is nothing to report.
            Cause::Failed { is_conflict: true } => return Err(blocked.into()),
            Cause::Failed { .. } => (blocked.finding(RECONCILE_ERROR), Err(blocked.into())),
        },
    };
    // Ready is what `kubectl get` shows, so where there is nothing to judge yet, it says why.
    if !report.has_judged_readiness {
        report.set_or_remove(
            condition::READY,
            Some(finding.clone()).filter(|finding| !finding.holds()),
        );
    } else if report.holds(condition::READY) {
        let payload = report
            .find(condition::PAYLOAD)
            .filter(|found| found.status == false.into());
        let fault = Some(&finding.message).filter(|_| finding.reason == RECONCILE_ERROR);
        if let Some(fault) = fault.or(payload.map(|found| &found.message)) {
            let message =
                format!("it stays as it was, since the latest spec cannot be applied: {fault}");
            report.set(condition::READY, Finding::as_expected(message));
        }
    }
    report.set(condition::SUCCEEDED, finding);
    readiness::report(&mut report, is_invalid);

    let fault = report
        .find(condition::SUCCEEDED)
        .filter(|found| found.reason == RECONCILE_ERROR);
    let known = report
        .object
        .condition(condition::SUCCEEDED)
        .map(|known| known.message);
    let news = fault
        .map(|fault| fault.message.clone())
        .filter(|message| Some(message) != known.as_ref());
    report.save().await?;
    if let Some(message) = news {
        report
            .event(Severity::Warning, RECONCILE_ERROR, &message)
            .await;
    }
    due
}
