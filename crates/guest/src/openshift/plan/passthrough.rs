//! KubeVirt: the guest's applications are reached through the router of the cluster that hosts its machines.

use hostplane_api::control_plane::Empty;
use hostplane_api::hypershift;
use hostplane_engine::{Blocked, Patch};
use hostplane_objects::{Route, Service};
use hostplane_profile_openshift::shared::Capability;
use serde::Serialize;

use super::desired::{DesiredExt, ours};
use super::input::{Guest, ROUTER_SERVICE};
use super::output::{Location, Plan};
use crate::kinds;
use crate::views::ClusterSpec;

const PORT: u16 = 443;

/// Of a Service's spec. `None` removes it.
#[derive(Serialize)]
struct Selector {
    selector: Option<Empty>,
}

pub fn plan(guest: &Guest, plan: &mut Plan) -> anyhow::Result<()> {
    let spec = ClusterSpec::of(guest.control_plane);
    if !spec.passes_through() || !guest.has(Capability::Ingress) {
        return Ok(());
    }
    let mut ports = guest
        .facts
        .router_service
        .iter()
        .flat_map(|service| &service.spec.ports);
    let node_port = ports
        .find(|port| port.port == PORT)
        .and_then(|port| port.node_port);
    let node_port = node_port.ok_or_else(|| {
        Blocked::waiting(format!(
            "a node port of the guest's Service {}",
            ROUTER_SERVICE.1
        ))
    })?;

    let (service, route) = (spec.passthrough("service"), spec.passthrough("route"));
    let host = format!("https.apps.{}.{}", guest.name, guest.spec.dns.base_domain);
    let way_in = Route::new(&route, &service)
        .host(&host)
        .tls("passthrough", None)
        .change(|spec| spec.wildcard_policy = Some("Subdomain"));
    let objects = [
        ours(kinds::SERVICE, &service)
            .spec(
                &Service::cluster_ip(&service)
                    .port("https-443", PORT, node_port)
                    .spec,
            )
            // The controller `machine` gives it its endpoints.
            .always(Patch::new().spec(&Selector { selector: None })),
        ours(kinds::ROUTE, &route).spec(&way_in.spec),
    ];
    let namespace = spec.kubevirt_namespace().unwrap_or(guest.namespace);
    for desired in objects {
        plan.add_at(
            Location::Infrastructure,
            namespace,
            desired.label(hypershift!("infra-id"), &guest.spec.infra_id),
        );
    }
    Ok(())
}
