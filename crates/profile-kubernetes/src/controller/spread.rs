//! How strictly replicas are kept in different zones.

use hostplane_api::views::PodsOf;
use hostplane_control_plane::placement::{HOST, ZONE, ZoneSpread};
use hostplane_engine::{Namespace, kinds};
use hostplane_objects::k8s::PodAntiAffinity;
use serde::Deserialize;

use crate::Config;
use crate::components::{api_server, etcd};

/// A new cluster gets what the zones allow. A running one is never weakened by Nodes that go, and
/// never becomes strict, since its volumes are in their zones already.
pub fn of_zones(namespace: Namespace, config: &Config) -> ZoneSpread {
    let Some(zones) = &config.settings.zones else {
        return ZoneSpread::Required;
    };
    let possible = || match zones.count(namespace.cluster, &config.spec.node_selector) {
        0 | 1 => ZoneSpread::None,
        2 => ZoneSpread::Preferred,
        _ => ZoneSpread::Required,
    };
    let workloads = [
        kinds::STATEFUL_SET.named(etcd::NAME.0),
        kinds::DEPLOYMENT.named(api_server::NAME.0),
    ];
    let rules_of = |id| {
        namespace
            .get::<PodsOf<PodSpec>>(id)?
            .into_view()
            .into_spec()
            .affinity
            .pod_anti_affinity
    };
    let Some(rules) = workloads.iter().find_map(rules_of) else {
        return possible();
    };
    let required = rules
        .required_during_scheduling_ignored_during_execution
        .unwrap_or_default();
    let preferred = rules
        .preferred_during_scheduling_ignored_during_execution
        .unwrap_or_default();
    let requires = |domain| required.iter().any(|term| term.topology_key == domain);
    if requires(ZONE) {
        ZoneSpread::Required
    } else if !requires(HOST) && !config.annotations.spread_is_optional {
        // The user has just asked for strictness again.
        possible()
    } else if preferred
        .iter()
        .any(|term| term.pod_affinity_term.topology_key == ZONE)
    {
        ZoneSpread::Preferred
    } else if etcd::size(config) > 1 {
        possible().min(ZoneSpread::Preferred)
    } else {
        // A restart of a single member is an outage, and would spread nothing.
        ZoneSpread::None
    }
}

/// A pod's spec, for the rules that keep replicas apart.
#[derive(Default, Deserialize)]
#[serde(default)]
struct PodSpec {
    affinity: Affinity,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Affinity {
    pod_anti_affinity: Option<PodAntiAffinity>,
}
