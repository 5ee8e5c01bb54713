//! The control plane's own router: HAProxy, which tells TLS connections apart by their server name.

mod haproxy_config;
#[cfg(test)]
mod tests;

use std::net::SocketAddr;

use anyhow::ensure;
use hostplane_api::control_plane::KeyVaultAccess;
use hostplane_api::{hypershift, views};
use hostplane_control_plane::placement::CONTROL_PLANE_LABEL;
use hostplane_engine::kinds;
use hostplane_engine::object::is_dns_name;
use hostplane_objects::{Container, Probe, Volume};
use serde::Deserialize;

use self::haproxy_config::{Backend, HEALTH_PATH, HEALTH_PORT, PORT, Table};
use super::ignition;
use crate::component::{Declaration, Parts, Planned, waiting};
use crate::config::Config;
use crate::context::Context;
use crate::objects::config_map;
use crate::publishing::routes::{self, Reach};
use crate::publishing::services::{API_SERVER, PRIVATE_ROUTER};
use crate::workload::{Priority, Workload};
use crate::{azure, pki};

const NAME: &str = "router";
const FILE: &str = "haproxy.cfg";
const FOLDER: &str = "/usr/local/etc/haproxy";

/// It comes after the ignition server, or it would restart as soon as that had its Route.
pub const COMPONENT: Declaration = Declaration::new(NAME, plan)
    .after(&[pki::NAME, ignition::NAME])
    .only_if(|config| config.has_router());

fn plan(cx: &Context, parts: &mut Parts) -> Planned {
    parts.add(config_map(NAME, &[(FILE, &table(cx)?.render())]));
    let router = haproxy(cx, NAME)
        .command("haproxy")
        .args("-f")
        .arg(FOLDER)
        .requests("50m", "40Mi")
        .liveness(Probe::http(HEALTH_PORT, HEALTH_PATH).after(50))
        .mount_part(
            Volume::config_map(NAME).named("config"),
            FILE,
            &format!("{FOLDER}/{FILE}"),
        );
    let swift = cx
        .annotation(hypershift!("swift-pod-network-instance"))
        .filter(|network| !network.is_empty());
    parts.workload(
        Workload::deployment(cx, router)
            .select_by("app", PRIVATE_ROUTER)
            .with(swift, |pod, network| {
                pod.label("kubernetes.azure.com/pod-network-instance", network)
            })
            .priority(Priority::ApiCritical)
            .spread()
            .serves_requests(),
    );
    parts.disruption_budget_of(cx, PRIVATE_ROUTER);
    Ok(())
}

/// The image's program carries this capability, and cannot be started without it.
pub fn haproxy(cx: &Context, name: &str) -> Container {
    Container::new(name, cx.image("haproxy-router"))
        .port("https", PORT)
        .add_capability("NET_BIND_SERVICE")
}

fn table(config: &Config) -> anyhow::Result<Table> {
    let mut table = Table::default();
    for route in routes::all(config)
        .into_iter()
        .filter(|route| route.reach != Reach::Shared)
    {
        let service = kinds::SERVICE.named(route.service);
        let address = cluster_address(
            &config
                .live
                .get::<views::Service>(&service)
                .unwrap_or_default(),
            route.port,
        );
        let address = address.ok_or_else(|| waiting(format_args!("the address of {service}")))?;
        if route.service == API_SERVER {
            table.api_server = Some(address);
            continue;
        }
        let id = kinds::ROUTE.named(route.name);
        let host = route
            .host
            .ok_or_else(|| waiting(format_args!("the host of {id}")))?;
        ensure!(is_dns_name(&host), "{id}: {host:?} is not a host name");
        table.named.push(Backend {
            name: route.name,
            host,
            address,
        });
    }
    table.named.extend(metrics_forwarder(config));
    if let Some(kms) = config.key_service().and_then(|kms| kms.azure.as_ref())
        && config.is_managed_azure()
        && kms.key_vault_access == KeyVaultAccess::Private
    {
        let vault = kms
            .active_key
            .as_ref()
            .map_or("", |key| &key.key_vault_name);
        let host = azure::vault_host(config, vault)?.to_ascii_lowercase();
        ensure!(
            is_dns_name(&host),
            "spec.secretEncryption.kms.azure.activeKey.keyVaultName: {host:?} is not a host name"
        );
        table.key_vault = Some(host);
    }
    Ok(table)
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct RoutedPort {
    spec: PortSpec,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PortSpec {
    port: Port,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Port {
    target_port: Option<TargetPort>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum TargetPort {
    Number(i64),
    Name(String),
}

/// A managed service adds this Route. While it is of no use, the router goes on without it.
fn metrics_forwarder(config: &Config) -> Option<Backend> {
    let name = "metrics-forwarder";
    let route = config.live.get::<views::Route>(&kinds::ROUTE.named(name))?;
    route.label(CONTROL_PLANE_LABEL)?;
    let service = config
        .live
        .get::<views::Service>(&kinds::SERVICE.named(&route.spec.to.name))?;
    let ports = &service.spec.ports;
    let port = match route.view::<RoutedPort>().spec.port.target_port {
        Some(TargetPort::Number(number)) => number.try_into().ok()?,
        Some(TargetPort::Name(target)) => ports.iter().find(|port| port.name == target)?.port,
        None => ports.first()?.port,
    };
    let host = route.spec.host.clone().filter(|host| is_dns_name(host))?;
    Some(Backend {
        name,
        host,
        address: cluster_address(&service, port)?,
    })
}

fn cluster_address(service: &views::Service, port: u16) -> Option<SocketAddr> {
    Some(SocketAddr::new(service.spec.cluster_ip.parse().ok()?, port))
}
