//! The ways from outside into the control plane's pods.

use hostplane_api::control_plane::Endpoint;
use hostplane_control_plane::annotations::exposure::{GATEWAY_PORT, GatewayRef};
use hostplane_engine::{Component, ComponentName, ObjectId, kinds};
use hostplane_objects::{Route, Service, ServiceType, TlsRoute};

use super::load_balancers::FRONT;
use super::{Observed, api_server, ignition, load_balancers, tunnel};
use crate::Config;
use crate::config::Publishing;
use crate::workload::{Port, service};

pub const NAME: ComponentName = ComponentName("infrastructure");
pub const ROUTE_PORT: u16 = 443;
/// OpenShift's router reads the first, or before 4.18 the second.
pub const ROUTE_SOURCES: [&str; 2] = [
    "haproxy.router.openshift.io/ip_allowlist",
    "haproxy.router.openshift.io/ip_whitelist",
];

/// The listener of a Gateway on which the TLSRoutes are.
#[derive(Clone)]
pub struct Attachment {
    pub listener: String,
    pub port: u16,
    /// What the Gateway's controller has against the Gateway or that listener.
    pub complaints: Vec<String>,
}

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
    pub const ALL: [Self; 3] = [Self::ApiServer, Self::Tunnel, Self::Ignition];

    pub fn published(config: &Config) -> impl Iterator<Item = (Self, &Publishing)> {
        std::iter::once((Self::ApiServer, &config.api_server))
            .chain(config.tunnel.as_ref().map(|way| (Self::Tunnel, way)))
            .chain(config.ignition.as_ref().map(|way| (Self::Ignition, way)))
    }

    /// Its name in `spec.services`.
    pub fn entry(self) -> &'static str {
        match self {
            Self::ApiServer => "APIServer",
            Self::Tunnel => "Konnectivity",
            Self::Ignition => "Ignition",
        }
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

    pub fn tls_route(self) -> ObjectId {
        kinds::TLS_ROUTE.named(self.service().name)
    }

    /// `None` if anybody may connect. Only the ways to the API server can be limited.
    pub(super) fn allowed_sources(self, config: &Config) -> Option<Vec<String>> {
        let sources = &config.network.allowed_sources;
        let leads_to_api_server = match self {
            Self::ApiServer => true,
            Self::Tunnel => config.api_server_proxy().is_some(),
            Self::Ignition => false,
        };
        (leads_to_api_server && !sources.is_empty())
            .then(|| sources.iter().map(ToString::to_string).collect())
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
        Entrance::Tunnel.service(),
        Entrance::Ignition.service(),
        kinds::SERVICE.named(FRONT),
    ];
    let routes = Entrance::ALL.map(|entrance| [entrance.route(), entrance.tls_route()]);
    component.unwanted.extend(routes.concat());
    if observed.load_balancers.are_shared(config) {
        component.add(load_balancers::front(config, &observed.load_balancers));
        for (entrance, _) in Entrance::published(config) {
            component.add(entrance.inner_service());
        }
        return component;
    }
    for (entrance, publishing) in Entrance::published(config) {
        component.add(service(config, observed, entrance, publishing));
    }
    for (entrance, publishing) in config.routed() {
        match config.gateway() {
            Some(gateway) => {
                let hosts = config.route_hosts(entrance, publishing);
                component.add(tls_route(config, observed, gateway, entrance, hosts));
            }
            None => component.add(route(config, entrance, publishing.hostname())),
        }
    }
    // The routes stay as they are, so a mistyped Gateway cuts nobody off.
    if let Some(Err(obstacle)) = &observed.attachment {
        component.blocked = Some(obstacle.clone());
    }
    component
}

fn service(
    config: &Config,
    observed: &Observed,
    entrance: Entrance,
    publishing: &Publishing,
) -> Service {
    let service = entrance.inner_service();
    match publishing {
        Publishing::NodePort { port, .. } => {
            // Otherwise the NetworkPolicy would see a node's address in place of the client's.
            let is_limited = config.has_network_policies
                && entrance == Entrance::ApiServer
                && entrance.allowed_sources(config).is_some();
            service
                .of_type(ServiceType::NodePort)
                .node_port(observed.node_ports.get(&entrance).copied().or(*port))
                .change(|spec| spec.external_traffic_policy = is_limited.then(|| "Local".into()))
        }
        Publishing::LoadBalancer { hostname } => {
            let sources = entrance.allowed_sources(config);
            (observed.load_balancers).publish(config, service, sources, hostname.as_deref())
        }
        Publishing::Route { .. } => service,
    }
}

fn route(config: &Config, entrance: Entrance, hostname: Option<&str>) -> Route {
    Route::new(&entrance.route().name, &entrance.service().name)
        .target_port(entrance.port().name)
        .passthrough()
        .with(hostname, Route::host)
        .with(entrance.allowed_sources(config), |route, sources| {
            route.with(ROUTE_SOURCES, |route, key| {
                route.annotate(key, &sources.join(" "))
            })
        })
        // An agent redials until it has met every server, so it must not stick to one.
        .when(entrance == Entrance::Tunnel, Route::round_robin)
}

fn tls_route(
    config: &Config,
    observed: &Observed,
    gateway: &GatewayRef,
    entrance: Entrance,
    hosts: Vec<&str>,
) -> TlsRoute {
    let found = observed.attachment.iter().flatten().next();
    let listener = found.map(|one| &one.listener).or(gateway.listener.as_ref());
    let port = (config.annotations.exposure.gateway_port).or(found.map(|one| one.port));
    let service = entrance.service().name;
    TlsRoute::new(&entrance.tls_route().name, &service, entrance.port().number)
        .gateway(
            &gateway.namespace,
            &gateway.name,
            listener.map(String::as_str),
        )
        .with(hosts, TlsRoute::host)
        .with(port, |route, port| {
            route.annotate(GATEWAY_PORT, &port.to_string())
        })
}
