//! How the guest finds its API servers, which run outside it.

use std::net::IpAddr;

use base64::prelude::{BASE64_STANDARD, Engine};
use hostplane_engine::object::Fields;
use serde_json::{Value, json};

use super::{Guest, Plan, Want, kinds};
use crate::component::{Planned, waiting};

const NAMESPACE: &str = "default";
pub const OPENSHIFT_GROUPS: &str =
    "apps authorization build image project quota route security template";
pub const OAUTH_GROUPS: &str = "oauth user";

fn port(number: u16) -> Value {
    json!([{ "name": "https", "port": number, "protocol": "TCP" }])
}

fn endpoints(name: &str, address: IpAddr, number: u16) -> Want {
    let subset = json!({ "addresses": [{ "ip": address }], "ports": port(number) });
    Want::new(kinds::ENDPOINTS, NAMESPACE, name).exactly("subsets", json!([subset]))
}

/// A proxy on each node listens at this address.
pub fn own_endpoints(guest: &Guest, plan: &mut Plan) -> Planned {
    let address = guest.network.advertise_address;
    // The nodes of a cluster that names 443 listen there, although the pods do not.
    let number = guest
        .spec
        .networking
        .api_server
        .port
        .filter(|port| *port == 443)
        .unwrap_or(guest.network.api_port);
    plan.add(
        endpoints("kubernetes", address, number)
            .label("endpointslice.kubernetes.io/skip-mirror", "true"),
    );
    plan.add(
        Want::new(kinds::ENDPOINT_SLICE, NAMESPACE, "kubernetes")
            .label("kubernetes.io/service-name", "kubernetes")
            .holding(json!({ "addressType": if address.is_ipv4() { "IPv4" } else { "IPv6" }, "ports": port(number) }))
            .exactly("endpoints", json!([{ "addresses": [address], "conditions": { "ready": true } }])),
    );
    Ok(())
}

pub fn plan(guest: &Guest, plan: &mut Plan) -> Planned {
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
        let address = service["spec"]["clusterIP"].text().parse();
        plan.add(endpoints(
            name,
            address.map_err(|_| waiting(format!("the address of {id}")))?,
            443,
        ));
        plan.add(Want::new(kinds::SERVICE, NAMESPACE, name).spec(json!({ "ports": port(443) })));
        plan.wants.extend(groups.iter().map(|group| {
            let spec = json!({
                "group": group,
                "version": "v1",
                "groupPriorityMinimum": priority,
                "versionPriority": 15,
                "service": { "namespace": NAMESPACE, "name": name, "port": 443 },
                "caBundle": root,
            });
            Want::global(kinds::API_SERVICE, &format!("v1.{group}")).exactly("spec", spec)
        }));
    }
    Ok(())
}
