//! The ways from outside into the control plane's pods.

use std::collections::BTreeSet;

use hostplane_api::control_plane::{Endpoint, PlatformKind};
use hostplane_engine::{Component, ComponentName, Manifest, ObjectId, kinds};
use k8s_openapi::api::core::v1::ServiceSpec;
use serde_json::json;

use super::{Observed, api_server, ignition, joined, tunnel};
use crate::Config;
use crate::config::Publishing;
use crate::workload::{Port, service};
use hostplane_control_plane::placement::REQUEST_SERVING_LABEL;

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

    fn spec(self) -> ServiceSpec {
        service::spec(
            if self == Self::Ignition {
                ignition::NAME
            } else {
                api_server::NAME
            },
            &[self.port()],
        )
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
            component.add(service::object(&entrance.service().name, &entrance.spec()));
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
) -> Manifest {
    let (name, mut spec) = (entrance.service().name, entrance.spec());
    match publishing {
        Publishing::NodePort { port, .. } => {
            spec.type_ = Some("NodePort".into());
            // Otherwise the NetworkPolicy would see a node's address in place of the client's.
            let is_limited = entrance == Entrance::ApiServer
                && config.has_network_policies
                && !config.network.allowed_sources.is_empty();
            spec.external_traffic_policy = is_limited.then(|| "Local".into());
            for service_port in spec.ports.iter_mut().flatten() {
                service_port.node_port = known_port.or(*port).map(Into::into);
            }
        }
        Publishing::LoadBalancer { hostname } => {
            return load_balancer(
                config,
                &name,
                spec,
                entrance == Entrance::ApiServer,
                hostname.as_deref(),
            );
        }
        Publishing::Route { .. } => {}
    }
    service::object(&name, &spec)
}

/// It needs no proxy. Each port names its target, and so leads only to the pods that have a port of that name.
fn front(config: &Config) -> Manifest {
    let ports: Vec<_> = Entrance::published(config)
        .map(|(entrance, _)| entrance.port())
        .collect();
    let selector = Some([(REQUEST_SERVING_LABEL.into(), "true".into())].into());
    let hostnames: BTreeSet<_> = Entrance::published(config)
        .filter_map(|(_, way)| way.hostname())
        .collect();
    let hostnames = Some(joined(hostnames)).filter(|names| !names.is_empty());
    load_balancer(
        config,
        FRONT,
        ServiceSpec {
            selector,
            ..service::spec(api_server::NAME, &ports)
        },
        true,
        hostnames.as_deref(),
    )
}

fn load_balancer(
    config: &Config,
    name: &str,
    mut spec: ServiceSpec,
    has_api_server: bool,
    hostnames: Option<&str>,
) -> Manifest {
    let sources = &config.network.allowed_sources;
    spec.type_ = Some("LoadBalancer".into());
    spec.load_balancer_source_ranges = (has_api_server && !sources.is_empty())
        .then(|| sources.iter().map(ToString::to_string).collect());
    let on_aws = (config.spec.platform.kind == PlatformKind::Aws).then_some("nlb");
    let mut service = service::object(name, &spec);
    for (key, value) in [
        (EXTERNAL_DNS, hostnames),
        ("service.beta.kubernetes.io/aws-load-balancer-type", on_aws),
    ] {
        if let Some(value) = value {
            service.body["metadata"]["annotations"][key] = value.into();
        }
    }
    service
}

fn route(config: &Config, entrance: Entrance, hostname: Option<&str>) -> Manifest {
    let mut route = json!({ "spec": {
        "to": { "kind": kinds::SERVICE.name, "name": entrance.service().name },
        "port": { "targetPort": entrance.port().name },
        "tls": { "termination": "passthrough", "insecureEdgeTerminationPolicy": "None" },
    }});
    if let Some(hostname) = hostname {
        route["spec"]["host"] = hostname.into();
    }
    let sources: Vec<_> = config
        .network
        .allowed_sources
        .iter()
        .map(ToString::to_string)
        .collect();
    for key in ROUTE_SOURCES
        .into_iter()
        .filter(|_| entrance == Entrance::ApiServer && !sources.is_empty())
    {
        route["metadata"]["annotations"][key] = sources.join(" ").into();
    }
    if entrance == Entrance::Tunnel {
        // An agent redials until it has met every server, so it must not stick to one.
        route["metadata"]["annotations"]["haproxy.router.openshift.io/balance"] =
            "roundrobin".into();
    }
    Manifest::new(kinds::ROUTE, &entrance.route().name, route)
}
