//! One pass over a HostedCluster.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::Context;
use hostplane_api::hosted_cluster::{CLOUD_INFRASTRUCTURE, CLUSTER, scope};
use hostplane_api::upkeep::NODE_PORTS;
use hostplane_control_plane::Settings;
use hostplane_control_plane::annotations::ESTABLISHED_KEYS;
use hostplane_control_plane::tenancy;
use hostplane_engine::conditions::Finding;
use hostplane_engine::object::{Fields, controller_reference};
use hostplane_engine::{
    Cluster, Component, Namespace, Object, ObjectId, Pass, Pause, Reconciler, RequestError,
    Subject, Watch, finalizer, is_conflict, kinds,
};
use hostplane_release::registry::Registry;
use hostplane_runtime::{describe, links};
use ipnet::IpNet;
use serde_json::{Value, json};

use crate::host_names::HostNames;
use crate::plan::Plan;
use crate::pod_networks::PodNetworks;
use crate::report::{ACTIVE, CLUSTER_API, DESTROYED, GAUGE, Report, SUCCEEDED};
use crate::trials::Trials;
use crate::{backups, cluster_api, copies, deletion, guard, namespace};

const RECHECK: Duration = Duration::from_secs(300);
/// A registry, or a kind that is not installed yet, tells of no change.
const RECHECK_WHEN_WAITING: Duration = Duration::from_secs(15);
/// Leaves room in a label value for what Cluster API and the clouds append.
const INFRA_ID_STEM: usize = 21;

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
            .chain(cluster_api::KINDS.map(Watch::optional))
            .collect()
    }

    fn affected(&self, cluster: &Cluster, changed: &hostplane_engine::Live) -> Vec<Subject> {
        let kind = changed.kind();
        let object = changed.json();
        if kind == kinds::HOSTED_CLUSTER {
            return vec![Subject::of(object)];
        } else if kind == kinds::NODE_POOL {
            return vec![Subject::new(
                object.namespace(),
                object["spec"]["clusterName"].text(),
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
        } else if kind == kinds::CRON_JOB
            || is_operators && object.name() != links::CONTROL_PLANE_OPERATOR
        {
            return Vec::new();
        }
        let inner = cluster.namespace(object.namespace());
        let mut subjects = Vec::from_iter(tenancy::owner(cluster, inner.name));
        subjects.retain(|hosted| !copies::stays_inside(inner, &hosted.name, kind, object));
        if [kinds::SECRET, kinds::CONFIG_MAP].contains(&kind) {
            let owners = object["metadata"]["ownerReferences"].items().iter();
            let owners = owners
                .filter(|owner| owner["kind"] == kinds::HOSTED_CLUSTER.name)
                .map(|owner| owner["name"].text().into());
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
        let found = found.filter(|object| scope(object) == self.scope);
        if found.as_ref().is_none_or(Fields::is_being_deleted) {
            cluster.publish(GAUGE, subject.clone(), Vec::new());
        }
        let Some(object) = found else { return Ok(None) };
        if object.is_being_deleted() {
            backups::withdraw_gauge(home, &object);
            return delete(home, inner, object).await;
        }
        let mut report = Report::new(
            home,
            finalizer::add(home, kinds::HOSTED_CLUSTER, object).await?,
        )?;
        let pause = Pause::of(&report.object, report.now);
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
        let spec = hostplane_api::parse(&report.object, "spec").ok();
        report.reflect(
            inner,
            spec.as_ref(),
            running(inner, &report.object).as_ref(),
        );
        report.write().await?;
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
        complete(report, running.as_ref()).await?;
        // A mistake in the spec must not keep a renewed kubeconfig from its user.
        let delivered = deliver_credentials(home, inner, report, running.as_ref()).await;
        let plan = self
            .plan(home, inner, &report.object, running.as_ref())
            .await;
        report.set_validity(plan.as_ref().err());
        let Ok(plan) = plan else {
            return delivered.map(|()| RECHECK_WHEN_WAITING);
        };
        report.set_field("payloadArch", plan.architecture.into());

        namespace::ensure(inner, &Subject::of(&report.object), plan.pod_security)
            .await
            .context("cannot write the namespace")?;
        if running.is_none() {
            recreate_with_keys(inner, &report.object, &plan).await?;
        }
        apply(
            inner,
            Value::Null,
            &plan.components,
            &BTreeSet::new(),
            report,
        )
        .await?;
        let scheduled =
            backups::keep(home, inner, plan.backups.as_ref(), &self.settings, report).await;
        let finding = cluster_api::ensure(inner, &report.object).await?;
        if let Some(infrastructure) = cluster_api::infrastructure_readiness(inner, &report.object) {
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
        delivered.and(scheduled).map(|()| due)
    }
}

/// The control plane, if the namespace is this cluster's.
fn running(inner: Namespace, hosted: &Value) -> Option<Value> {
    inner
        .get(&kinds::CONTROL_PLANE.named(hosted.name()))
        .filter(|_| tenancy::belongs_to(inner, &Subject::of(hosted)))
}

/// Fills in the two IDs, and keeps the control plane's records of its keys and node ports where they outlive that.
async fn complete(report: &mut Report<'_>, running: Option<&Value>) -> anyhow::Result<()> {
    let hosted = &report.object;

    let stem: String = hosted
        .name()
        .replace('.', "-")
        .chars()
        .take(INFRA_ID_STEM)
        .collect();

    let mut patch = Value::Null;
    for field in ["infraID", "clusterID"] {
        if hosted["spec"][field].text().is_empty() {
            let uuid = hostplane_engine::object::random_uuid()?;
            let made_up = if field == "infraID" {
                format!("{}-{}", stem.trim_end_matches('-'), &uuid[..5])
            } else {
                uuid
            };
            let kept = running
                .map(|running| running["spec"][field].text())
                .filter(|id| !id.is_empty());
            patch["spec"][field] = kept.unwrap_or(&made_up).into();
        }
    }
    if let Some(keys) = running.map(|running| running.annotation(ESTABLISHED_KEYS))
        && keys != hosted.annotation(ESTABLISHED_KEYS)
    {
        patch["metadata"]["annotations"][ESTABLISHED_KEYS] = keys.into();
    }
    if let Some(ports) = running.and_then(|running| running.annotation(NODE_PORTS))
        && Some(ports) != hosted.annotation(NODE_PORTS)
    {
        patch["metadata"]["annotations"][NODE_PORTS] = ports.into();
    }
    if !patch.is_null() {
        report.patch(patch).await?;
    }
    Ok(())
}

/// A control plane that takes the place of a deleted one must miss the keys, and not make new ones, and
/// must ask for the same node ports.
/// This is no apply, because the next apply would then remove the annotation. It brings
/// the other annotations, and ends the pause.
async fn recreate_with_keys(
    inner: Namespace<'_>,
    hosted: &Value,
    plan: &Plan,
) -> Result<(), RequestError> {
    let planned = plan
        .components
        .last()
        .and_then(|component| component.objects.last());
    if let (Some(keys), Some(Object::Manifest(control_plane))) =
        (hosted.annotation(ESTABLISHED_KEYS), planned)
    {
        let mut annotations =
            json!({ CLUSTER: Subject::of(hosted).to_string(), ESTABLISHED_KEYS: keys });
        if let Some(ports) = hosted.annotation(NODE_PORTS) {
            annotations[NODE_PORTS] = ports.into();
        }
        let mut body = json!({ "metadata": { "name": hosted.name(), "annotations": annotations }, "spec": control_plane.body["spec"] });
        body["spec"]["pausedUntil"] = "true".into();
        inner.create(kinds::CONTROL_PLANE, body).await?;
    }
    Ok(())
}

async fn deliver_credentials(
    home: Namespace<'_>,
    inner: Namespace<'_>,
    report: &Report<'_>,
    running: Option<&Value>,
) -> anyhow::Result<()> {
    let Some(running) = running else {
        return Ok(());
    };
    let owner = controller_reference(kinds::HOSTED_CLUSTER, &report.object);
    apply(
        home,
        owner,
        &[copies::outward(inner, home, &report.object, running)?],
        &BTreeSet::new(),
        report,
    )
    .await
}

pub(crate) async fn apply(
    namespace: Namespace<'_>,
    owner: Value,
    components: &[Component],
    established_keys: &BTreeSet<ObjectId>,
    report: &Report<'_>,
) -> anyhow::Result<()> {
    let pass = Pass {
        namespace,
        owner: Some(hostplane_api::views::read(&owner)).filter(|_| !owner.is_null()),
        established_keys,
        report_drift: false,
        now: report.now,
    };
    Ok(pass.run(components).await.check()?)
}

/// Passes the pause on, and nothing else.
async fn hold(inner: Namespace<'_>, hosted: &Value) -> anyhow::Result<()> {
    if let Some(running) = running(inner, hosted) {
        let spec = json!({ "pausedUntil": hosted["spec"]["pausedUntil"] });
        inner
            .ensure(
                kinds::CONTROL_PLANE,
                json!({ "metadata": { "name": running.name() }, "spec": spec }),
            )
            .await?;
        cluster_api::set_paused(inner, hosted, true).await?;
    }
    Ok(())
}

async fn delete(
    home: Namespace<'_>,
    inner: Namespace<'_>,
    hosted: Value,
) -> anyhow::Result<Option<Duration>> {
    if !finalizer::is_on(&hosted) {
        return Ok(None);
    }
    if let Some(why) = deletion::unconfirmed(inner, &hosted) {
        let (control_plane, mut report) = (running(inner, &hosted), Report::new(home, hosted)?);
        report.reflect(inner, None, control_plane.as_ref());
        report.set(DESTROYED, Finding::new(false, "DeletionNotConfirmed", why));
        report.write().await?;
        return Ok(Some(RECHECK));
    }
    let Some(awaited) = deletion::advance(home, inner, &hosted).await? else {
        finalizer::remove(home, kinds::HOSTED_CLUSTER, &hosted).await?;
        return Ok(None);
    };
    let mut report = Report::new(home, hosted)?;
    report.set_deleting(&awaited);
    report.write().await?;
    Ok(Some(RECHECK_WHEN_WAITING))
}
