//! What is watched, and which pools a change concerns.

use hostplane_api::control_plane::LocalReference;
use hostplane_api::views::View;
use hostplane_api::workers::NODE_POOL;
use hostplane_control_plane::tenancy;
use hostplane_engine::{Cluster, Kind, Live, Namespace, Subject, Watch, kinds};

use crate::secrets::AUTHORITY;
use crate::templates::TEMPLATE_KINDS;
use crate::views::{HostedCluster, NodePool};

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
    let optional = optional
        .into_iter()
        .chain(TEMPLATE_KINDS)
        .map(Watch::optional);
    required
        .into_iter()
        .map(Watch::all)
        .chain(optional)
        .collect()
}

pub fn affected(cluster: &Cluster, object: &Live) -> Vec<Subject> {
    let of_cluster = |owner: Subject| -> Vec<_> {
        tenancy::pools_of(cluster.namespace(&owner.namespace), &owner.name)
            .iter()
            .map(Live::subject)
            .collect()
    };
    let of_plane = |namespace| {
        tenancy::owner(cluster, namespace)
            .map(of_cluster)
            .unwrap_or_default()
    };
    let (kind, namespace, name) = (object.kind(), object.namespace(), object.name());

    let mut subjects = match (kind, object.annotation(NODE_POOL).and_then(Subject::parse)) {
        (kinds::NODE_POOL, _) => vec![object.subject()],
        (kinds::HOSTED_CLUSTER, _) => of_cluster(object.subject()),
        (kinds::NAMESPACE, _) => of_plane(name),
        (_, Some(pool)) => vec![pool],
        // At the start, only a Secret's name is known.
        (kinds::SECRET, None) if name != AUTHORITY => {
            Vec::from_iter(crate::names::pool_of(name).and_then(|pool| {
                Some(Subject::new(
                    tenancy::owner(cluster, namespace)?.namespace,
                    pool,
                ))
            }))
        }
        (_, None) => of_plane(namespace),
    };
    if [kinds::SECRET, kinds::CONFIG_MAP].contains(&kind) {
        let configured = those_with(
            cluster.namespace(namespace),
            kinds::NODE_POOL,
            name,
            |pool: &NodePool| {
                Vec::from_iter(pool.spec.config.iter().chain(&pool.spec.tuning_config))
            },
        );
        let clusters = those_with(
            cluster.namespace(namespace),
            kinds::HOSTED_CLUSTER,
            name,
            |HostedCluster { spec, status }| {
                let of_spec = [&spec.pull_secret, &spec.additional_trust_bundle];
                of_spec.into_iter().chain(&status.kubeconfig).collect()
            },
        );
        subjects.extend(
            configured
                .into_iter()
                .chain(clusters.into_iter().flat_map(of_cluster)),
        );
    }
    subjects
}

/// The objects that have `name` among their `references` to Secrets or ConfigMaps beside them.
fn those_with<V: View>(
    home: Namespace,
    kind: &'static Kind,
    name: &str,
    references: fn(&V) -> Vec<&LocalReference>,
) -> Vec<Subject> {
    let candidates = home
        .naming(kind, name)
        .into_iter()
        .filter_map(|found| home.get(&kind.named(found)));
    let refers = |object: &Live<V>| {
        references(object)
            .iter()
            .any(|reference| reference.name == name)
    };
    candidates
        .filter(refers)
        .map(|object| object.subject())
        .collect()
}
