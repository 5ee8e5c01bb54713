//! What is watched, and which pools a change concerns.

use hostplane_api::workers::NODE_POOL;
use hostplane_machine_templates::TEMPLATE_KINDS;
use hostplane_reconcile::object::Fields;
use hostplane_reconcile::{Cluster, Kind, Subject, Watch, kinds, tenancy};
use serde_json::Value;

use crate::pool::{cluster_of, find};
use crate::secrets::AUTHORITY;

pub fn watches() -> Vec<Watch> {
    let required = [
        kinds::NODE_POOL,
        kinds::HOSTED_CLUSTER,
        kinds::CONTROL_PLANE,
        kinds::NAMESPACE,
        kinds::SECRET,
        kinds::CONFIG_MAP,
    ];
    let optional = [
        kinds::MACHINE_DEPLOYMENT,
        kinds::MACHINE_SET,
        kinds::MACHINE,
        kinds::MACHINE_HEALTH_CHECK,
        kinds::AWS_MACHINE,
        kinds::KUBEVIRT_MACHINE,
        kinds::DATA_VOLUME,
        kinds::OPENSTACK_IMAGE,
        kinds::POWERVS_IMAGE,
    ];
    let optional = optional.into_iter().chain(TEMPLATE_KINDS).map(Watch::optional);
    required.into_iter().map(Watch::all).chain(optional).collect()
}

pub fn affected(cluster: &Cluster, kind: &'static Kind, object: &Value) -> Vec<Subject> {
    let pools = |namespace: &str, concerns: &dyn Fn(&Value) -> bool| -> Vec<_> {
        let all = cluster.namespace(namespace).list(kinds::NODE_POOL);
        all.iter().filter(|pool| concerns(pool)).map(Subject::of).collect()
    };
    let of_cluster = |owner: Subject| pools(&owner.namespace, &|pool| cluster_of(pool) == owner);
    let of_plane = |namespace| tenancy::owner(cluster, namespace).map(of_cluster).unwrap_or_default();
    let (namespace, name) = (object.namespace(), object.name());

    let mut subjects = match (kind, object.annotation(NODE_POOL).and_then(Subject::parse)) {
        (kinds::NODE_POOL, _) => vec![Subject::of(object)],
        (kinds::HOSTED_CLUSTER, _) => of_cluster(Subject::of(object)),
        (kinds::NAMESPACE, _) => of_plane(name),
        (_, Some(pool)) => vec![pool],
        (kinds::SECRET, None) if name != AUTHORITY => Vec::new(),
        (_, None) => of_plane(namespace),
    };
    if [kinds::SECRET, kinds::CONFIG_MAP].contains(&kind) {
        subjects.extend(pools(namespace, &|pool| refers_to(cluster, pool, name)));
    }
    subjects
}

/// Whether the pool or its HostedCluster names a Secret or ConfigMap beside them.
fn refers_to(cluster: &Cluster, pool: &Value, name: &str) -> bool {
    let hosted_cluster = find(cluster, kinds::HOSTED_CLUSTER, &cluster_of(pool)).unwrap_or_default();
    let (spec, status) = (&hosted_cluster["spec"], &hosted_cluster["status"]);
    let configs = ["config", "tuningConfig"].into_iter().flat_map(|list| pool["spec"][list].items());
    let mut references =
        configs.chain([&spec["pullSecret"], &spec["additionalTrustBundle"], &status["kubeconfig"]]);
    references.any(|reference| reference["name"] == name)
}
