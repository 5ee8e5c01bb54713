//! The cluster's address ranges, and its proxy.

use hostplane_api::control_plane::{Empty, PodRange, Range};
use hostplane_engine::patch::without_empty_fields;
use hostplane_engine::to_json;
use hostplane_ignition::Proxy;
use ipnet::IpNet;
use serde::Serialize;
use serde_json::Value;

use super::object;
use crate::config::{Config, written};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct NetworkSpec<'a> {
    #[serde(flatten)]
    ranges: &'a Ranges,
    network_type: Option<&'a str>,
    network_diagnostics: Diagnostics,
    #[serde(flatten)]
    users: written::Network,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Ranges {
    cluster_network: Vec<PodRange>,
    service_network: Vec<String>,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Diagnostics {
    source_placement: Empty,
    target_placement: Empty,
}

pub fn network(config: &Config) -> Value {
    let (networking, users) = (&config.spec.networking, config.written().configuration);
    let pods = |(range, entry): (&IpNet, &PodRange)| {
        let usual = if range.addr().is_ipv4() { 23 } else { 64 };
        PodRange {
            cidr: cidr(range),
            host_prefix: entry.host_prefix.filter(|bits| *bits > 0).or(Some(usual)),
        }
    };
    let ranges = Ranges {
        cluster_network: config
            .network
            .pods
            .iter()
            .zip(&networking.cluster_network)
            .map(pods)
            .collect(),
        service_network: config.network.services.iter().map(cidr).collect(),
    };
    let spec = NetworkSpec {
        ranges: &ranges,
        network_type: networking.network_type.as_deref(),
        network_diagnostics: Diagnostics::default(),
        users: users.network,
    };
    // The network operator works the proxy's exemptions out from the status, which it cannot fill
    // until its probe has got through that proxy.
    let status = (!users.proxy.is_null()).then_some(&ranges);
    object("Network", &spec, &status)
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ProxyStatus<'a> {
    http_proxy: &'a str,
    https_proxy: &'a str,
    no_proxy: String,
}

/// With the status that the network operator will give it, since the first machines boot before that runs.
pub fn proxy(config: &Config) -> Value {
    let proxy = Proxy::of(config.object.json());
    let status = ProxyStatus {
        http_proxy: proxy.http,
        https_proxy: proxy.https,
        no_proxy: Vec::from_iter(proxy.exempt).join(","),
    };
    let status = without_empty_fields(&to_json(&status));
    object("Proxy", &config.written().configuration.proxy, &status)
}

/// `networking` in the installer's file.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Machines {
    machine_network: Vec<Range>,
}

impl Machines {
    pub(super) fn new(config: &Config) -> Self {
        let ranges = config
            .network
            .machines
            .iter()
            .map(|range| Range { cidr: cidr(range) });
        Self {
            machine_network: ranges.collect(),
        }
    }
}

fn cidr(range: &IpNet) -> String {
    range.trunc().to_string()
}
