//! The control plane's router only reads a file, so the operator writes the status of its Routes.

use hostplane_api::ConditionStatus;
use hostplane_api::views::{self, Route, RouteIngress};
use hostplane_control_plane::placement::CONTROL_PLANE_LABEL;
use hostplane_engine::{Desired, Live, Patch, kinds, to_json};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::routes::{self, INTERNAL_LABEL};
use crate::component::{Parts, Planned};
use crate::config::Config;

const ROUTER_NAME: &str = "router";

#[derive(Default, Deserialize)]
#[serde(default)]
struct Routers {
    status: Status,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
struct Status {
    /// An entry for each router. Those of other routers are written back as they are.
    ingress: Vec<Value>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Admission<'a> {
    host: String,
    router_name: &'static str,
    #[serde(skip_serializing_if = "str::is_empty")]
    router_canonical_hostname: &'a str,
    wildcard_policy: &'static str,
    conditions: [Condition; 1],
}

#[derive(Serialize)]
#[serde(tag = "type")]
enum Condition {
    Admitted { status: ConditionStatus },
}

pub fn plan(config: &Config, parts: &mut Parts) -> Planned {
    if !config.settings.has_routes {
        return Ok(());
    }
    // An apply does not remove a label that HyperShift's operator has set.
    for route in routes::all(config) {
        let labels = Patch::new().labels(&route.labels(config));
        parts
            .actions
            .push(Desired::if_present(kinds::ROUTE.named(route.name)).always(labels));
    }
    for route in config.live.list::<Route>(kinds::ROUTE) {
        let routers = match (config.has_router(), route.label(CONTROL_PLANE_LABEL)) {
            (true, Some(_)) => admission(config, &route).map(|ours| vec![to_json(&ours)]),
            (false, None) => without_ours(&route),
            _ => None,
        };
        let patch = |ingress| Desired::if_present(route.id()).status(&Status { ingress });
        parts.actions.extend(routers.map(patch));
    }
    Ok(())
}

fn admission<'a>(config: &'a Config, route: &Live<Route>) -> Option<Admission<'a>> {
    let addresses = &config.addresses;
    let balancer = match route.label(INTERNAL_LABEL) {
        Some(_) => &addresses.private_router,
        None => &addresses.public_router,
    };
    // On managed Azure it has no load balancer, and the shared ingress fills that name in.
    if balancer.is_empty() && !addresses.awaited.is_empty() && !config.is_managed_azure() {
        return None;
    }
    Some(Admission {
        host: routes::host_of(route)?,
        router_name: ROUTER_NAME,
        router_canonical_hostname: balancer,
        wildcard_policy: "None",
        conditions: [Condition::Admitted {
            status: ConditionStatus::True,
        }],
    })
}

/// `None` if we have no entry there.
fn without_ours(route: &Live<Route>) -> Option<Vec<Value>> {
    let mut routers = route.view::<Routers>().status.ingress;
    let count = routers.len();
    routers.retain(|router| views::read::<RouteIngress>(router).router_name != ROUTER_NAME);
    (routers.len() < count).then_some(routers)
}
