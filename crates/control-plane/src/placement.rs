//! On which nodes a workload's pods run.

use std::collections::BTreeMap;

use hostplane_api::control_plane::{PlatformKind, Spec};
use k8s_openapi::api::core::v1::{
    Affinity, NodeAffinity, NodeSelector, NodeSelectorRequirement, NodeSelectorTerm, PodAffinity,
    PodAffinityTerm, PodAntiAffinity, PreferredSchedulingTerm, Toleration, WeightedPodAffinityTerm,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;

use crate::annotations::Annotations;
use crate::hypershift;

pub const CONTROL_PLANE_LABEL: &str = hypershift!("hosted-control-plane");
pub const REQUEST_SERVING_LABEL: &str = hypershift!("request-serving-component");
/// Labels and taints of nodes that are kept for control planes, and for one of them.
const CONTROL_PLANE_NODE: &str = hypershift!("control-plane");
const CLUSTER_NODE: &str = hypershift!("cluster");
pub const HOST: &str = "kubernetes.io/hostname";
pub const ZONE: &str = "topology.kubernetes.io/zone";

/// Whether replicas must be in different zones.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum ZoneSpread {
    None,
    Preferred,
    /// As in HyperShift, which does not look for zones.
    #[default]
    Required,
}

pub struct Placement<'a> {
    pub namespace: &'a str,
    pub spec: &'a Spec,
    pub annotations: &'a Annotations,
    pub serves_requests: bool,
    /// The domains in which no two pods with these labels may be.
    pub spread: Option<([&'static str; 2], &'a BTreeMap<String, String>)>,
}

/// For a rolling update. With three replicas in three zones, or two on dedicated nodes, a further pod has no place.
pub fn surge_and_unavailable(replicas: u8, serves_requests: bool) -> (u8, u8) {
    match replicas {
        3.. => (0, 1),
        2 if serves_requests => (1, 1),
        _ => (1, 0),
    }
}

impl Placement<'_> {
    fn has_dedicated_nodes(&self) -> bool {
        self.serves_requests && self.annotations.dedicated_request_serving
    }

    pub fn tolerations(&self) -> Vec<Toleration> {
        let mut taints = vec![(CONTROL_PLANE_NODE, "true"), (CLUSTER_NODE, self.namespace)];
        if self.has_dedicated_nodes() {
            taints.push((REQUEST_SERVING_LABEL, "true"));
        }
        let ours = taints.into_iter().map(|(key, value)| Toleration {
            key: Some(key.into()),
            operator: Some("Equal".into()),
            value: Some(value.into()),
            effect: Some("NoSchedule".into()),
            toleration_seconds: None,
        });
        let users = self
            .spec
            .tolerations
            .iter()
            .cloned()
            .map(|toleration| Toleration {
                key: toleration.key,
                operator: toleration.operator,
                value: toleration.value,
                effect: toleration.effect,
                toleration_seconds: toleration.toleration_seconds,
            });
        ours.chain(users).collect()
    }

    pub fn affinity(&self) -> Affinity {
        self.affinity_with(ZoneSpread::Required)
    }

    pub fn affinity_with(&self, zones: ZoneSpread) -> Affinity {
        let own_nodes = (CLUSTER_NODE, self.namespace);
        let prefer = |weight, label| PreferredSchedulingTerm {
            weight,
            preference: nodes_with(&[label]),
        };
        let dedicated = || {
            let further = self
                .annotations
                .dedicated_node_labels
                .iter()
                .map(|(key, value)| (&**key, &**value));
            let labels: Vec<_> = [(REQUEST_SERVING_LABEL, "true"), own_nodes]
                .into_iter()
                .chain(further)
                .collect();
            NodeSelector {
                node_selector_terms: vec![nodes_with(&labels)],
            }
        };
        let same_control_plane = [(CONTROL_PLANE_LABEL.into(), self.namespace.into())].into();
        Affinity {
            node_affinity: Some(NodeAffinity {
                preferred_during_scheduling_ignored_during_execution: Some(vec![
                    prefer(50, (CONTROL_PLANE_NODE, "true")),
                    prefer(100, own_nodes),
                ]),
                required_during_scheduling_ignored_during_execution: self
                    .has_dedicated_nodes()
                    .then(dedicated),
            }),
            // A lost node then harms few control planes.
            pod_affinity: Some(PodAffinity {
                preferred_during_scheduling_ignored_during_execution: Some(vec![weighted(
                    pods_in(HOST, same_control_plane),
                )]),
                required_during_scheduling_ignored_during_execution: None,
            }),
            pod_anti_affinity: self
                .spread
                .map(|(domains, labels)| self.apart(domains, labels, zones)),
        }
    }

    fn apart(
        &self,
        domains: [&str; 2],
        labels: &BTreeMap<String, String>,
        zones: ZoneSpread,
    ) -> PodAntiAffinity {
        let has_few_zones = zones < ZoneSpread::Required
            || matches!(
                self.spec.platform.kind,
                PlatformKind::KubeVirt | PlatformKind::OpenStack
            );
        let is_optional =
            |domain| self.annotations.spread_is_optional || domain == ZONE && has_few_zones;
        let (preferred, required): (Vec<_>, Vec<_>) = domains
            .into_iter()
            .filter(|domain| *domain != ZONE || zones != ZoneSpread::None)
            .map(|domain| pods_in(domain, labels.clone()))
            .partition(|term| is_optional(term.topology_key.clone()));
        let preferred: Vec<_> = preferred.into_iter().map(weighted).collect();
        PodAntiAffinity {
            preferred_during_scheduling_ignored_during_execution: Some(preferred)
                .filter(|terms| !terms.is_empty()),
            required_during_scheduling_ignored_during_execution: Some(required)
                .filter(|terms| !terms.is_empty()),
        }
    }
}

fn nodes_with(labels: &[(&str, &str)]) -> NodeSelectorTerm {
    let requirement = |&(key, value): &(&str, &str)| NodeSelectorRequirement {
        key: key.into(),
        operator: "In".into(),
        values: Some(vec![value.into()]),
    };
    NodeSelectorTerm {
        match_expressions: Some(labels.iter().map(requirement).collect()),
        match_fields: None,
    }
}

fn pods_in(domain: &str, labels: BTreeMap<String, String>) -> PodAffinityTerm {
    let label_selector = Some(LabelSelector {
        match_labels: Some(labels),
        match_expressions: None,
    });
    PodAffinityTerm {
        topology_key: domain.into(),
        label_selector,
        ..Default::default()
    }
}

fn weighted(pod_affinity_term: PodAffinityTerm) -> WeightedPodAffinityTerm {
    WeightedPodAffinityTerm {
        weight: 100,
        pod_affinity_term,
    }
}
