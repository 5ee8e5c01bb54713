//! The control plane's router only reads a file, so the operator writes the status of its Routes.

use hostplane_control_plane::placement::CONTROL_PLANE_LABEL;
use hostplane_engine::kinds;
use hostplane_engine::object::Fields;
use serde_json::{Value, json};

use super::routes::{self, INTERNAL_LABEL};
use crate::component::Parts;
use crate::component::Planned;
use crate::config::Config;
use hostplane_engine::Desired;
use hostplane_engine::Patch;

const ROUTER_NAME: &str = "router";

pub fn plan(config: &Config, parts: &mut Parts) -> Planned {
    if !config.settings.has_routes {
        return Ok(());
    }
    // An apply does not remove a label that HyperShift's operator has set.
    for route in routes::all(config) {
        let labels = json!({ "metadata": { "labels": route.labels(config) } });
        parts
            .actions
            .push(Desired::if_present(kinds::ROUTE.named(route.name)).always(Patch::of(&labels)));
    }
    for route in config.live.list(kinds::ROUTE) {
        let routers = match (config.has_router(), route.label(CONTROL_PLANE_LABEL)) {
            (true, Some(_)) => admission(config, &route).map(|ours| vec![ours]),
            (false, None) => without_ours(route["status"]["ingress"].items()),
            _ => None,
        };
        let patch = |routers| {
            Desired::if_present(kinds::ROUTE.named(route.name()))
                .status(&json!({ "ingress": routers }))
        };
        parts.actions.extend(routers.map(patch));
    }
    Ok(())
}

fn admission(config: &Config, route: &Value) -> Option<Value> {
    let mut admission = json!({
        "host": routes::host_of(route)?,
        "routerName": ROUTER_NAME,
        "wildcardPolicy": "None",
        "conditions": [{ "type": "Admitted", "status": "True" }],
    });
    // On managed Azure it has no load balancer, and the shared ingress fills this in.
    if !config.is_managed_azure() {
        let addresses = &config.addresses;
        let is_internal = route.label(INTERNAL_LABEL).is_some();
        let balancer = if is_internal {
            &addresses.private_router
        } else {
            &addresses.public_router
        };
        let is_awaited = balancer.is_empty() && !addresses.awaited.is_empty();
        if is_awaited {
            return None;
        }
        if !balancer.is_empty() {
            admission["routerCanonicalHostname"] = balancer.as_str().into();
        }
    }
    Some(admission)
}

fn without_ours(routers: &[Value]) -> Option<Vec<Value>> {
    let others: Vec<_> = routers
        .iter()
        .filter(|router| router["routerName"] != ROUTER_NAME)
        .cloned()
        .collect();
    (others.len() < routers.len()).then_some(others)
}
