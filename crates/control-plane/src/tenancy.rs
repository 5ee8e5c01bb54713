//! Which HostedCluster a namespace or a NodePool belongs to.

use hostplane_api::hosted_cluster::{CLUSTER, control_plane_namespace};
use hostplane_engine::{Cluster, Fleet, Live, Namespace, Subject, kinds};
use serde::Deserialize;

/// For the operator that serves every namespace. A control plane's passes count for the namespace
/// of its HostedCluster.
pub const FLEET: Fleet = Fleet {
    indexed: &[kinds::HOSTED_CLUSTER, kinds::NODE_POOL],
    bulky: &[
        kinds::CLAIM,
        kinds::COMPONENT,
        kinds::CONFIG_MAP,
        kinds::DEPLOYMENT,
        kinds::DISRUPTION_BUDGET,
        kinds::NETWORK_POLICY,
        kinds::POD,
        kinds::ROLE,
        kinds::ROLE_BINDING,
        kinds::SECRET,
        kinds::SERVICE,
        kinds::SERVICE_ACCOUNT,
        kinds::STATEFUL_SET,
    ],
    on_demand: &[kinds::CONFIG_MAP, kinds::SECRET],
    tenant_of: |cluster, namespace| Some(owner(cluster, namespace)?.namespace),
};

/// The HostedCluster that has this namespace. Needs Namespaces and control planes in the cache.
///
/// HyperShift's operator marks only the control plane, so that counts where the namespace has no mark.
pub fn owner(cluster: &Cluster, namespace: &str) -> Option<Subject> {
    let object: Live = cluster.root().get(&kinds::NAMESPACE.named(namespace))?;
    let named = match object.annotation(CLUSTER) {
        Some(owner) => Subject::parse(owner),
        None => {
            let all: Vec<Live> = cluster.namespace(namespace).list(kinds::CONTROL_PLANE);
            all.iter()
                .find_map(|one| Subject::parse(one.annotation(CLUSTER)?))
        }
    };
    named.filter(|owner| control_plane_namespace(&owner.namespace, &owner.name) == namespace)
}

/// Whether `namespace` belongs to `hosted_cluster`. Different names can lead to the same namespace,
/// so nothing there may be read or written for a cluster before this holds.
pub fn belongs_to(namespace: Namespace, hosted_cluster: &Subject) -> bool {
    owner(namespace.cluster, namespace.name).as_ref() == Some(hosted_cluster)
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Pool {
    spec: PoolSpec,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PoolSpec {
    cluster_name: String,
}

/// The NodePools of a HostedCluster in this namespace.
pub fn pools_of(namespace: Namespace, cluster: &str) -> Vec<Live> {
    let candidates = namespace.naming(kinds::NODE_POOL, cluster).into_iter();
    candidates
        .filter_map(|name| namespace.get(&kinds::NODE_POOL.named(name)))
        .filter(|pool: &Live| pool.view::<Pool>().spec.cluster_name == cluster)
        .collect()
}
