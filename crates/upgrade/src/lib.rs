//! The ClusterUpgrade controller.
//!
//! A pass takes one step for each cluster whose turn it is, and each step can be repeated. All progress
//! is in the status, so any operator process carries on. It rolls nothing out itself: it sets the
//! release of a HostedCluster or a NodePool, as a user would, and watches that object's status.
//!
//! | Step | Ends when |
//! |---|---|
//! | Checking | The cluster is well, may take the release, and uses no API that the release removes |
//! | Queued | Every cluster is checked, the earlier batches are done, and the checks still pass |
//! | Backup | The schedule's job has run once more, if there is a schedule |
//! | ControlPlane | Every pod has the release |
//! | Pools | One after the other, each has new machines, or new user data if its machines are the user's |
//!
//! # Guarantees
//!
//! - Nothing changes until every cluster has passed its checks, and nothing more after a failure.
//! - Only the spec says which clusters get which release. Admission has judged that by its writer's rights.

mod backup;
mod checks;
mod pools;
mod procedure;
mod removed_apis;
mod steps;
mod turn;

use std::time::Duration;

use hostplane_api::hosted_cluster::SCOPE;
use hostplane_control_plane::COMPONENT_LABEL;
use hostplane_engine::{Cluster, Live, ObjectId, Reconciler, Subject, Watch, kinds};

pub struct Upgrades {
    pub scope: String,
}

impl Reconciler for Upgrades {
    const NAME: &'static str = "clusterupgrade";

    fn watches(&self) -> Vec<Watch> {
        use kinds::*;
        let whole = [
            HOSTED_CLUSTER,
            NODE_POOL,
            NAMESPACE,
            CONTROL_PLANE,
            COMPONENT,
            SECRET,
            CRON_JOB,
        ];
        let others = [
            Watch::labelled(POD, COMPONENT_LABEL),
            Watch::optional(UPGRADE),
        ];
        whole.map(Watch::all).into_iter().chain(others).collect()
    }

    /// An upgrade under way looks at the rest by the clock.
    fn affected(&self, _: &Cluster, changed: &Live) -> Vec<Subject> {
        Vec::from_iter((changed.kind() == kinds::UPGRADE).then(|| changed.subject()))
    }

    fn starts_from(&self, object: &ObjectId) -> bool {
        object.kind == kinds::UPGRADE
    }

    async fn reconcile(
        &self,
        cluster: &Cluster,
        subject: &Subject,
    ) -> anyhow::Result<Option<Duration>> {
        let home = cluster.namespace(&subject.namespace);
        let is_ours = |object: &Live| {
            object.annotation(SCOPE).unwrap_or_default() == self.scope && !object.is_being_deleted()
        };
        match home
            .get(&kinds::UPGRADE.named(&subject.name))
            .filter(is_ours)
        {
            Some(object) => procedure::advance(home, object).await,
            None => Ok(None),
        }
    }
}
