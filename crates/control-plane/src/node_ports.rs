//! The record of a control plane's node ports. Kubeconfigs and workers hold them, so they must outlast their Services.

use std::collections::BTreeMap;

use anyhow::Context;
use hostplane_api::upkeep::NODE_PORTS;
use hostplane_api::views::{Service, ServiceType};
use hostplane_engine::Live;

/// By the names of their Services.
pub type NodePorts = BTreeMap<String, u16>;

pub fn parse(text: &str) -> anyhow::Result<NodePorts> {
    let entry = |item: &str| {
        let (service, port) = item.split_once('=')?;
        Some((service.into(), port.parse().ok().filter(|port| *port > 0)?))
    };
    let items = text
        .split(',')
        .map(str::trim)
        .filter(|item| !item.is_empty());
    items
        .map(entry)
        .collect::<Option<_>>()
        .context("expected SERVICE=PORT,...")
}

pub fn to_text(ports: &NodePorts) -> String {
    ports
        .iter()
        .map(|(service, port)| format!("{service}={port}"))
        .collect::<Vec<_>>()
        .join(",")
}

/// On a HostedCluster or a HostedControlPlane.
pub fn recorded<V>(object: &Live<V>) -> NodePorts {
    object
        .annotation(NODE_PORTS)
        .and_then(|text| parse(text).ok())
        .unwrap_or_default()
}

/// Each published Service has one port.
pub fn of_service(service: &Live<Service>) -> Option<(String, u16)> {
    let port = service.spec.ports.first()?.node_port?;
    (service.spec.exposure == ServiceType::NodePort).then(|| (service.name().into(), port))
}
