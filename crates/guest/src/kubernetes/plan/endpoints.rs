//! Where the Service `default/kubernetes` leads.

use std::net::IpAddr;

use hostplane_api::workers::ClusterSettings;
use hostplane_engine::conditions::Finding;
use hostplane_engine::{Component, ComponentName, Manifest, kinds};

use super::add_on::removal;
use super::api_server_proxy;
use crate::api_addresses::Resolved;
use crate::configured;
use crate::endpoints::{Endpoints, SERVICE_NAME, SKIP_MIRROR, Slice, family, is_link_local};

const NAME: &str = "kubernetes";

/// The Service has one IP family, that of the first service network. The finding is a part of `GuestConfigured`.
pub fn plan(
    settings: &ClusterSettings,
    resolved: &Resolved,
    is_ipv4: bool,
) -> (Component, Option<Finding>) {
    // The proxy also runs just before a cluster moves behind a router, and for a while after it has left.
    if let Some(proxy) = settings
        .api_server_proxy
        .as_ref()
        .filter(|_| settings.api_server_is_routed)
    {
        return (
            objects(&[proxy.address], api_server_proxy::PORT, is_ipv4),
            None,
        );
    }
    let host = &settings.api_server.host;
    let family = family(is_ipv4);
    let of_family: Vec<_> = resolved
        .addresses
        .iter()
        .copied()
        .filter(|address| address.is_ipv4() == is_ipv4)
        .collect();
    let usable: Vec<_> = of_family.iter().copied().filter(can_be_endpoint).collect();
    let mut component = objects(&usable, settings.api_server.port, is_ipv4);

    let obstacle = match &resolved.failure {
        _ if settings.api_server_is_routed => {
            format!(
                "the router at {host} needs that name in the TLS handshake, they send none, \
                 and the cluster lacks the add-on apiserver-proxy"
            )
        }
        failure if !usable.is_empty() => {
            let note = |why| format!("cannot resolve {host}, so its last addresses stay: {why}");
            return (
                component,
                failure.as_ref().map(|why| configured::note(note(why))),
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
        Some(configured::unusable_address(message)),
    )
}

fn can_be_endpoint(address: &IpAddr) -> bool {
    !(is_link_local(address)
        || address.is_loopback()
        || address.is_unspecified()
        || address.is_multicast())
}

fn objects(addresses: &[IpAddr], port: u16, is_ipv4: bool) -> Component {
    let (slice, endpoints) = (
        Slice::https(addresses, port, is_ipv4),
        Endpoints::https(addresses, port),
    );
    let mut component = Component::new(ComponentName("the Service kubernetes"));
    component.add(Manifest::of(kinds::ENDPOINT_SLICE, NAME, &slice).label(SERVICE_NAME, NAME));
    component.add(Manifest::of(kinds::ENDPOINTS, NAME, &endpoints).label(SKIP_MIRROR, "true"));
    component
}

#[cfg(test)]
mod tests {
    use hostplane_engine::Object;
    use serde_json::json;

    use super::*;

    fn planned(
        addresses: &[&str],
        failure: Option<&str>,
        is_ipv4: bool,
    ) -> (Component, Option<Finding>) {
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
            let (component, obstacle) = planned(&answer, None, is_ipv4);
            let Object::Manifest(slice) = &component.objects[0] else {
                panic!()
            };
            assert_eq!(
                (obstacle, &slice.body["addressType"]),
                (None, &json!(family))
            );
            assert_eq!(
                slice.body["endpoints"],
                json!([{ "addresses": [address], "conditions": { "ready": true } }])
            );
        }
        let (_, obstacle) = planned(&["192.0.2.1"], None, false);
        assert!(obstacle.unwrap().message.ends_with("has no IPv6 address"));
    }

    #[test]
    fn a_failed_lookup_removes_nothing() {
        let (known, obstacle) = planned(&["192.0.2.1"], Some("timeout"), true);
        assert_eq!(
            (
                known.objects.len(),
                known.blocked,
                obstacle.unwrap().holds()
            ),
            (2, None, true)
        );
        let (unknown, _) = planned(&[], Some("timeout"), true);
        assert!(unknown.blocked.is_some() && unknown.unwanted.is_empty());
    }
}
