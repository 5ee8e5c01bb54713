//! Which pools are ours, and how the end of a pass is reported.

use std::time::Duration;

use crate::release::Registry;
use hostplane_api::hosted_cluster::{self, SCOPE};
use hostplane_api::node_pool::Spec;
use hostplane_control_plane::tenancy;
use hostplane_engine::conditions::{self, Finding};
use hostplane_engine::events::{self, Severity};
use hostplane_engine::object::Fields;
use hostplane_engine::patch;
use hostplane_engine::{
    Cluster, Namespace, ObjectId, Pause, Reconciler, Subject, Watch, finalizer, is_conflict, kinds,
};
use hostplane_runtime::describe;
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::pool::{Pool, cluster_of, find, plane_of};
use crate::report::{Halt, Report, WAITING, condition};
use crate::{deletion, names, pass, triggers};

/// No watch tells of a kind that is installed, or of a tag that moves in a registry.
const WHILE_WAITING: Duration = Duration::from_secs(10);
const WHILE_WATCHING: Duration = Duration::from_mins(2);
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

    fn affected(&self, cluster: &Cluster, changed: &hostplane_engine::Live) -> Vec<Subject> {
        let kind = changed.kind();
        let object = changed.json();
        triggers::affected(cluster, kind, object)
    }

    fn starts_from(&self, object: &ObjectId) -> bool {
        // A pool that went while no operator ran has left these Secrets.
        let is_left = names::is_token(&object.name) || names::is_user_data(&object.name);
        object.kind == kinds::NODE_POOL || object.kind == kinds::SECRET && is_left
    }

    async fn reconcile(
        &self,
        cluster: &Cluster,
        subject: &Subject,
    ) -> anyhow::Result<Option<Duration>> {
        let (home, now) = (cluster.namespace(&subject.namespace), conditions::now());
        let Some(mut pool) = find(cluster, kinds::NODE_POOL, subject) else {
            deletion::sweep_orphans(home, subject, &self.scope, now).await?;
            return Ok(None);
        };
        let hosted_cluster = find(cluster, kinds::HOSTED_CLUSTER, &cluster_of(&pool));
        if hosted_cluster::scope(hosted_cluster.as_ref().unwrap_or(&pool)) != self.scope {
            return Ok(None);
        }
        let is_ending = pool.is_being_deleted()
            || hosted_cluster
                .as_ref()
                .is_some_and(Fields::is_being_deleted);
        if let Some(hosted_cluster) = hosted_cluster.as_ref().filter(|_| !is_ending) {
            pool = self.claim(home, pool, hosted_cluster).await?;
        }
        let mut report = Report::new(&pool, now);
        let outcome = match &hosted_cluster {
            _ if pool.is_being_deleted() => match deletion::advance(cluster, &pool).await {
                Ok(()) => {
                    return Ok(finalizer::remove(home, kinds::NODE_POOL, &pool)
                        .await
                        .map(|()| None)?);
                }
                halted => halted,
            },
            None => Err(Halt::Waiting(format!(
                "HostedCluster {}, which does not exist",
                cluster_of(&pool)
            ))),
            Some(_) if is_ending => Err(Halt::Waiting("the deletion of the HostedCluster".into())),
            Some(hosted_cluster) => {
                self.run(cluster, &pool, hosted_cluster, &mut report, now)
                    .await
            }
        };
        conclude(home, &pool, report, outcome, now).await
    }
}

impl NodePools {
    /// The scope goes on the pool, so that its deletion finds an operator once the cluster is gone.
    async fn claim(
        &self,
        home: Namespace<'_>,
        pool: Value,
        hosted_cluster: &Value,
    ) -> anyhow::Result<Value> {
        let kind = kinds::HOSTED_CLUSTER;
        let mut owners = pool["metadata"]["ownerReferences"].items().to_vec();
        if !owners
            .iter()
            .any(|owner| owner["uid"] == hosted_cluster.uid())
        {
            owners.retain(|owner| owner["kind"] != kind.name);
            let (name, uid) = (hosted_cluster.name(), hosted_cluster.uid());
            owners.push(
                json!({ "apiVersion": kind.api_version(), "kind": kind.name, "name": name, "uid": uid }),
            );
        }
        let scope = Some(&self.scope).filter(|scope| !scope.is_empty());
        let wanted =
            json!({ "metadata": { "annotations": { SCOPE: scope }, "ownerReferences": owners } });
        let pool = patch::converge(home, kinds::NODE_POOL, &pool, &wanted).await?;
        Ok(finalizer::add(home, kinds::NODE_POOL, pool).await?)
    }

    async fn run(
        &self,
        cluster: &Cluster,
        pool: &Value,
        hosted_cluster: &Value,
        report: &mut Report,
        now: Timestamp,
    ) -> Result<(), Halt> {
        let spec: Spec =
            hostplane_api::parse(pool, "spec").map_err(|error| Halt::Refused(error.to_string()))?;
        let owner = Subject::of(hosted_cluster);
        let name = plane_of(&owner);
        let plane = cluster.namespace(&name);
        if !tenancy::belongs_to(plane, &owner) {
            return Err(Halt::WaitingForCluster(format!(
                "HostedCluster {owner} to have namespace {name}"
            )));
        }
        pass::run(
            &Pool::new(plane, pool, &spec, hosted_cluster, now),
            &self.registry,
            report,
        )
        .await
    }
}

async fn conclude(
    home: Namespace<'_>,
    pool: &Value,
    mut report: Report,
    outcome: Result<(), Halt>,
    now: Timestamp,
) -> anyhow::Result<Option<Duration>> {
    let waiting = |what| Finding::new(false, WAITING, format!("waiting for {what}"));
    let (finding, due) = match outcome {
        Ok(()) => (Finding::as_expected(""), Ok(WHILE_SETTLED)),
        Err(Halt::Waiting(what)) => (waiting(what), Ok(WHILE_WAITING)),
        Err(Halt::WaitingForCluster(what)) => (waiting(what), Ok(WHILE_WATCHING)),
        Err(Halt::Refused(why)) => (Finding::new(false, RECONCILE_ERROR, why), Ok(WHILE_SETTLED)),
        // Somebody else wrote first, which is nothing to report.
        Err(Halt::Failed(error)) if is_conflict(&error) => return Err(error),
        Err(Halt::Failed(error)) => (
            Finding::new(false, RECONCILE_ERROR, describe(&*error)),
            Err(error),
        ),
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

    let fault = report
        .find(condition::SUCCEEDED)
        .filter(|found| found.reason == RECONCILE_ERROR);
    let known = pool
        .condition(condition::SUCCEEDED)
        .map(|known| known["message"].text());
    let news = fault
        .map(|fault| fault.message.clone())
        .filter(|message| Some(message.as_str()) != known);
    report.save(home, pool).await?;
    if let Some(message) = news {
        events::publish(home, pool, Severity::Warning, RECONCILE_ERROR, &message).await;
    }
    let due = due?;
    Ok(Some(
        Pause::of(pool, now)
            .remaining()
            .map_or(due, |remaining| remaining.min(due)),
    ))
}
