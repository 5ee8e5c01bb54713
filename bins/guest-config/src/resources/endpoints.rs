//! Where the Service `default/kubernetes` leads.

use std::net::IpAddr;

use hostplane_api::workers::ClusterSettings;
use hostplane_engine::{Component, ComponentName, Manifest, kinds};
use serde_json::{Value, json};

use super::removal;
use crate::api_addresses::Resolved;
use crate::board::{Concern, Remark};

const NAME: &str = "kubernetes";

/// The Service has one IP family, that of the first service network.
pub fn plan(
    settings: &ClusterSettings,
    resolved: &Resolved,
    is_ipv4: bool,
) -> (Component, Option<Remark>) {
    let host = &settings.api_server.host;
    let family = if is_ipv4 { "IPv4" } else { "IPv6" };
    let of_family: Vec<_> = resolved
        .addresses
        .iter()
        .filter(|address| address.is_ipv4() == is_ipv4)
        .collect();
    let usable: Vec<_> = of_family
        .iter()
        .copied()
        .filter(|address| can_be_endpoint(address))
        .collect();
    let mut component = objects(&usable, settings.api_server.port, family);

    let obstacle = match &resolved.failure {
        _ if settings.api_server_is_routed => {
            format!("the router at {host} needs that name in the TLS handshake, and they send none")
        }
        failure if !usable.is_empty() => {
            let note = |why| format!("cannot resolve {host}, so its last addresses stay: {why}");
            return (
                component,
                failure.as_ref().map(|why| Remark(Concern::Note, note(why))),
            );
        }
        // What an earlier process wrote stays.
        Some(why) => {
            component.wait_for(format!("{host} to resolve: {why}"));
            return (component, None);
        }
        None if of_family.is_empty() => format!("{host} has no {family} address"),
        None => {
            format!("{host} is a loopback, link-local or other address that cannot be an endpoint")
        }
    };
    let message = format!("pods cannot use the Service default/{NAME}: {obstacle}");
    (
        removal(component),
        Some(Remark(Concern::UnusableAddress, message)),
    )
}

fn can_be_endpoint(address: &IpAddr) -> bool {
    let is_link_local = match address {
        IpAddr::V4(address) => address.is_link_local(),
        IpAddr::V6(address) => address.is_unicast_link_local(),
    };
    !(is_link_local || address.is_loopback() || address.is_unspecified() || address.is_multicast())
}

fn objects(addresses: &[&IpAddr], port: u16, family: &str) -> Component {
    let ports = json!([{ "name": "https", "port": port, "protocol": "TCP" }]);
    let each =
        |entry: fn(&IpAddr) -> Value| addresses.iter().copied().map(entry).collect::<Value>();
    let endpoints = json!({
        "metadata": { "labels": { "endpointslice.kubernetes.io/skip-mirror": "true" } },
        "subsets": [{ "addresses": each(|address| json!({ "ip": address })), "ports": ports }],
    });
    let slice = json!({
        "metadata": { "labels": { "kubernetes.io/service-name": NAME } },
        "addressType": family,
        "endpoints": each(|address| json!({ "addresses": [address], "conditions": { "ready": true } })),
        "ports": ports,
    });
    let mut component = Component::new(ComponentName("the Service kubernetes"));
    component.add(Manifest::new(kinds::ENDPOINT_SLICE, NAME, slice));
    component.add(Manifest::new(kinds::ENDPOINTS, NAME, endpoints));
    component
}

#[cfg(test)]
mod tests {
    use hostplane_engine::Object;

    use super::*;

    fn planned(
        addresses: &[&str],
        failure: Option<&str>,
        is_ipv4: bool,
    ) -> (Component, Option<Remark>) {
        let addresses = addresses.iter().map(|text| text.parse().unwrap()).collect();
        plan(
            &ClusterSettings::default(),
            &Resolved {
                addresses,
                failure: failure.map(Into::into),
            },
            is_ipv4,
        )
    }

    #[test]
    fn only_routable_addresses_of_the_services_family_become_endpoints() {
        let answer = ["127.0.0.1", "192.0.2.1", "::1", "2001:db8::1", "fe80::1"];
        for (is_ipv4, family, address) in
            [(true, "IPv4", "192.0.2.1"), (false, "IPv6", "2001:db8::1")]
        {
            let (component, remark) = planned(&answer, None, is_ipv4);
            let Object::Manifest(slice) = &component.objects[0] else {
                panic!()
            };
            assert_eq!((remark, &slice.body["addressType"]), (None, &json!(family)));
            assert_eq!(
                slice.body["endpoints"],
                json!([{ "addresses": [address], "conditions": { "ready": true } }])
            );
        }
        let (_, remark) = planned(&["192.0.2.1"], None, false);
        assert!(remark.unwrap().1.ends_with("has no IPv6 address"));
    }

    #[test]
    fn a_failed_lookup_removes_nothing() {
        let (known, remark) = planned(&["192.0.2.1"], Some("timeout"), true);
        assert_eq!(
            (known.objects.len(), known.blocked, remark.unwrap().0),
            (2, None, Concern::Note)
        );
        let (unknown, _) = planned(&[], Some("timeout"), true);
        assert!(unknown.blocked.is_some() && unknown.unwanted.is_empty());
    }
}
