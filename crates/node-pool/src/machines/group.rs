//! What holds a pool's Machines: a MachineDeployment for Replace, or a bare MachineSet for InPlace.

use hostplane_api::node_pool::{AutoScaling, CURRENT_CONFIG_VERSION, Spec, Strategy, UpgradeType};
use hostplane_api::workers::{MAX_UNAVAILABLE, NODE_POOL, TARGET_CONFIG_VERSION};
use hostplane_engine::object::Fields;
use hostplane_engine::{Kind, kinds};
use hostplane_runtime::flags::respell_duration;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use serde_json::{Value, json};

use super::labels;
use crate::checks::percentage;
use crate::names;
use crate::pool::Pool;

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

pub fn kind(spec: &Spec) -> &'static Kind {
    match spec.management.upgrade_type {
        UpgradeType::Replace => kinds::MACHINE_DEPLOYMENT,
        UpgradeType::InPlace => kinds::MACHINE_SET,
    }
}

pub fn live(pool: &Pool) -> Option<Value> {
    let found = pool.plane.get(&kind(pool.spec).named(pool.name()));
    found.filter(|group| group.annotation(NODE_POOL) == Some(&pool.key))
}

pub fn user_data_of(group: &Value) -> &str {
    group["spec"]["template"]["spec"]["bootstrap"]["dataSecretName"].text()
}

pub fn template_of(group: &Value) -> &str {
    group["spec"]["template"]["spec"]["infrastructureRef"]["name"].text()
}

/// Our fields. Without a revision, the machines stay at the one that they have.
pub fn plan(pool: &Pool, live: &Value, revision: Option<&Revision>) -> Value {
    let spec = pool.spec;
    let selector = names::selector(pool.infra_id(), &spec.cluster_name, pool.name());
    let replicas = replicas(spec, live);
    let AutoScaling { min, max } = spec.auto_scaling.unwrap_or(AutoScaling { min: 0, max: 0 });
    let mut group = json!({
        "metadata": {
            "labels": { CLUSTER_NAME: pool.infra_id() },
            "annotations": { NODE_POOL: pool.key, MIN_SIZE: min.to_string(), MAX_SIZE: max.to_string() },
        },
        "spec": {
            "clusterName": pool.infra_id(),
            "replicas": replicas,
            "selector": { "matchLabels": { &selector: selector } },
            "template": { "spec": {
                "clusterName": pool.infra_id(),
                "nodeDrainTimeout": spec.node_drain_timeout.as_deref().and_then(|text| respell_duration(text).ok()),
                "nodeVolumeDetachTimeout": spec.node_volume_detach_timeout.as_deref().and_then(|text| respell_duration(text).ok()),
            }},
        },
    });
    // Go leaves this zero out when it writes a MachineSet back.
    if live.is_null() || live["spec"]["minReadySeconds"].count() != 0 {
        group["spec"]["minReadySeconds"] = 0.into();
    }
    match spec.management.upgrade_type {
        UpgradeType::Replace => {
            group["spec"]["selector"]["matchLabels"][CLUSTER_NAME] = pool.infra_id().into();
            group["spec"]["strategy"] = strategy(spec);
        }
        UpgradeType::InPlace => {
            group["metadata"]["annotations"][MAX_UNAVAILABLE] =
                max_unavailable(spec, replicas).to_string().into();
            group["spec"]["template"]["metadata"] =
                labels::metadata(pool, &live["spec"]["template"]["metadata"]);
        }
    }
    let metadata = &mut group["spec"]["template"]["metadata"];
    metadata["labels"][&selector] = selector.as_str().into();
    metadata["labels"][CLUSTER_NAME] = pool.infra_id().into();
    metadata["annotations"][NODE_POOL] = pool.key.as_str().into();
    if let Some(revision) = revision {
        move_to(revision, pool, live, &mut group);
    }
    group
}

fn move_to(revision: &Revision, pool: &Pool, live: &Value, group: &mut Value) {
    let user_data = names::user_data(pool.name(), revision.hash);
    let machine = &mut group["spec"]["template"]["spec"];
    // Cluster API's webhook respells the version, and a new spelling would replace the machines.
    if user_data_of(live) != user_data {
        machine["version"] = revision.version.as_str().into();
    }
    machine["bootstrap"] = json!({ "dataSecretName": user_data });
    machine["infrastructureRef"] = json!({
        "apiVersion": revision.template_kind.api_version(),
        "kind": revision.template_kind.name,
        "namespace": pool.plane.name,
        "name": revision.template,
    });
    if pool.spec.management.upgrade_type == UpgradeType::Replace {
        machine["failureDomain"] = revision.failure_domain.into();
        return;
    }
    let annotations = &mut group["metadata"]["annotations"];
    annotations[TARGET_CONFIG_VERSION] = revision.hash.into();
    // From then on, whoever updates the nodes advances it.
    if live.annotation(CURRENT_CONFIG_VERSION).is_none() {
        annotations[CURRENT_CONFIG_VERSION] = revision.hash.into();
    }
}

/// Whether every machine is at the revision that the group names.
pub fn is_complete(spec: &Spec, group: &Value) -> bool {
    if spec.management.upgrade_type == UpgradeType::InPlace {
        return group.annotation(CURRENT_CONFIG_VERSION) == group.annotation(TARGET_CONFIG_VERSION);
    }
    let (status, wanted) = (&group["status"], group["spec"]["replicas"].count());
    ["updatedReplicas", "replicas", "availableReplicas"]
        .iter()
        .all(|count| status[count].count() == wanted)
        && status["observedGeneration"].count() >= group["metadata"]["generation"].count()
}

fn replicas(spec: &Spec, live: &Value) -> i64 {
    match spec.auto_scaling {
        Some(AutoScaling { min, max }) => live["spec"]["replicas"]
            .as_i64()
            .unwrap_or(0)
            .min(max.into())
            .max(min.into()),
        None => spec.replicas.unwrap_or(0).into(),
    }
}

fn strategy(spec: &Spec) -> Value {
    let replace = spec
        .management
        .replace
        .as_ref()
        .filter(|replace| replace.strategy != Some(Strategy::OnDelete));
    let Some(rolling) = replace.and_then(|replace| replace.rolling_update.clone()) else {
        return json!({ "type": "OnDelete", "rollingUpdate": null });
    };
    json!({ "type": "RollingUpdate", "rollingUpdate": {
        "maxSurge": rolling.max_surge.unwrap_or(IntOrString::Int(1)),
        "maxUnavailable": rolling.max_unavailable.unwrap_or(IntOrString::Int(0)),
    }})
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
