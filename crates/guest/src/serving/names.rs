//! Which names a node may have in its certificate. A kubelet writes its Node's addresses itself.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::net::IpAddr;

use hostplane_engine::Live;
use hostplane_engine::object::is_dns_name;
use ipnet::IpNet;

use crate::views::Node;

/// The ends of names under which pods look for Services, the two first namespaces among them.
const SERVICE_DOMAINS: [&str; 5] = [
    "svc",
    "svc.cluster",
    "cluster.local",
    "default",
    "kube-system",
];

/// A host name or address, in one spelling.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Name {
    Host(String),
    Address(IpAddr),
}

impl Name {
    pub fn new(text: &str) -> Self {
        let text = text.trim_end_matches('.');
        match text.parse::<IpAddr>() {
            Ok(address) => Self::Address(address.to_canonical()),
            Err(_) => Self::Host(text.to_ascii_lowercase()),
        }
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Host(host) => write!(f, "{:.255}", host.escape_debug().to_string()),
            Self::Address(address) => address.fmt(f),
        }
    }
}

/// A node's well-formed request for a certificate in its own name.
#[derive(Debug)]
pub struct Request {
    pub node: String,
    pub names: Vec<Name>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Verdict {
    Approve,
    /// A change of the Nodes could make it right.
    Wait(String),
    Deny(String),
}

/// What no node may have, whatever it says of itself.
pub struct Reserved {
    pub api_server: Vec<Name>,
    pub service_networks: Vec<IpNet>,
}

impl Reserved {
    fn objection(&self, name: &Name) -> Option<&'static str> {
        let is_under = |host: &str, domain: &str| {
            host.strip_suffix(domain)
                .is_some_and(|rest| rest.ends_with('.'))
        };
        match name {
            _ if self.api_server.contains(name) => Some("the API server's"),
            Name::Address(address)
                if self
                    .service_networks
                    .iter()
                    .any(|range| range.contains(address)) =>
            {
                Some("in the service network")
            }
            Name::Address(address) if address.is_loopback() || address.is_unspecified() => {
                Some("every host's")
            }
            Name::Host(host) if host == "localhost" => Some("every host's"),
            Name::Host(host) if !is_dns_name(host) => Some("no host name"),
            Name::Host(host)
                if host == "kubernetes"
                    || SERVICE_DOMAINS.iter().any(|end| is_under(host, end)) =>
            {
                Some("the name of a Service")
            }
            _ => None,
        }
    }
}

/// The Nodes, each with its addresses.
pub struct Claims(BTreeMap<String, BTreeSet<Name>>);

impl Claims {
    pub fn of(nodes: &[Live<Node>]) -> Self {
        let addresses = |node: &Node| {
            node.status
                .addresses
                .iter()
                .map(|entry| Name::new(&entry.address))
                .collect()
        };
        Self(
            nodes
                .iter()
                .map(|node| (node.name().to_owned(), addresses(node)))
                .collect(),
        )
    }

    pub fn judge(&self, Request { node, names }: &Request, reserved: &Reserved) -> Verdict {
        let own = self.0.get(node);
        let mut wait = own.is_none().then(|| format!("there is no Node {node}"));
        for name in names {
            if let Some(objection) = reserved.objection(name) {
                return Verdict::Deny(format!("{name} is {objection}"));
            }
            let is_named = |other: &str| matches!(name, Name::Host(host) if host == other);
            let mut others = self.0.iter().filter(|(other, _)| *other != node);
            let rival =
                others.find(|(other, addresses)| addresses.contains(name) || is_named(other));
            let why = match (own.is_some_and(|own| own.contains(name)), rival) {
                (true, None) => continue,
                (false, Some((other, _))) => {
                    return Verdict::Deny(format!("{name} belongs to Node {other}"));
                }
                // The address of a machine that is gone may be in use again before its Node is deleted.
                (true, Some((other, _))) => format!("{name} also belongs to Node {other}"),
                (false, None) => format!("{name} is not an address of Node {node}"),
            };
            wait.get_or_insert(why);
        }
        wait.map_or(Verdict::Approve, Verdict::Wait)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn verdict(service_network: &str, addresses: &[&str]) -> Verdict {
        let names: Vec<_> = addresses.iter().map(|text| Name::new(text)).collect();
        let node = addresses[0].to_owned();
        let claims = Claims([(node.clone(), names.iter().cloned().collect())].into());
        let reserved = Reserved {
            api_server: Vec::new(),
            service_networks: vec![service_network.parse().unwrap()],
        };
        claims.judge(&Request { node, names }, &reserved)
    }

    #[test]
    fn the_addresses_that_a_cloud_gives_a_node_are_approved() {
        let aws = [
            "ip-172-31-0-5.eu-west-1.compute.internal",
            "172.31.0.5",
            "ec2-192-0-2-1.eu-west-1.compute.amazonaws.com",
            "192.0.2.1",
        ];
        for addresses in [
            &aws[..],
            &["i-0a.ec2.internal", "10.0.0.5"],
            &["web-x7", "10.0.0.5", "192.0.2.1"],
        ] {
            assert_eq!(verdict("10.95.0.0/16", addresses), Verdict::Approve);
        }
        assert_eq!(
            verdict("172.31.0.0/16", &aws),
            Verdict::Deny("172.31.0.5 is in the service network".into())
        );
    }
}
