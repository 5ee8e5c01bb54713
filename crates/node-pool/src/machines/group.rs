//! What holds a pool's Machines: a MachineDeployment for Replace, or a bare MachineSet for InPlace.

use hostplane_api::node_pool::{
    AutoScaling, CURRENT_CONFIG_VERSION, RollingUpdate, Spec, Strategy, UpgradeType,
};
use hostplane_api::workers::{MAX_UNAVAILABLE, NODE_POOL, TARGET_CONFIG_VERSION};
use hostplane_engine::{Kind, Live, Patch, kinds};
use hostplane_runtime::flags::respell_duration;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use serde::Serialize;

use super::labels::Metadata;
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
    pub template_kind: &'static Kind,
    pub template: &'a str,
    pub failure_domain: Option<&'a str>,
}

// In these, a field that is skipped stays as it is, and any other `None` removes its field.

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct GroupSpec<'a> {
    cluster_name: &'a str,
    replicas: i64,
    selector: LabelSelector,
    template: MachineTemplate<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    min_ready_seconds: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    strategy: Option<Rollout>,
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
    node_drain_timeout: Option<String>,
    node_volume_detach_timeout: Option<String>,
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

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Reference<'a> {
    api_version: String,
    kind: &'a str,
    namespace: &'a str,
    name: &'a str,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Rollout {
    #[serde(rename = "type")]
    kind: Strategy,
    rolling_update: Option<RollingUpdate>,
}

pub fn kind(spec: &Spec) -> &'static Kind {
    match spec.management.upgrade_type {
        UpgradeType::Replace => kinds::MACHINE_DEPLOYMENT,
        UpgradeType::InPlace => kinds::MACHINE_SET,
    }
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
    let (is_new, live) = (live.is_none(), live.unwrap_or(&absent));
    let is_replaced = spec.management.upgrade_type == UpgradeType::Replace;
    let selector = names::selector(pool.infra_id(), &spec.cluster_name, pool.name());
    let labels = [
        (selector.clone(), selector),
        (CLUSTER_NAME.into(), pool.infra_id().into()),
    ];
    let replicas = replicas(spec, live);
    let AutoScaling { min, max } = spec.auto_scaling.unwrap_or(AutoScaling { min: 0, max: 0 });
    let mut fields = Patch::new()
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
        // Go leaves this zero out when it writes a MachineSet back.
        min_ready_seconds: (is_new || live.spec.min_ready_seconds != 0).then_some(0),
        strategy: is_replaced.then(|| strategy(spec)),
    })
}

fn machine<'a>(pool: &'a Pool, live: &Group, revision: Option<&'a Revision>) -> MachineSpec<'a> {
    let timeout = |text: &Option<String>| respell_duration(text.as_deref()?).ok();
    let unmoved = MachineSpec {
        cluster_name: pool.infra_id(),
        node_drain_timeout: timeout(&pool.spec.node_drain_timeout),
        node_volume_detach_timeout: timeout(&pool.spec.node_volume_detach_timeout),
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
        infrastructure_ref: Some(Reference {
            api_version: revision.template_kind.api_version(),
            kind: revision.template_kind.name,
            namespace: pool.plane_name,
            name: revision.template,
        }),
        failure_domain: is_replaced.then_some(revision.failure_domain),
        ..unmoved
    }
}

/// Whether every machine is at the revision that the group names.
pub fn is_complete(spec: &Spec, group: &Live<Group>) -> bool {
    if spec.management.upgrade_type == UpgradeType::InPlace {
        return group.annotation(CURRENT_CONFIG_VERSION) == group.annotation(TARGET_CONFIG_VERSION);
    }
    let (status, wanted) = (&group.status, group.spec.replicas.unwrap_or(0));
    [
        status.updated_replicas,
        status.replicas,
        status.available_replicas,
    ] == [wanted; 3]
        && status.observed_generation >= group.generation().unwrap_or(0)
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

fn strategy(spec: &Spec) -> Rollout {
    let replace = spec
        .management
        .replace
        .as_ref()
        .filter(|replace| replace.strategy != Some(Strategy::OnDelete));
    let Some(rolling) = replace.and_then(|replace| replace.rolling_update.clone()) else {
        return Rollout {
            kind: Strategy::OnDelete,
            rolling_update: None,
        };
    };
    Rollout {
        kind: Strategy::RollingUpdate,
        rolling_update: Some(RollingUpdate {
            max_surge: rolling.max_surge.or(Some(IntOrString::Int(1))),
            max_unavailable: rolling.max_unavailable.or(Some(IntOrString::Int(0))),
        }),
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
