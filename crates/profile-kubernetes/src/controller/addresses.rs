//! Where clients reach each entrance, as its Service, Route or TLSRoute tells.

use hostplane_api::control_plane::{Endpoint, PublishedService, SecretEntry, ServiceName};
use hostplane_api::views::{Route, Service, ServiceType};
use hostplane_control_plane::Publishing;
use hostplane_control_plane::annotations::exposure::GATEWAY;
use hostplane_control_plane::controller::availability::{self, NOT_ADMITTED, holds};
use hostplane_control_plane::controller::report::Report;
use hostplane_engine::{Blocked, Live, Namespace, Outcome, Outcomes, kinds};

use super::{Context, gateway};
use crate::Config;
use crate::components::credentials;
use crate::components::infrastructure::{self, Attachment, Entrance, ROUTE_PORT, ROUTE_SOURCES};
use crate::components::load_balancers::FRONT;
use crate::ways::{Endpoints, Ways};

/// The endpoint, the kubeconfigs and the conditions about them.
pub async fn report(
    report: &mut Report<'_>,
    Context {
        config,
        wanted,
        attachment,
        ..
    }: &Context,
    outcomes: Option<&Outcomes>,
) {
    let namespace = report.namespace;
    let outcome = |name| outcomes?.get(name);
    // What a new address waits for makes the cluster no less available.
    let (mut endpoints, waits) = match Ways::of(&report.object) {
        Some(ways) if !ways.told.leads_as(wanted) => (ways.told.endpoints, Vec::new()),
        _ => survey(namespace, config, attachment.as_ref()).await,
    };
    if let Some(endpoint) = endpoints.remove(&Entrance::ApiServer) {
        report.status.control_plane_endpoint = Some(endpoint);
    }
    let failure = outcome(infrastructure::NAME).and_then(|one| one.failures().first());
    availability::report_addresses(report, &waits, failure, config.api_server.hostname()).await;

    let exists = |entry: &SecretEntry| holds(namespace, entry);
    let earlier = report.status.kube_config.take().filter(exists);
    let is_written = outcome(credentials::NAME) == Some(&Outcome::Ready);
    report.status.kube_config = Some(config.admin_kubeconfig())
        .filter(|entry| is_written && exists(entry))
        .or(earlier);
    report.status.custom_kubeconfig = config
        .custom_dns_name()
        .map(|_| credentials::custom_kubeconfig())
        .filter(exists);
}

/// The endpoints of the spec's way of publishing, and what the missing ones wait for.
pub async fn survey(
    namespace: Namespace<'_>,
    config: &Config,
    attachment: Option<&Result<Attachment, Blocked>>,
) -> (Endpoints, Vec<String>) {
    let (mut endpoints, mut waits) = (Endpoints::new(), Vec::new());
    let has_gateway = config.gateway().is_some();
    for (entrance, publishing) in Entrance::published(config) {
        match endpoint(namespace, entrance, publishing, has_gateway) {
            Some(endpoint) => drop(endpoints.insert(entrance, endpoint)),
            None if has_gateway && matches!(publishing, Publishing::Route { .. }) => {
                waits.push(gateway::why_no_endpoint(namespace, entrance));
            }
            None => waits.push(why_no_endpoint(namespace, entrance, publishing).await),
        }
    }
    waits.dedup();
    match attachment {
        // A route's status may outlast its Gateway.
        Some(Err(obstacle)) => waits = vec![obstacle.to_string()],
        Some(Ok(found)) if !waits.is_empty() => waits.extend(found.complaints.iter().cloned()),
        _ => {}
    }
    (endpoints, waits)
}

async fn why_no_endpoint(
    namespace: Namespace<'_>,
    entrance: Entrance,
    publishing: &Publishing,
) -> String {
    let (id, lack) = match publishing {
        Publishing::NodePort { .. } => (entrance.service(), "has no node port"),
        Publishing::LoadBalancer { .. } => {
            let live = balancing_service(namespace, entrance);
            (
                live.map_or(entrance.service(), |live| live.id()),
                "has no load balancer",
            )
        }
        Publishing::Route { .. } => (entrance.route(), NOT_ADMITTED),
    };
    availability::why_no_address(namespace, &id, lack).await
}

pub fn endpoint(
    namespace: Namespace,
    entrance: Entrance,
    publishing: &Publishing,
    has_gateway: bool,
) -> Option<Endpoint> {
    let (host, port) = match publishing {
        Publishing::NodePort { address, .. } => {
            (address.clone(), allocated_port(namespace, entrance)?)
        }
        Publishing::LoadBalancer { hostname } => {
            let service = balancing_service(namespace, entrance)?;
            let balancer = service.load_balancer()?;
            (
                hostname.as_deref().unwrap_or(balancer).into(),
                entrance.port().number,
            )
        }
        Publishing::Route { hostname } if has_gateway => {
            return gateway::endpoint(namespace, entrance)
                .filter(|accepted| hostname.as_ref() == Some(&accepted.host));
        }
        Publishing::Route { hostname } => {
            let route = namespace.get::<Route>(&entrance.route())?;
            let admitted = &route.admission()?.host;
            if hostname.as_ref().is_some_and(|wanted| wanted != admitted) {
                return None;
            }
            (admitted.clone(), ROUTE_PORT)
        }
    };
    Some(Endpoint { host, port })
}

/// Where machines reach the ignition server of either profile, as `HOST` or `HOST:PORT`.
pub fn ignition_endpoint(
    namespace: Namespace,
    control_plane: &Live,
    services: &[PublishedService],
) -> Option<String> {
    let has_gateway = control_plane.annotation(GATEWAY).is_some();
    let told = Ways::of(control_plane).and_then(|ways| ways.ignition().cloned());
    let publishing = Publishing::of(services, ServiceName::Ignition).ok()??;
    let proxy = namespace.get::<Service>(&kinds::SERVICE.named("ignition-server-proxy"));
    let endpoint = match (&publishing, proxy) {
        _ if told.is_some() => told?,
        (
            Publishing::Route {
                hostname: Some(host),
            },
            _,
        ) if !has_gateway => return Some(host.clone()),
        (Publishing::NodePort { address, .. }, Some(proxy)) => Endpoint {
            host: address.clone(),
            port: proxy.spec.ports.first()?.node_port?,
        },
        _ => endpoint(namespace, Entrance::Ignition, &publishing, has_gateway)?,
    };
    let url = endpoint.url();
    Some(
        url.trim_start_matches("https://")
            .trim_end_matches(":443")
            .into(),
    )
}

/// `None` for a node port, which has no one address to try, and for a load balancer or router that
/// may not let the operator through. A Gateway is tried by the published name, so only if that `resolves`.
pub fn front_door(namespace: Namespace<'_>, resolves: bool) -> Option<Endpoint> {
    let entrance = Entrance::ApiServer;
    if let Some(endpoint) = gateway::endpoint(namespace, entrance) {
        return resolves.then_some(endpoint);
    }
    let service = balancing_service(namespace, entrance).unwrap_or_default();
    let route: Live<Route> = namespace.get(&entrance.route()).unwrap_or_default();
    if !service.spec.load_balancer_source_ranges.is_empty()
        || route.annotation(ROUTE_SOURCES[0]).is_some()
    {
        return None;
    }
    let (host, port) = match service.load_balancer() {
        Some(balancer) => (balancer.into(), entrance.port().number),
        None => (
            route.admission()?.router_canonical_hostname.clone()?,
            ROUTE_PORT,
        ),
    };
    Some(Endpoint { host, port })
}

/// The one for all entrances, or else the entrance's own.
pub fn balancing_service(namespace: Namespace, entrance: Entrance) -> Option<Live<Service>> {
    let ids = [kinds::SERVICE.named(FRONT), entrance.service()];
    let mut services = ids.iter().filter_map(|id| namespace.get::<Service>(id));
    services.find(|service| {
        service.spec.exposure == ServiceType::LoadBalancer && !service.is_being_deleted()
    })
}

/// A load balancer has one too, which serves as a node port while the cluster moves between the two.
pub fn allocated_port(namespace: Namespace, entrance: Entrance) -> Option<u16> {
    let spec = namespace
        .get::<Service>(&entrance.service())?
        .into_view()
        .spec;
    let port = spec
        .ports
        .iter()
        .find(|port| port.name == entrance.port().name)?;
    port.node_port
        .filter(|_| [ServiceType::NodePort, ServiceType::LoadBalancer].contains(&spec.exposure))
}
