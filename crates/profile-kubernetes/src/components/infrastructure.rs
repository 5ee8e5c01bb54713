//! The ways from outside into the control plane's pods.

use std::collections::BTreeSet;

use hostplane_api::control_plane::{Endpoint, PlatformKind};
use hostplane_control_plane::placement::REQUEST_SERVING_LABEL;
use hostplane_engine::{Component, ComponentName, ObjectId, kinds};
use hostplane_objects::{Route, Service, ServiceType};

use super::{Observed, api_server, ignition, joined, tunnel};
use crate::Config;
use crate::config::Publishing;
use crate::workload::{Port, service};

pub const NAME: ComponentName = ComponentName("infrastructure");
pub const ROUTE_PORT: u16 = 443;
/// The Service of the one load balancer for all entrances.
pub const FRONT: &str = "front-loadbalancer";
/// OpenShift's router reads the first, or before 4.18 the second.
pub const ROUTE_SOURCES: [&str; 2] = [
    "haproxy.router.openshift.io/ip_allowlist",
    "haproxy.router.openshift.io/ip_whitelist",
];
const EXTERNAL_DNS: &str = "external-dns.alpha.kubernetes.io/hostname";

/// A port that is published outside the management cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Entrance {
    ApiServer,
    /// For the workers' konnectivity agents.
    Tunnel,
    /// For machines that boot.
    Ignition,
}

impl Entrance {
    pub fn published(config: &Config) -> impl Iterator<Item = (Self, &Publishing)> {
        std::iter::once((Self::ApiServer, &config.api_server))
            .chain(config.tunnel.as_ref().map(|way| (Self::Tunnel, way)))
            .chain(config.ignition.as_ref().map(|way| (Self::Ignition, way)))
    }

    pub fn service(self) -> ObjectId {
        kinds::SERVICE.named(match self {
            Self::ApiServer => api_server::NAME.0,
            Self::Tunnel => tunnel::SERVER.0,
            Self::Ignition => ignition::NAME.0,
        })
    }

    pub fn route(self) -> ObjectId {
        kinds::ROUTE.named(self.service().name)
    }

    /// The Service's.
    pub fn port(self) -> Port {
        match self {
            Self::ApiServer => Port {
                name: api_server::PORT_NAME,
                number: 6443,
            },
            Self::Tunnel => tunnel::AGENT_PORT,
            Self::Ignition => Port {
                number: 443,
                ..ignition::PORT
            },
        }
    }

    /// Its Service, before that is published.
    fn inner_service(self) -> Service {
        let workload = match self {
            Self::Ignition => ignition::NAME,
            Self::ApiServer | Self::Tunnel => api_server::NAME,
        };
        service::of(&self.service().name, workload, &[self.port()])
    }

    /// Its address. Until that is known, the component is held back and the result is never written.
    pub fn awaited_by(self, component: &mut Component, observed: &Observed) -> Endpoint {
        observed.endpoints.get(&self).cloned().unwrap_or_else(|| {
            component.wait_for(format!("the address of {}", self.service()));
            Endpoint::default()
        })
    }
}

/// The API server as pods of the control plane reach it.
pub fn internal_url() -> String {
    format!(
        "https://{}:{}",
        Entrance::ApiServer.service().name,
        Entrance::ApiServer.port().number
    )
}

pub fn plan(config: &Config, observed: &Observed) -> Component {
    let mut component = Component::new(NAME);
    // `plan` strikes out whatever is in use.
    component.unwanted = vec![
        Entrance::ApiServer.route(),
        Entrance::Tunnel.route(),
        Entrance::Tunnel.service(),
        Entrance::Ignition.route(),
        Entrance::Ignition.service(),
        kinds::SERVICE.named(FRONT),
    ];
    if config.annotations.upkeep.has_single_load_balancer {
        component.add(front(config));
        for (entrance, _) in Entrance::published(config) {
            component.add(entrance.inner_service());
        }
        return component;
    }
    for (entrance, publishing) in Entrance::published(config) {
        component.add(service(
            config,
            entrance,
            publishing,
            observed.node_ports.get(&entrance).copied(),
        ));
        if let Publishing::Route { hostname } = publishing {
            component.add(route(config, entrance, hostname.as_deref()));
        }
    }
    component
}

fn service(
    config: &Config,
    entrance: Entrance,
    publishing: &Publishing,
    known_port: Option<u16>,
) -> Service {
    let (service, has_api_server) = (entrance.inner_service(), entrance == Entrance::ApiServer);
    match publishing {
        Publishing::NodePort { port, .. } => {
            // Otherwise the NetworkPolicy would see a node's address in place of the client's.
            let is_limited =
                config.has_network_policies && allowed_sources(config, has_api_server).is_some();
            service
                .of_type(ServiceType::NodePort)
                .node_port(known_port.or(*port))
                .change(|spec| spec.external_traffic_policy = is_limited.then(|| "Local".into()))
        }
        Publishing::LoadBalancer { hostname } => {
            load_balancer(config, service, has_api_server, hostname.as_deref())
        }
        Publishing::Route { .. } => service,
    }
}

/// It needs no proxy. Each port names its target, and so leads only to the pods that have a port of that name.
fn front(config: &Config) -> Service {
    let ports: Vec<_> = Entrance::published(config)
        .map(|(entrance, _)| entrance.port())
        .collect();
    let hostnames: BTreeSet<_> = Entrance::published(config)
        .filter_map(|(_, way)| way.hostname())
        .collect();
    let hostnames = Some(joined(hostnames)).filter(|names| !names.is_empty());
    let service = service::of_label(FRONT, (REQUEST_SERVING_LABEL, "true"), &ports);
    load_balancer(config, service, true, hostnames.as_deref())
}

fn load_balancer(
    config: &Config,
    service: Service,
    has_api_server: bool,
    hostnames: Option<&str>,
) -> Service {
    service
        .of_type(ServiceType::LoadBalancer)
        .change(|spec| spec.load_balancer_source_ranges = allowed_sources(config, has_api_server))
        .with(hostnames, |service, names| {
            service.annotate(EXTERNAL_DNS, names)
        })
        .when(config.spec.platform.kind == PlatformKind::Aws, |service| {
            service.annotate("service.beta.kubernetes.io/aws-load-balancer-type", "nlb")
        })
}

fn route(config: &Config, entrance: Entrance, hostname: Option<&str>) -> Route {
    let sources = allowed_sources(config, entrance == Entrance::ApiServer);
    Route::new(&entrance.route().name, &entrance.service().name)
        .target_port(entrance.port().name)
        .passthrough()
        .with(hostname, Route::host)
        .with(sources, |route, sources| {
            route.with(ROUTE_SOURCES, |route, key| {
                route.annotate(key, &sources.join(" "))
            })
        })
        // An agent redials until it has met every server, so it must not stick to one.
        .when(entrance == Entrance::Tunnel, Route::round_robin)
}

/// `None` if anybody may connect. Only the way to the API server can be limited.
fn allowed_sources(config: &Config, has_api_server: bool) -> Option<Vec<String>> {
    let sources = &config.network.allowed_sources;
    (has_api_server && !sources.is_empty())
        .then(|| sources.iter().map(ToString::to_string).collect())
}
