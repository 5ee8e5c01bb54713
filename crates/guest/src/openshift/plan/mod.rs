//! The objects that an OpenShift guest should hold, as a pure plan.
//!
//! The guest's administrators and operators may own the rest of each object, so each is a
//! [`hostplane_engine::Desired`] state.

mod access;
mod aggregation;
mod catalogs;
mod cloud_helpers;
mod configuration;
mod copies;
mod credentials;
mod desired;
mod ingress;
mod input;
mod kubevirt;
mod monitoring;
mod namespaces;
mod oauth;
mod operators;
mod output;
mod passthrough;
mod policies;
mod rbac;
mod request_counts;
#[cfg(test)]
mod tests;
mod tunnel;
mod versions;
mod workload;

use hostplane_engine::Blocked;

pub use self::catalogs::runs_own_catalogs;
pub use self::input::{Facts, Guest, ROUTER_SERVICE};
pub use self::output::{Location, Plan, PlannedObject};

type Topic = (&'static str, fn(&Guest, &mut Plan) -> anyhow::Result<()>);

/// In the order of writing. One that fails holds up no other.
const TOPICS: &[Topic] = &[
    ("the Service kubernetes", aggregation::own_endpoints),
    ("namespaces", namespaces::plan),
    ("request counts", request_counts::plan),
    ("admission policies", policies::plan),
    ("rights", access::rights),
    ("versions", versions::plan),
    ("configuration", configuration::plan),
    ("observed configuration", configuration::observed),
    ("authorities", copies::authorities),
    ("the user's trust bundles", copies::trust_bundles),
    ("the pull secret", copies::pull_secret),
    ("external OIDC", copies::oidc),
    ("kubelet configurations", copies::kubelet_configs),
    ("the tunnel", tunnel::plan),
    ("aggregated APIs", aggregation::plan),
    ("OAuth", oauth::plan),
    ("the network", operators::network),
    ("the image registry", operators::registry),
    ("storage", operators::storage),
    ("catalogs", catalogs::plan),
    ("ingress", ingress::plan),
    ("ingress passthrough", passthrough::plan),
    ("monitoring", monitoring::plan),
    ("cloud credentials", credentials::plan),
    ("the cloud's helpers", cloud_helpers::plan),
    ("KubeVirt's volumes", kubevirt::plan),
];

pub fn plan(guest: &Guest) -> Plan {
    let mut plan = Plan::default();
    for (topic, add) in TOPICS {
        if let Err(error) = add(guest, &mut plan) {
            plan.blocked.push((Some(topic), Blocked::from(error)));
        }
    }
    plan
}
