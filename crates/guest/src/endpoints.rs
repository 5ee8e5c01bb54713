//! The top-level fields of Endpoints and EndpointSlices.

use std::net::IpAddr;

use serde::Serialize;

/// On an EndpointSlice: its Service.
pub const SERVICE_NAME: &str = "kubernetes.io/service-name";
/// On Endpoints whose slice we write ourselves.
pub const SKIP_MIRROR: &str = "endpointslice.kubernetes.io/skip-mirror";

#[derive(Clone, Copy, Serialize)]
pub struct Port<'a> {
    pub name: &'a str,
    pub port: u16,
    pub protocol: &'a str,
}

impl Port<'_> {
    pub fn https(port: u16) -> Self {
        Self {
            name: "https",
            port,
            protocol: "TCP",
        }
    }
}

#[derive(Serialize)]
pub struct Endpoints {
    pub subsets: [Subset; 1],
}

#[derive(Serialize)]
pub struct Subset {
    addresses: Vec<SubsetAddress>,
    ports: [Port<'static>; 1],
}

#[derive(Serialize)]
struct SubsetAddress {
    ip: IpAddr,
}

impl Endpoints {
    pub fn https(addresses: &[IpAddr], port: u16) -> Self {
        let addresses = addresses.iter().map(|&ip| SubsetAddress { ip }).collect();
        Self {
            subsets: [Subset {
                addresses,
                ports: [Port::https(port)],
            }],
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Slice<'a> {
    pub address_type: &'a str,
    pub endpoints: Vec<SliceEndpoint>,
    pub ports: Vec<Port<'a>>,
}

#[derive(Serialize)]
pub struct SliceEndpoint {
    pub addresses: Vec<String>,
    pub conditions: Readiness,
}

#[derive(Default, Serialize)]
pub struct Readiness {
    pub ready: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub serving: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub terminating: Option<bool>,
}

impl Slice<'_> {
    /// With a ready endpoint for each address.
    pub fn https(addresses: &[IpAddr], port: u16, is_ipv4: bool) -> Self {
        let endpoint = |address: &IpAddr| SliceEndpoint {
            addresses: vec![address.to_string()],
            conditions: Readiness {
                ready: true,
                ..Readiness::default()
            },
        };
        Self {
            address_type: family(is_ipv4),
            endpoints: addresses.iter().map(endpoint).collect(),
            ports: vec![Port::https(port)],
        }
    }
}

pub fn family(is_ipv4: bool) -> &'static str {
    if is_ipv4 { "IPv4" } else { "IPv6" }
}

pub fn is_link_local(address: &IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => address.is_link_local(),
        IpAddr::V6(address) => address.is_unicast_link_local(),
    }
}
