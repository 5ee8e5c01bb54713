//! How strictly replicas are kept in different zones.

use hostplane_engine::object::Fields;
use hostplane_engine::{Namespace, kinds};
use serde_json::Value;

use crate::Config;
use crate::components::{api_server, etcd};
use crate::placement::{HOST, ZONE, ZoneSpread};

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
    let rules_of = |workload: Value| {
        workload
            .pointer("/spec/template/spec/affinity/podAntiAffinity")
            .cloned()
    };
    let Some(rules) = workloads.iter().find_map(|id| rules_of(namespace.get(id)?)) else {
        return possible();
    };
    let (required, preferred) = (
        &rules["requiredDuringSchedulingIgnoredDuringExecution"],
        &rules["preferredDuringSchedulingIgnoredDuringExecution"],
    );
    let requires = |domain| {
        required
            .items()
            .iter()
            .any(|term| term["topologyKey"] == domain)
    };
    if requires(ZONE) {
        ZoneSpread::Required
    } else if !requires(HOST) && !config.annotations.spread_is_optional {
        // The user has just asked for strictness again.
        possible()
    } else if preferred
        .items()
        .iter()
        .any(|term| term["podAffinityTerm"]["topologyKey"] == ZONE)
    {
        ZoneSpread::Preferred
    } else if etcd::size(config) > 1 {
        possible().min(ZoneSpread::Preferred)
    } else {
        // A restart of a single member is an outage, and would spread nothing.
        ZoneSpread::None
    }
}
