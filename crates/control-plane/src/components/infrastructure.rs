//! The ways from outside into the control plane's pods.

use hostplane_api::control_plane::{Endpoint, PlatformKind};
use hostplane_reconcile::{Component, ComponentName, ObjectId, Plain, kinds};
use serde_json::json;

use super::{Observed, api_server, ignition, tunnel};
use crate::Config;
use crate::config::Publishing;
use crate::workload::{Port, service};

pub const NAME: ComponentName = ComponentName("infrastructure");
pub const ROUTE_PORT: u16 = 443;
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
    pub fn published<'a>(config: &'a Config) -> impl Iterator<Item = (Self, &'a Publishing)> {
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
            Self::ApiServer => Port { name: api_server::PORT_NAME, number: 6443 },
            Self::Tunnel => tunnel::AGENT_PORT,
            Self::Ignition => Port { number: 443, ..ignition::PORT },
        }
    }

    /// Its address. Until that is known, the component is held back and the result is never written.
    pub fn awaited_by(self, component: &mut Component, observed: &Observed) -> Endpoint {
        observed.endpoints.get(&self).cloned().unwrap_or_else(|| {
            component.waits_for = Some(format!("the address of {}", self.service()));
            Endpoint::default()
        })
    }
}

/// The API server as pods of the control plane reach it.
pub fn internal_url() -> String {
    format!("https://{}:{}", Entrance::ApiServer.service().name, Entrance::ApiServer.port().number)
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
    ];
    for (entrance, publishing) in Entrance::published(config) {
        component.add(service(config, entrance, publishing, observed.node_ports.get(&entrance).copied()));
        if let Publishing::Route { hostname } = publishing {
            component.add(route(entrance, hostname.as_deref()));
        }
    }
    component
}

fn service(config: &Config, entrance: Entrance, publishing: &Publishing, known_port: Option<u16>) -> Plain {
    let workload = if entrance == Entrance::Ignition { ignition::NAME } else { api_server::NAME };
    let mut spec = service::spec(workload, &[entrance.port()]);
    let mut annotations = Vec::new();
    match publishing {
        Publishing::NodePort { port, .. } => {
            spec.type_ = Some("NodePort".into());
            for service_port in spec.ports.iter_mut().flatten() {
                service_port.node_port = known_port.or(*port).map(Into::into);
            }
        }
        Publishing::LoadBalancer { hostname } => {
            spec.type_ = Some("LoadBalancer".into());
            let sources = &config.network.allowed_sources;
            spec.load_balancer_source_ranges = (entrance == Entrance::ApiServer && !sources.is_empty())
                .then(|| sources.iter().map(ToString::to_string).collect());
            annotations.extend(hostname.as_deref().map(|hostname| (EXTERNAL_DNS, hostname)));
            if config.spec.platform.kind == PlatformKind::Aws {
                annotations.push(("service.beta.kubernetes.io/aws-load-balancer-type", "nlb"));
            }
        }
        Publishing::Route { .. } => {}
    }
    let mut service = service::object(&entrance.service().name, &spec);
    for (key, value) in annotations {
        service.body["metadata"]["annotations"][key] = value.into();
    }
    service
}

fn route(entrance: Entrance, hostname: Option<&str>) -> Plain {
    let mut route = json!({ "spec": {
        "to": { "kind": kinds::SERVICE.name, "name": entrance.service().name },
        "port": { "targetPort": entrance.port().name },
        "tls": { "termination": "passthrough", "insecureEdgeTerminationPolicy": "None" },
    }});
    if let Some(hostname) = hostname {
        route["spec"]["host"] = hostname.into();
    }
    if entrance == Entrance::Tunnel {
        // An agent redials until it has met every server, so it must not stick to one.
        route["metadata"]["annotations"]["haproxy.router.openshift.io/balance"] = "roundrobin".into();
    }
    Plain::new(kinds::ROUTE, &entrance.route().name, route)
}
