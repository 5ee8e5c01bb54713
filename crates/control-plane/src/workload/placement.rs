//! On which nodes a workload's pods run.

use std::collections::BTreeMap;

use hostplane_api::control_plane::PlatformKind;
use k8s_openapi::api::core::v1::{
    Affinity, NodeAffinity, NodeSelector, NodeSelectorRequirement, NodeSelectorTerm, PodAffinity,
    PodAffinityTerm, PodAntiAffinity, PreferredSchedulingTerm, Toleration, WeightedPodAffinityTerm,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;

use super::{CONTROL_PLANE_LABEL, REQUEST_SERVING_LABEL, Workload, selector};
use crate::{Config, hypershift};

/// Labels and taints of nodes that are kept for control planes, and for one of them.
const CONTROL_PLANE_NODE: &str = hypershift!("control-plane");
const CLUSTER_NODE: &str = hypershift!("cluster");
const HOST: &str = "kubernetes.io/hostname";
const ZONE: &str = "topology.kubernetes.io/zone";

pub fn tolerations(workload: &Workload, config: &Config) -> Vec<Toleration> {
    let mut taints = vec![(CONTROL_PLANE_NODE, "true"), (CLUSTER_NODE, &config.namespace)];
    if workload.has_dedicated_nodes(config) {
        taints.push((REQUEST_SERVING_LABEL, "true"));
    }
    let ours = taints.into_iter().map(|(key, value)| Toleration {
        key: Some(key.into()),
        operator: Some("Equal".into()),
        value: Some(value.into()),
        effect: Some("NoSchedule".into()),
        toleration_seconds: None,
    });
    let users = config.spec.tolerations.iter().cloned().map(|toleration| Toleration {
        key: toleration.key,
        operator: toleration.operator,
        value: toleration.value,
        effect: toleration.effect,
        toleration_seconds: toleration.toleration_seconds,
    });
    ours.chain(users).collect()
}

pub fn affinity(workload: &Workload, config: &Config) -> Affinity {
    let own_nodes = (CLUSTER_NODE, config.namespace.as_str());
    let prefer = |weight, label| PreferredSchedulingTerm { weight, preference: nodes_with(&[label]) };
    let dedicated = || NodeSelector {
        node_selector_terms: vec![nodes_with(&[(REQUEST_SERVING_LABEL, "true"), own_nodes])],
    };
    let same_control_plane = [(CONTROL_PLANE_LABEL.into(), config.namespace.clone())].into();
    Affinity {
        node_affinity: Some(NodeAffinity {
            preferred_during_scheduling_ignored_during_execution: Some(vec![
                prefer(50, (CONTROL_PLANE_NODE, "true")),
                prefer(100, own_nodes),
            ]),
            required_during_scheduling_ignored_during_execution: workload
                .has_dedicated_nodes(config)
                .then(dedicated),
        }),
        // A lost node then harms few control planes.
        pod_affinity: Some(PodAffinity {
            preferred_during_scheduling_ignored_during_execution: Some(vec![weighted(pods_in(
                HOST,
                same_control_plane,
            ))]),
            required_during_scheduling_ignored_during_execution: None,
        }),
        pod_anti_affinity: config.is_highly_available().then(|| spread(workload, config)),
    }
}

fn spread(workload: &Workload, config: &Config) -> PodAntiAffinity {
    let often_one_zone =
        matches!(config.spec.platform.kind, PlatformKind::KubeVirt | PlatformKind::OpenStack);
    let is_optional = |domain| config.annotations.spread_is_optional || domain == ZONE && often_one_zone;
    let (preferred, required): (Vec<_>, Vec<_>) = [HOST, ZONE]
        .into_iter()
        .map(|domain| pods_in(domain, selector(workload.name)))
        .partition(|term| is_optional(term.topology_key.clone()));
    let preferred: Vec<_> = preferred.into_iter().map(weighted).collect();
    PodAntiAffinity {
        preferred_during_scheduling_ignored_during_execution: Some(preferred)
            .filter(|terms| !terms.is_empty()),
        required_during_scheduling_ignored_during_execution: Some(required).filter(|terms| !terms.is_empty()),
    }
}

fn nodes_with(labels: &[(&str, &str)]) -> NodeSelectorTerm {
    let requirement = |&(key, value): &(&str, &str)| NodeSelectorRequirement {
        key: key.into(),
        operator: "In".into(),
        values: Some(vec![value.into()]),
    };
    NodeSelectorTerm { match_expressions: Some(labels.iter().map(requirement).collect()), match_fields: None }
}

fn pods_in(domain: &str, labels: BTreeMap<String, String>) -> PodAffinityTerm {
    let label_selector = Some(LabelSelector { match_labels: Some(labels), match_expressions: None });
    PodAffinityTerm { topology_key: domain.into(), label_selector, ..Default::default() }
}

fn weighted(pod_affinity_term: PodAffinityTerm) -> WeightedPodAffinityTerm {
    WeightedPodAffinityTerm { weight: 100, pod_affinity_term }
}
