//! The ways from outside into the control plane's pods.

use std::collections::BTreeSet;

use hostplane_api::control_plane::Endpoint;
use hostplane_control_plane::annotations::exposure::GATEWAY_PORT;
use hostplane_engine::{Component, ComponentName, ObjectId, kinds};
use hostplane_objects::{Route, Service, ServiceType, TlsRoute};
use serde::{Deserialize, Serialize};

use super::load_balancers::FRONT;
use super::{Observed, api_server, ignition, load_balancers, tunnel};
use crate::Config;
use crate::config::Publishing;
use crate::ways::{Way, Ways};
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
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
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

    /// That address's host, and any other at which it is served while the cluster moves.
    pub fn hosts(self, component: &mut Component, observed: &Observed) -> Vec<String> {
        let told = self.awaited_by(component, observed).host;
        let others = observed.ways.iter().filter(|ways| !ways.is_settled());
        let others = others.flat_map(|ways| ways.hosts(self).map(String::from));
        Vec::from_iter(BTreeSet::from_iter(others.chain([told])))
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
    let wanted = Way::wanted(config, observed);
    let known = || observed.ways.iter().flat_map(Ways::known);
    let mut ways = Vec::from_iter(known().filter(|way| !way.leads_as(&wanted)));
    let is_new = observed.ways.is_some() && known().count() == ways.len();
    match &observed.attachment {
        Some(Err(_)) if is_new => {}
        // The routes stay as they are, so a Gateway that is gone for a moment cuts nobody off.
        Some(Err(obstacle)) => {
            component.blocked = Some(obstacle.clone());
            ways.insert(0, &wanted);
        }
        _ => ways.insert(0, &wanted),
    }
    let (sharing, ways): (Vec<_>, Vec<_>) =
        ways.into_iter().partition(|way| way.shares_load_balancer);
    if !sharing.is_empty() {
        component.add(load_balancers::front(
            config,
            &sharing,
            &observed.load_balancers,
        ));
    }
    for (entrance, _) in Entrance::published(config) {
        component.add(service(config, observed, entrance, &ways));
    }
    for (entrance, _) in Entrance::published(config) {
        let is_routed =
            |way: &&Way| matches!(way.entrances.get(&entrance), Some(Publishing::Route { .. }));
        let (by_gateway, by_router): (Vec<_>, Vec<_>) = (ways.iter().copied().filter(is_routed))
            .partition(|way| way.exposure.gateway.is_some());
        if let Some(way) = by_router.first() {
            component.add(route(config, entrance, way.entrances[&entrance].hostname()));
        }
        if !by_gateway.is_empty() {
            component.add(tls_route(config, observed, entrance, &by_gateway));
        }
    }
    component
}

/// It serves each of the `ways` that needs no more than a Service.
fn service(config: &Config, observed: &Observed, entrance: Entrance, ways: &[&Way]) -> Service {
    let node_port = ways
        .iter()
        .find_map(|way| match way.entrances.get(&entrance)? {
            Publishing::NodePort { port, .. } => Some(*port),
            _ => None,
        });
    let service = entrance.inner_service().with(node_port, |service, port| {
        // Otherwise the NetworkPolicy would see a node's address in place of the client's.
        let is_limited = config.has_network_policies
            && entrance == Entrance::ApiServer
            && entrance.allowed_sources(config).is_some();
        service
            .of_type(ServiceType::NodePort)
            .node_port(observed.node_ports.get(&entrance).copied().or(port))
            .change(|spec| spec.external_traffic_policy = is_limited.then(|| "Local".into()))
    });
    let is_balanced = |way: &&Way| {
        matches!(
            way.entrances.get(&entrance),
            Some(Publishing::LoadBalancer { .. })
        )
    };
    let balanced = Vec::from_iter(ways.iter().copied().filter(is_balanced));
    (observed.load_balancers).publish(config, &balanced, &[entrance], service)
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

/// Its first name, its first parent and its port are those of the first of the `ways`.
fn tls_route(config: &Config, observed: &Observed, entrance: Entrance, ways: &[&Way]) -> TlsRoute {
    let (mut hosts, mut parents) = (Vec::new(), Vec::new());
    for way in ways {
        let names = config.route_hosts(entrance, &way.entrances[&entrance]);
        hosts.extend(Vec::from_iter(
            names.into_iter().filter(|name| !hosts.contains(name)),
        ));
        let gateway = way.exposure.gateway.as_ref();
        let parent = gateway.map(|one| (&one.namespace, &one.name, way.listener.as_deref()));
        parents.extend(parent.filter(|parent| !parents.contains(parent)));
    }
    let recorded = ways[0]
        .endpoints
        .get(&entrance)
        .map(|endpoint| endpoint.port);
    let found = observed.attachment.iter().flatten().next();
    let port = recorded
        .or(ways[0].exposure.gateway_port)
        .or(found.map(|one| one.port));
    let service = entrance.service().name;
    TlsRoute::new(&entrance.tls_route().name, &service, entrance.port().number)
        .with(parents, |route, (namespace, name, listener)| {
            route.gateway(namespace, name, listener)
        })
        .with(hosts, TlsRoute::host)
        .with(port, |route, port| {
            route.annotate(GATEWAY_PORT, &port.to_string())
        })
}
