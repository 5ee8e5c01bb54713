//! One pass over a HostplaneControlPlane.

use std::time::Duration;

use hostplane_api::control_plane_provider::Spec;
use hostplane_api::views::View;
use hostplane_engine::kinds::{CAPI_CLUSTER, HOSTED_CLUSTER, PROVIDED_CONTROL_PLANE};
use hostplane_engine::object::is_dns_name;
use hostplane_engine::{
    Blocked, Component, ComponentName, Live, Namespace, ObjectId, Pass, Reconciler, RequestError,
    Subject, Watch, conditions,
};

use crate::report::{self, Report};
use crate::views::{CLUSTER_NAME, Cluster, ControlPlane, HostedCluster};
use crate::{contract, deletion, plan, secrets};

const FINALIZER: &str = "controlplane.cluster.x-k8s.io/hostplane";
const PAUSED: &str = "cluster.x-k8s.io/paused";
/// Secrets are not watched, so a renewed kubeconfig takes up to this long.
const RECHECK: Duration = Duration::from_secs(60);
/// Nothing tells of a privilege that was granted.
const RECHECK_WHEN_BLOCKED: Duration = Duration::from_secs(15);

pub struct Provider;

impl Reconciler for Provider {
    const NAME: &'static str = "hostplanecontrolplane";

    fn watches(&self) -> Vec<Watch> {
        vec![
            Watch::all(PROVIDED_CONTROL_PLANE),
            Watch::optional(CAPI_CLUSTER),
            Watch::optional(HOSTED_CLUSTER),
        ]
    }

    fn affected(&self, management: &hostplane_engine::Cluster, changed: &Live) -> Vec<Subject> {
        let home = management.namespace(changed.namespace());
        let cluster: Cluster = match changed.kind() {
            PROVIDED_CONTROL_PLANE => return vec![changed.subject()],
            CAPI_CLUSTER => changed.view(),
            _ => (home.get::<Cluster>(&CAPI_CLUSTER.named(changed.name())))
                .unwrap_or_default()
                .into_view(),
        };
        let name = cluster.control_plane();
        Vec::from_iter(name.map(|name| Subject::new(home.name, name)))
    }

    fn starts_from(&self, object: &ObjectId) -> bool {
        object.kind == PROVIDED_CONTROL_PLANE
    }

    async fn reconcile(
        &self,
        management: &hostplane_engine::Cluster,
        subject: &Subject,
    ) -> anyhow::Result<Option<Duration>> {
        let home = management.namespace(&subject.namespace);
        let Some(object) = home.get::<()>(&PROVIDED_CONTROL_PLANE.named(&subject.name)) else {
            return Ok(None);
        };
        let ControlPlane { spec } = object.view();
        let cluster = cluster_of(home, &object).await?;
        let namesake = match &cluster {
            Some(cluster) => find(home, &HOSTED_CLUSTER.named(cluster.name())).await?,
            None => None,
        };
        let hosted = namesake.as_ref().filter(|one| is_handed_over(one));
        let is_paused = object.annotation(PAUSED).is_some()
            || cluster.as_ref().is_some_and(|cluster| cluster.spec.paused);
        let is_deleted = object.is_being_deleted();
        if is_deleted && !is_paused && hosted.is_none() {
            home.remove_finalizer(&object, FINALIZER).await?;
            return Ok(None);
        }

        let mut report = Report::new(home, object, conditions::now())?;
        report::set_paused(&mut report, is_paused);
        let mut due = RECHECK;
        if !is_paused {
            let outcome = match (&cluster, hosted) {
                (None, _) => Err(Blocked::waiting(
                    "a Cluster, of Cluster API 1.11 or later, whose spec.controlPlaneRef names this object",
                )),
                (Some(cluster), Some(hosted)) if is_deleted => {
                    deletion::advance(home, cluster, hosted).await
                }
                (Some(cluster), None) if namesake.is_some() => Err(name_is_taken(cluster.name())),
                (Some(cluster), _) => converge(&mut report, &spec, cluster, hosted).await,
            };
            match outcome {
                Err(blocked) if blocked.is_conflict() => return Err(blocked.into()),
                Err(_) => due = RECHECK_WHEN_BLOCKED,
                Ok(()) => {}
            }
            // This pass may have changed it.
            let written = hosted.and_then(|hosted| home.get(&hosted.id()));
            report::set_outcome(&mut report, outcome.err(), written.as_ref());
        }
        report::reflect(&mut report, hosted, &plan::version(&spec));
        report::write(report).await?;
        Ok(Some(due))
    }
}

/// An object that the cache lacks is asked for, because its absence has consequences.
async fn find<V: View>(
    home: Namespace<'_>,
    id: &ObjectId,
) -> Result<Option<Live<V>>, RequestError> {
    match home.get(id) {
        None => home.fetch(id).await,
        cached => Ok(cached),
    }
}

/// Cluster API labels the control plane that a Cluster names. Anybody may set a label, so both count.
async fn cluster_of(
    home: Namespace<'_>,
    control_plane: &Live,
) -> Result<Option<Live<Cluster>>, RequestError> {
    let name = control_plane.label(CLUSTER_NAME);
    let Some(name) = name.filter(|name| is_dns_name(name)) else {
        return Ok(None);
    };
    let found = find::<Cluster>(home, &CAPI_CLUSTER.named(name)).await?;
    Ok(found.filter(|cluster| cluster.control_plane() == Some(control_plane.name())))
}

fn is_handed_over(hosted: &Live<HostedCluster>) -> bool {
    hosted.label(CLUSTER_NAME) == Some(hosted.name())
}

fn name_is_taken(name: &str) -> Blocked {
    Blocked::invalid(format!(
        "HostedCluster {name} exists already; give the Cluster another name, \
         or hand that over with the label {CLUSTER_NAME}={name}"
    ))
}

async fn converge(
    report: &mut Report<'_>,
    spec: &Spec,
    cluster: &Live<Cluster>,
    hosted: Option<&Live<HostedCluster>>,
) -> Result<(), Blocked> {
    let home = report.namespace;
    home.add_finalizer(&mut report.object, FINALIZER).await?;
    let Some(hosted) = hosted else {
        check_may_create(home, spec, cluster).await?;
        return apply(home, &report.object, spec, cluster, None).await;
    };
    // A mistake in the spec must not keep a renewed kubeconfig from Cluster API.
    let published = contract::publish(report, hosted).await;
    if !hosted.is_being_deleted() {
        apply(home, &report.object, spec, cluster, Some(hosted)).await?;
    }
    published?;
    contract::check_endpoint(cluster, hosted)
}

async fn check_may_create(
    home: Namespace<'_>,
    spec: &Spec,
    cluster: &Live<Cluster>,
) -> Result<(), Blocked> {
    let name = cluster.name();
    if cluster.is_being_deleted() {
        let awaited = format!("the deletion of Cluster {name}");
        Err(Blocked::waiting(awaited).with_reason(report::DELETING))
    } else if !home.cluster.serves(HOSTED_CLUSTER).await? {
        let message = "there is no kind HostedCluster; run `hostplane install`";
        Err(Blocked::invalid(message).with_reason("HostplaneMissing"))
    } else if spec.control_plane_endpoint.is_some() {
        // Unlike the status, that field outlives a restore or a move of this object.
        let message = format!(
            "spec.controlPlaneEndpoint is set, but there is no HostedCluster {name}; \
             restore that from a backup, or remove the field to get an empty one with new keys"
        );
        Err(Blocked::invalid(message).with_reason("HostedClusterMissing"))
    } else {
        Ok(())
    }
}

async fn apply(
    home: Namespace<'_>,
    owner: &Live,
    spec: &Spec,
    cluster: &Live<Cluster>,
    running: Option<&Live<HostedCluster>>,
) -> Result<(), Blocked> {
    let manifest = plan::hosted_cluster(spec, cluster, running)?;
    if let Some(name) = plan::own_pull_secret(spec, &manifest) {
        secrets::ensure_pull_secret(home, owner, &name).await?;
    }
    let mut component = Component::new(ComponentName("hosted-cluster"));
    component.add(manifest);
    // It has no owner, because the garbage collector knows nothing of confirmations.
    Pass::new(home, None).run(&[component]).await.check()
}
