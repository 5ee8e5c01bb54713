//! What holds a pool's Machines: a MachineDeployment for Replace, or a bare MachineSet for InPlace.

use hostplane_api::capi::{Reference, Version};
use hostplane_api::node_pool::{AutoScaling, CURRENT_CONFIG_VERSION, Spec, UpgradeType};
use hostplane_api::workers::{MAX_UNAVAILABLE, NODE_POOL, TARGET_CONFIG_VERSION};
use hostplane_engine::{Kind, Live, ObjectId, Patch, kinds};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use serde::Serialize;

use super::labels::Metadata;
use super::settings::Lifecycle;
use super::{v1beta1, v1beta2};
use crate::checks::percentage;
use crate::names;
use crate::pool::Pool;
use crate::views::Group;

const CLUSTER_NAME: &str = "cluster.x-k8s.io/cluster-name";
const MIN_SIZE: &str = "cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size";
const MAX_SIZE: &str = "cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size";

/// What new machines are made from. A change of any part replaces or updates every node.
pub struct Revision<'a> {
    pub hash: &'a str,
    pub version: String,
    pub template: ObjectId,
    pub failure_domain: Option<&'a str>,
}

// Both versions have these. A field that is skipped stays as it is, and any other `None` removes its field.

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct GroupSpec<'a> {
    cluster_name: &'a str,
    replicas: i64,
    selector: LabelSelector,
    template: MachineTemplate<'a>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct MachineTemplate<'a> {
    metadata: Metadata,
    spec: MachineSpec<'a>,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct MachineSpec<'a> {
    cluster_name: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    version: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    bootstrap: Option<Bootstrap>,
    #[serde(skip_serializing_if = "Option::is_none")]
    infrastructure_ref: Option<Reference<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    failure_domain: Option<Option<&'a str>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Bootstrap {
    data_secret_name: String,
}

pub fn kind(spec: &Spec) -> &'static Kind {
    match spec.management.upgrade_type {
        UpgradeType::Replace => kinds::MACHINE_DEPLOYMENT,
        UpgradeType::InPlace => kinds::MACHINE_SET,
    }
}

pub fn version(pool: &Pool) -> Version {
    Version::of(pool.plane.as_served(kind(&pool.spec)))
}

pub fn live(pool: &Pool) -> Option<Live<Group>> {
    let found = pool
        .plane
        .get::<Group>(&kind(&pool.spec).named(pool.name()));
    found.filter(|group| group.annotation(NODE_POOL) == Some(&pool.key))
}

/// Our fields. Without a revision, the machines stay at the one that they have.
pub fn plan(pool: &Pool, live: Option<&Live<Group>>, revision: Option<&Revision>) -> Patch {
    let (spec, absent) = (&pool.spec, Live::default());
    let lifecycle = match version(pool) {
        Version::V1Beta1 => v1beta1::group,
        Version::V1Beta2 => v1beta2::group,
    };
    let lifecycle = lifecycle(Lifecycle::of(spec), live.map(|live| &**live));
    let live = live.unwrap_or(&absent);
    let is_replaced = spec.management.upgrade_type == UpgradeType::Replace;
    let selector = names::selector(pool.infra_id(), &spec.cluster_name, pool.name());
    let labels = [
        (selector.clone(), selector),
        (CLUSTER_NAME.into(), pool.infra_id().into()),
    ];
    let replicas = replicas(spec, live);
    let AutoScaling { min, max } = spec.auto_scaling.unwrap_or(AutoScaling { min: 0, max: 0 });
    let mut fields = lifecycle
        .label(CLUSTER_NAME, pool.infra_id())
        .annotation(NODE_POOL, &*pool.key)
        .annotation(MIN_SIZE, &*min.to_string())
        .annotation(MAX_SIZE, &*max.to_string());

    let mut metadata = Metadata::default();
    if !is_replaced {
        fields = fields.annotation(
            MAX_UNAVAILABLE,
            &*max_unavailable(spec, replicas).to_string(),
        );
        metadata = Metadata::of_machine(pool, &live.spec.template.metadata.labels);
    }
    metadata
        .labels
        .extend(labels.clone().map(|(key, value)| (key, Some(value))));
    metadata.annotations.insert(NODE_POOL, pool.key.clone());
    if let Some(revision) = revision.filter(|_| !is_replaced) {
        fields = fields.annotation(TARGET_CONFIG_VERSION, revision.hash);
        // From then on, whoever updates the nodes advances it.
        if live.annotation(CURRENT_CONFIG_VERSION).is_none() {
            fields = fields.annotation(CURRENT_CONFIG_VERSION, revision.hash);
        }
    }

    // Only a MachineDeployment selects by the cluster's name too.
    let selecting = labels
        .into_iter()
        .filter(|(key, _)| is_replaced || key != CLUSTER_NAME);
    fields.spec(&GroupSpec {
        cluster_name: pool.infra_id(),
        replicas,
        selector: LabelSelector {
            match_labels: Some(selecting.collect()),
            match_expressions: None,
        },
        template: MachineTemplate {
            metadata,
            spec: machine(pool, live, revision),
        },
    })
}

fn machine<'a>(pool: &'a Pool, live: &Group, revision: Option<&'a Revision>) -> MachineSpec<'a> {
    let unmoved = MachineSpec {
        cluster_name: pool.infra_id(),
        ..MachineSpec::default()
    };
    let Some(revision) = revision else {
        return unmoved;
    };
    let user_data = names::user_data(pool.name(), revision.hash);
    let is_replaced = pool.spec.management.upgrade_type == UpgradeType::Replace;
    MachineSpec {
        // Cluster API's webhook respells the version, and a new spelling would replace the machines.
        version: (live.user_data() != user_data).then_some(&revision.version),
        bootstrap: Some(Bootstrap {
            data_secret_name: user_data,
        }),
        infrastructure_ref: Some(Reference::new(
            version(pool),
            pool.plane_name,
            &revision.template,
            &live.spec.template.spec.infrastructure_ref,
        )),
        failure_domain: is_replaced.then_some(revision.failure_domain),
        ..unmoved
    }
}

fn replicas(spec: &Spec, live: &Group) -> i64 {
    match spec.auto_scaling {
        Some(AutoScaling { min, max }) => live
            .spec
            .replicas
            .unwrap_or(0)
            .min(max.into())
            .max(min.into()),
        None => spec.replicas.unwrap_or(0).into(),
    }
}

fn max_unavailable(spec: &Spec, replicas: i64) -> i64 {
    let count = match spec
        .management
        .in_place
        .as_ref()
        .and_then(|in_place| in_place.max_unavailable.as_ref())
    {
        Some(IntOrString::Int(count)) => i64::from(*count),
        Some(IntOrString::String(text)) => {
            replicas * i64::from(percentage(text).unwrap_or(0)) / 100
        }
        None => 1,
    };
    count.max(1)
}
