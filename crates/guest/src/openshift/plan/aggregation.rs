//! How the guest finds its API servers, which run outside it.

use std::net::IpAddr;

use base64::prelude::{BASE64_STANDARD, Engine};
use hostplane_api::views::Service;
use hostplane_engine::{Blocked, Desired, Patch};
use serde::Serialize;

use super::desired::{DesiredExt, ours};
use super::input::Guest;
use super::output::Plan;
use crate::endpoints::{Endpoints, Port, SERVICE_NAME, SKIP_MIRROR, Slice};
use crate::kinds;
use crate::openshift::api::admission::ServiceReference;

const NAMESPACE: &str = "default";
const PORT: u16 = 443;
pub const OPENSHIFT_GROUPS: &str =
    "apps authorization build image project quota route security template";
pub const OAUTH_GROUPS: &str = "oauth user";

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ApiServiceSpec<'a> {
    group: &'a str,
    version: &'static str,
    group_priority_minimum: u16,
    version_priority: u16,
    service: ServiceReference,
    ca_bundle: &'a str,
}

/// The one field of a Service that is ours.
#[derive(Serialize)]
struct ServicePorts {
    ports: [Port<'static>; 1],
}

fn endpoints(name: &str, address: IpAddr, port: u16) -> Desired {
    ours(kinds::ENDPOINTS, name).exactly("subsets", &Endpoints::https(&[address], port).subsets)
}

/// A proxy on each node listens at this address.
pub fn own_endpoints(guest: &Guest, plan: &mut Plan) -> anyhow::Result<()> {
    const NAME: &str = "kubernetes";
    let address = guest.network.advertise_address;
    // The nodes of a cluster that names 443 listen there, although the pods do not.
    let named = guest.spec.networking.api_server.port;
    let port = named
        .filter(|port| *port == PORT)
        .unwrap_or(guest.network.api_port);
    plan.add_in(
        NAMESPACE,
        endpoints(NAME, address, port).label(SKIP_MIRROR, "true"),
    );
    let slice = Slice::https(&[address], port, address.is_ipv4());
    let desired = ours(kinds::ENDPOINT_SLICE, NAME)
        .label(SERVICE_NAME, NAME)
        .always(Patch::of(&slice))
        .exactly("endpoints", &slice.endpoints);
    plan.add_in(NAMESPACE, desired);
    Ok(())
}

pub fn plan(guest: &Guest, plan: &mut Plan) -> anyhow::Result<()> {
    let root = BASE64_STANDARD.encode(
        guest
            .live
            .entry(&kinds::SECRET.named("root-ca"), "ca.crt")?,
    );
    let of_openshift = |groups: &str| {
        groups
            .split(' ')
            .map(|group| format!("{group}.openshift.io"))
            .collect()
    };
    let servers = [
        Some(("openshift-apiserver", 9900, of_openshift(OPENSHIFT_GROUPS))),
        Some((
            "packageserver",
            2000,
            vec!["packages.operators.coreos.com".to_owned()],
        )),
        guest.has_oauth().then(|| {
            (
                "openshift-oauth-apiserver",
                9900,
                of_openshift(OAUTH_GROUPS),
            )
        }),
    ];
    for (name, priority, groups) in servers.into_iter().flatten() {
        let id = kinds::SERVICE.named(name);
        let Some(service) = plan.awaits(guest.source(&id)) else {
            continue;
        };
        let address = service.view::<Service>().spec.cluster_ip.parse();
        let address = address.map_err(|_| Blocked::waiting(format!("the address of {id}")))?;
        plan.add_in(NAMESPACE, endpoints(name, address, PORT));
        plan.add_in(
            NAMESPACE,
            ours(kinds::SERVICE, name).spec(&ServicePorts {
                ports: [Port::https(PORT)],
            }),
        );
        for group in &groups {
            let spec = ApiServiceSpec {
                group,
                version: "v1",
                group_priority_minimum: priority,
                version_priority: 15,
                service: ServiceReference {
                    namespace: NAMESPACE,
                    name,
                    port: Some(PORT),
                },
                ca_bundle: &root,
            };
            plan.add(ours(kinds::API_SERVICE, &format!("v1.{group}")).exactly("spec", &spec));
        }
    }
    Ok(())
}
