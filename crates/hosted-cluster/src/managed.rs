//! The control planes that run in the operator's own process.

use std::time::Duration;

use hostplane_api::hosted_cluster::CLUSTER;
use hostplane_control_plane::ControlPlanes;
use hostplane_control_plane::tenancy;
use hostplane_engine::{
    Cluster, Controller, Live, Namespace, ObjectId, Reconciler, Subject, Watch, kinds,
};

use hostplane_profile_kubernetes::Kubernetes;
use hostplane_release::Profile;

/// The HostedControlPlane controller, for the Kubernetes control planes that the HostedCluster
/// controller of this scope made. Any other has an operator of its own, or none.
pub struct ManagedControlPlanes {
    pub scope: String,
    pub controller: ControlPlanes<Kubernetes>,
}

impl ManagedControlPlanes {
    fn has_one(&self, namespace: Namespace) -> bool {
        namespace
            .list(kinds::CONTROL_PLANE)
            .iter()
            .any(|control_plane: &Live| {
                let hosted = control_plane.annotation(CLUSTER).and_then(Subject::parse);
                crate::views::scope(control_plane) == self.scope
                    && crate::profile::of_control_plane(control_plane) == Profile::Kubernetes
                    && hosted.is_some_and(|hosted| tenancy::belongs_to(namespace, &hosted))
            })
    }
}

impl Reconciler for ManagedControlPlanes {
    const NAME: &'static str = ControlPlanes::<Kubernetes>::NAME;

    fn watches(&self) -> Vec<Watch> {
        [
            self.controller.watches(),
            vec![
                Watch::all(kinds::NAMESPACE),
                Watch::optional(kinds::RESTORE),
            ],
        ]
        .concat()
    }

    fn affected(&self, cluster: &Cluster, object: &Live) -> Vec<Subject> {
        let name = if object.kind() == kinds::NAMESPACE {
            object.name()
        } else {
            object.namespace()
        };
        self.has_one(cluster.namespace(name))
            .then(|| Subject::new(name, ""))
            .into_iter()
            .collect()
    }

    fn starts_from(&self, object: &ObjectId) -> bool {
        object.kind == kinds::CONTROL_PLANE
    }

    async fn reconcile(
        &self,
        cluster: &Cluster,
        subject: &Subject,
    ) -> anyhow::Result<Option<Duration>> {
        let namespace = cluster.namespace(&subject.namespace);
        if self.has_one(namespace) {
            self.controller.reconcile(namespace).await
        } else {
            Ok(None)
        }
    }

    async fn may_rest(&self, cluster: &Cluster, subject: &Subject, rested: Duration) -> bool {
        self.controller
            .may_rest(cluster.namespace(&subject.namespace), rested)
            .await
    }
}
