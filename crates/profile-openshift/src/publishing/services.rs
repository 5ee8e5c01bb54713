//! The Services whose addresses go into certificates and configuration.

use hostplane_api::control_plane::{PlatformKind, ServiceName};
use hostplane_api::{hypershift, views};
use hostplane_control_plane::{COMPONENT_LABEL, Publishing, TUNNEL_PORT, node_ports};
use hostplane_engine::kinds;
use hostplane_objects::{Service, ServiceType};

use super::{ROUTE_PORT, way};
use crate::component::Parts;
use crate::config::Config;

pub const API_SERVER: &str = "kube-apiserver";
pub const PRIVATE_API_SERVER: &str = "kube-apiserver-private";
const AZURE_API_SERVER: &str = "kube-apiserverlb";
pub const TUNNEL: &str = "konnectivity-server";
pub const OAUTH: &str = "oauth-openshift";
pub const OAUTH_PORT: u16 = 6443;
pub const PUBLIC_ROUTER: &str = "router";
/// Also the label `app` of the router's pods.
pub const PRIVATE_ROUTER: &str = "private-router";
const OAUTH_API_SERVER: &str = "openshift-oauth-apiserver";
/// The aggregated API servers, and their pods' ports.
pub const AGGREGATED: [(&str, u16); 3] = [
    ("openshift-apiserver", 8443),
    (OAUTH_API_SERVER, 8443),
    ("packageserver", 5443),
];

pub(super) fn add(config: &Config, parts: &mut Parts) {
    let mut services = api_servers(config);
    if let Some(way) = way(config, ServiceName::Konnectivity) {
        let tunnel = of_pods(TUNNEL, API_SERVER).port("", TUNNEL_PORT, TUNNEL_PORT);
        services.push(published(config, tunnel, &way));
    }
    if let Some(way) = way(config, ServiceName::OAuthServer) {
        services.push(published(
            config,
            of_pods(OAUTH, OAUTH)
                .port("", OAUTH_PORT, OAUTH_PORT)
                .dual_stack(),
            &way,
        ));
    }
    for (name, port) in AGGREGATED
        .into_iter()
        .filter(|(name, _)| *name != OAUTH_API_SERVER || config.has_oauth())
    {
        // All three have the first one's labels, by which its monitor finds them.
        services.push(labelled(of_pods(name, name), AGGREGATED[0].0).port("https", 443, port));
    }
    services.extend(routers(config));
    services
        .into_iter()
        .for_each(|service| parts.add(service.finish().unmarked()));
    let optional = [
        PRIVATE_API_SERVER,
        AZURE_API_SERVER,
        OAUTH,
        OAUTH_API_SERVER,
        PUBLIC_ROUTER,
        PRIVATE_ROUTER,
    ];
    parts
        .unwanted
        .extend(optional.map(|name| kinds::SERVICE.named(name)));
}

/// An allocated node port stays or comes back, since every kubeconfig out there holds it.
pub fn published(config: &Config, service: Service, way: &Publishing) -> Service {
    let id = kinds::SERVICE.named(service.name());
    let live = config.live.get::<views::Service>(&id).unwrap_or_default();
    let had_node_port = live.spec.exposure == views::ServiceType::NodePort;
    let requested = match way {
        Publishing::NodePort { port, .. } => *port,
        // IBM Cloud moves clusters to Routes while their clients still use the node ports.
        Publishing::Route { .. } if config.is(PlatformKind::IbmCloud) && had_node_port => None,
        Publishing::Route { .. } => return service,
        Publishing::LoadBalancer { hostname } => {
            return service
                .of_type(ServiceType::LoadBalancer)
                .with(hostname, |service, name| {
                    service.annotate("external-dns.alpha.kubernetes.io/hostname", name)
                });
        }
    };
    let recorded = node_ports::recorded(config.object).remove(&id.name);
    service
        .of_type(ServiceType::NodePort)
        .node_port(node_port(&live).or(recorded).or(requested))
}

/// Each published Service has one port.
pub(super) fn node_port(service: &views::Service) -> Option<u16> {
    service.spec.ports.first()?.node_port
}

/// The public one's Service and port. On Azure, the management cluster's own API server has taken 6443.
pub(super) fn api_load_balancer(config: &Config) -> (&'static str, u16) {
    match config.is(PlatformKind::Azure)
        || config.annotation(hypershift!("management-platform")) == Some("Azure")
    {
        true => (AZURE_API_SERVER, 7443),
        false => (API_SERVER, config.api_service_port()),
    }
}

pub(super) fn allowed_sources<'a>(config: &'a Config) -> &'a [String] {
    &config.spec.networking.api_server.allowed_cidr_blocks
}

pub(super) fn has_public_router(config: &Config) -> bool {
    config.has_router()
        && config.is_public()
        && config.labels_routes()
        && !config.is_managed_azure()
}

fn api_servers(config: &Config) -> Vec<Service> {
    let Some(way) = way(config, ServiceName::ApiServer) else {
        return Vec::new();
    };
    let inner_port = config.api_service_port();
    let bare = |name, port| of_pods(name, API_SERVER).port("", port, "client");
    let main = |name, port| {
        on_aws(
            config,
            labelled(bare(name, port), API_SERVER).dual_stack(),
            "type",
            "nlb",
        )
    };
    if !matches!(way, Publishing::LoadBalancer { .. }) {
        return vec![published(config, main(API_SERVER, inner_port), &way)];
    }
    let mut services = Vec::new();
    if config.is_public() {
        let (name, port) = api_load_balancer(config);
        services.push(published(config, public(config, main(name, port)), &way));
        if name != API_SERVER {
            services.push(labelled(bare(API_SERVER, inner_port), API_SERVER));
        }
    } else {
        services.push(main(API_SERVER, inner_port));
    }
    if config.is_private() {
        services.push(internal(
            config,
            bare(PRIVATE_API_SERVER, inner_port).dual_stack(),
        ));
    }
    services
}

fn routers(config: &Config) -> impl Iterator<Item = Service> {
    let router = |name| {
        let service = Service::of_app(name, PRIVATE_ROUTER).port("https", ROUTE_PORT, "https");
        match config.annotation(hypershift!("aws-load-balancer-target-node-labels")) {
            Some(labels) => on_aws(config, service, "target-node-labels", labels),
            None => service,
        }
    };
    // On managed Azure the router's pods have an interface in the cluster's own network.
    let private =
        (config.has_router() && config.is_private()).then(|| match config.is_managed_azure() {
            true => router(PRIVATE_ROUTER),
            false => internal(config, router(PRIVATE_ROUTER)),
        });
    private
        .into_iter()
        .chain(has_public_router(config).then(|| public(config, router(PUBLIC_ROUTER))))
}

fn public(config: &Config, service: Service) -> Service {
    match allowed_sources(config) {
        [] => balanced(config, service),
        sources => balanced(config, service)
            .change(|spec| spec.load_balancer_source_ranges = Some(sources.into())),
    }
}

fn internal(config: &Config, service: Service) -> Service {
    on_aws(config, balanced(config, service), "internal", "true")
}

fn balanced(config: &Config, service: Service) -> Service {
    let service = on_aws(
        config,
        service.of_type(ServiceType::LoadBalancer),
        "type",
        "nlb",
    );
    match config.is_private() {
        // A private link may come in through a zone that has no node.
        true => on_aws(config, service, "cross-zone-load-balancing-enabled", "true"),
        false => service,
    }
}

fn on_aws(config: &Config, service: Service, setting: &str, value: &str) -> Service {
    match config.is(PlatformKind::Aws) {
        true => service.annotate(
            &format!("service.beta.kubernetes.io/aws-load-balancer-{setting}"),
            value,
        ),
        false => service,
    }
}

fn of_pods(name: &str, component: &str) -> Service {
    Service::cluster_ip(name)
        .select("app", component)
        .select(COMPONENT_LABEL, component)
}

fn labelled(service: Service, component: &str) -> Service {
    service
        .label("app", component)
        .label(COMPONENT_LABEL, component)
}
