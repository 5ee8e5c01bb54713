use std::net::IpAddr;

use hostplane_api::FieldError;
use hostplane_api::control_plane::{
    ApiServerNetworking, DEFAULT_CLUSTER_NETWORK, DEFAULT_SERVICE_NETWORK, Networking, Range,
};
use ipnet::IpNet;

use super::require;

/// Beyond these, kube-apiserver or the controller manager refuses to start.
const SERVICE_HOST_BITS: std::ops::RangeInclusive<u8> = 3..=20;
const MAX_NODE_BITS: u8 = 16;

pub struct Network {
    /// Each with the prefix length of one node's share.
    pub pods: Vec<(IpNet, u8)>,
    pub services: Vec<IpNet>,
    pub advertise_address: IpAddr,
    /// The port of the API server's pods.
    pub port: u16,
    pub allowed_sources: Vec<IpNet>,
}

/// A range, and the field that it came from.
type Named = (String, IpNet);

impl Network {
    pub fn new(spec: &Networking) -> Result<Self, FieldError> {
        let texts = |ranges: &[Range]| ranges.iter().map(|range| range.cidr.clone()).collect();
        let pod_texts = spec
            .cluster_network
            .iter()
            .map(|range| range.cidr.clone())
            .collect();
        let pods = ranges("clusterNetwork", pod_texts, Some(DEFAULT_CLUSTER_NETWORK))?;
        let services = ranges(
            "serviceNetwork",
            texts(&spec.service_network),
            Some(DEFAULT_SERVICE_NETWORK),
        )?;
        let machines = ranges("machineNetwork", texts(&spec.machine_network), None)?;
        check_families(&pods, &services)?;
        check_no_overlap(&pods.iter().chain(&services).collect::<Vec<_>>(), &machines)?;
        for (field, range) in &services {
            let is_usable =
                SERVICE_HOST_BITS.contains(&(range.max_prefix_len() - range.prefix_len()));
            require(
                is_usable,
                field,
                format!("{range} must hold between 2^3 and 2^20 addresses"),
            )?;
        }

        let api_server = &spec.api_server;
        let allowed = api_server.allowed_cidr_blocks.iter().enumerate();
        let allowed = allowed.map(|(i, text)| {
            parse(
                &format!("spec.networking.apiServer.allowedCIDRBlocks[{i}]"),
                text,
            )
        });
        let host_prefix = |i: usize| {
            spec.cluster_network
                .get(i)
                .and_then(|range| range.host_prefix)
        };
        Ok(Self {
            advertise_address: advertise_address(api_server, &pods, &services)?,
            pods: pods
                .iter()
                .enumerate()
                .map(|(i, range)| node_share(i, range.1, host_prefix(i)))
                .collect::<Result<_, _>>()?,
            services: services.into_iter().map(|(_, range)| range).collect(),
            port: api_server.pod_port(),
            allowed_sources: allowed.collect::<Result<_, _>>()?,
        })
    }

    /// The tenth of each range, as is the custom; in a smaller range, the last but one.
    pub fn dns_addresses(&self) -> impl Iterator<Item = IpAddr> {
        let usable = |range: &IpNet| {
            range
                .hosts()
                .filter(|address| ![range.network(), range.broadcast()].contains(address))
                .take(10)
                .last()
        };
        self.services.iter().filter_map(usable)
    }

    /// The addresses of the Service `kubernetes`.
    pub fn first_service_addresses(&self) -> impl Iterator<Item = IpAddr> {
        self.services
            .iter()
            .filter_map(|range| range.hosts().find(|address| *address != range.network()))
    }
}

fn ranges(
    name: &str,
    mut texts: Vec<String>,
    default: Option<&str>,
) -> Result<Vec<Named>, FieldError> {
    if texts.is_empty() {
        texts.extend(default.map(Into::into));
    }
    let named = |(i, text): (usize, &String)| {
        let field = format!("spec.networking.{name}[{i}].cidr");
        let range = parse(&field, text)?;
        require(
            range == range.trunc(),
            &field,
            format!("{range} has host bits set; write {}", range.trunc()),
        )?;
        Ok((field, range))
    };
    texts.iter().enumerate().map(named).collect()
}

fn parse(field: &str, text: &str) -> Result<IpNet, FieldError> {
    text.parse()
        .map_err(|_| FieldError::new(field, format!("{text:?} is not a CIDR such as 10.0.0.0/16")))
}

fn check_families(pods: &[Named], services: &[Named]) -> Result<(), FieldError> {
    let families = |ranges: &[Named]| {
        ranges
            .iter()
            .map(|(_, range)| range.addr().is_ipv4())
            .collect::<Vec<_>>()
    };
    let is_one_of_each = matches!(families(pods)[..], [_] | [true, false] | [false, true]);
    require(
        is_one_of_each,
        "spec.networking.clusterNetwork",
        "expected one range, or one of each IP family",
    )?;
    let problem = "expected the IP families of clusterNetwork, in the same order";
    require(
        families(pods) == families(services),
        "spec.networking.serviceNetwork",
        problem,
    )
}

fn check_no_overlap(inner: &[&Named], machines: &[Named]) -> Result<(), FieldError> {
    for (i, (field, range)) in inner.iter().enumerate() {
        for (other_field, other) in inner[..i].iter().copied().chain(machines) {
            let apart = !range.contains(other) && !other.contains(range);
            require(
                apart,
                field,
                format!("{range} overlaps {other} of {other_field}"),
            )?;
        }
    }
    Ok(())
}

fn node_share(index: usize, range: IpNet, wanted: Option<u8>) -> Result<(IpNet, u8), FieldError> {
    let usual = if range.addr().is_ipv4() { 24 } else { 64 };
    let prefix = wanted.filter(|prefix| *prefix != 0).unwrap_or(usual);
    let (shortest, longest) = (
        range.prefix_len(),
        range
            .max_prefix_len()
            .min(range.prefix_len() + MAX_NODE_BITS),
    );
    let problem =
        format!("nodes cannot get a /{prefix} of {range}; expected {shortest} to {longest}");
    let field = format!("spec.networking.clusterNetwork[{index}].hostPrefix");
    require((shortest..=longest).contains(&prefix), &field, problem).map(|()| (range, prefix))
}

fn advertise_address(
    spec: &ApiServerNetworking,
    pods: &[Named],
    services: &[Named],
) -> Result<IpAddr, FieldError> {
    const FIELD: &str = ApiServerNetworking::ADDRESS_FIELD;
    let is_ipv4 = services
        .first()
        .is_some_and(|(_, range)| range.addr().is_ipv4());
    let address = spec.address(is_ipv4)?;
    require(
        address.is_ipv4() == is_ipv4,
        FIELD,
        "expected the IP family of the first serviceNetwork",
    )?;
    for (field, range) in pods.iter().chain(services) {
        require(
            !range.contains(&address),
            FIELD,
            format!("{address} lies in {range} of {field}"),
        )?;
    }
    Ok(address)
}
