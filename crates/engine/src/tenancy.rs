//! Which HostedCluster a namespace belongs to.

use hostplane_api::hosted_cluster::{CLUSTER, control_plane_namespace};

use crate::object::Fields;
use crate::{Cluster, Namespace, Subject, kinds};

/// The HostedCluster that has this namespace. Needs Namespaces and control planes in the cache.
///
/// HyperShift's operator marks only the control plane, so that counts where the namespace has no mark.
pub fn owner(cluster: &Cluster, namespace: &str) -> Option<Subject> {
    let object = cluster.root().get(&kinds::NAMESPACE.named(namespace))?;
    let named = match object.annotation(CLUSTER) {
        Some(owner) => Subject::parse(owner),
        None => {
            let control_planes = cluster.namespace(namespace).list(kinds::CONTROL_PLANE);
            control_planes
                .iter()
                .find_map(|control_plane| Subject::parse(control_plane.annotation(CLUSTER)?))
        }
    };
    named.filter(|owner| control_plane_namespace(&owner.namespace, &owner.name) == namespace)
}

/// Whether `namespace` belongs to `hosted_cluster`. Different names can lead to the same namespace,
/// so nothing there may be read or written for a cluster before this holds.
pub fn belongs_to(namespace: Namespace, hosted_cluster: &Subject) -> bool {
    owner(namespace.cluster, namespace.name).as_ref() == Some(hosted_cluster)
}
