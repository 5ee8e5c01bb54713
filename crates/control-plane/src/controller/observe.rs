//! What the cache says about a control plane's surroundings.

use hostplane_api::FieldError;
use hostplane_api::control_plane::{Endpoint, PublishedService, ServiceName};
use hostplane_api::join;
use hostplane_api::upkeep::HIBERNATE;
use hostplane_api::workers::PoolSettings;
use hostplane_engine::object::{self, Fields};
use hostplane_engine::{Namespace, ObjectId, kinds};
use serde_json::Value;

use super::report::Report;
use super::{claims, pods, restores, rotation, spread, storage};
use crate::components::infrastructure::{Entrance, FRONT, ROUTE_PORT};
use crate::components::{api_server, named_certificates};
use crate::config::annotations::{self, ESTABLISHED_KEYS};
use crate::config::upkeep::LOAD_BALANCER;
use crate::config::{Publishing, Reference, Storage};
use crate::oidc::AUTHORITY_ENTRY;
use crate::{Config, Observed, node_ports, sre_metrics};

pub fn for_plan(report: &Report, config: &Config) -> Observed {
    let (namespace, status) = (report.namespace, &report.status);
    let sre_metrics = namespace.get(&sre_metrics::config_map());
    let after = |prefix: String, kind| {
        namespace
            .names(kind)
            .iter()
            .filter_map(|name| name.strip_prefix(&prefix).map(String::from))
            .collect()
    };
    let authority = |(_, id): (_, ObjectId)| {
        Some((
            id.clone(),
            namespace.get(&id)?["data"][AUTHORITY_ENTRY].text().into(),
        ))
    };
    let mut observed = Observed {
        named_certificates: after(named_certificates::COPY.into(), kinds::SECRET),
        oidc_authorities: config.oidc_authorities().filter_map(authority).collect(),
        etcd_release: pods::etcd_release(namespace),
        pools: after(PoolSettings::config_map(""), kinds::CONFIG_MAP),
        pools_with_credentials: after(join::kubeconfig_of(""), kinds::SECRET),
        published_kubeconfig: status.kube_config.as_ref().map(|entry| entry.name.clone()),
        sre_metrics: sre_metrics
            .map(|config_map| config_map["data"][sre_metrics::ENTRY].text().into()),
        etcd: storage::state(report),
        zone_spread: spread::of_zones(namespace, config),
        has_autoscalers: config.settings.may_autoscale && namespace.cluster.has(kinds::AUTOSCALER),
        is_upgrading: status
            .version
            .as_ref()
            .is_some_and(|version| *version != config.images.release.version),
        api_server_runs: pods::runs(namespace, kinds::DEPLOYMENT, api_server::NAME),
        for_restore: restores::running(namespace, config),
        ..Default::default()
    };
    rotation::observe(report, config, &mut observed);
    let recorded = node_ports::recorded(&report.object);
    for (entrance, publishing) in Entrance::published(config) {
        observed
            .endpoints
            .extend(endpoint(namespace, entrance, publishing).map(|endpoint| (entrance, endpoint)));
        let port =
            allocated_port(namespace, entrance).or(recorded.get(&entrance.service().name).copied());
        observed
            .node_ports
            .extend(port.map(|port| (entrance, port)));
    }
    observed
}

pub fn endpoint(
    namespace: Namespace,
    entrance: Entrance,
    publishing: &Publishing,
) -> Option<Endpoint> {
    let (host, port) = match publishing {
        Publishing::NodePort { address, .. } => {
            (address.clone(), allocated_port(namespace, entrance)?)
        }
        Publishing::LoadBalancer { hostname } => {
            let balancer = load_balancer(namespace, entrance)?;
            (hostname.clone().unwrap_or(balancer.host), balancer.port)
        }
        Publishing::Route { hostname } => {
            let admitted = admission(namespace, entrance)?["host"].as_str()?.to_owned();
            (
                Some(admitted)
                    .filter(|host| hostname.as_ref().is_none_or(|wanted| wanted == host))?,
                ROUTE_PORT,
            )
        }
    };
    Some(Endpoint { host, port })
}

/// Where machines reach the ignition server of either profile, as `HOST` or `HOST:PORT`.
pub fn ignition_endpoint(namespace: Namespace, services: &[PublishedService]) -> Option<String> {
    let publishing = Publishing::of(services, ServiceName::Ignition).ok()??;
    let proxy = namespace.get(&kinds::SERVICE.named("ignition-server-proxy"));
    let endpoint = match (&publishing, proxy) {
        (
            Publishing::Route {
                hostname: Some(host),
            },
            _,
        ) => return Some(host.clone()),
        (Publishing::NodePort { address, .. }, Some(proxy)) => Endpoint {
            host: address.clone(),
            port: proxy["spec"]["ports"][0]["nodePort"]
                .as_u64()?
                .try_into()
                .ok()?,
        },
        _ => endpoint(namespace, Entrance::Ignition, &publishing)?,
    };
    let url = endpoint.url();
    Some(
        url.trim_start_matches("https://")
            .trim_end_matches(":443")
            .into(),
    )
}

/// The one for all entrances, or else the entrance's own.
pub fn balancing_service(namespace: Namespace, entrance: Entrance) -> Option<Value> {
    let mut services = [kinds::SERVICE.named(FRONT), entrance.service()]
        .into_iter()
        .filter_map(|id| namespace.get(&id));
    services
        .find(|service| service["spec"]["type"] == "LoadBalancer" && !service.is_being_deleted())
}

pub fn load_balancer(namespace: Namespace, entrance: Entrance) -> Option<Endpoint> {
    let service = balancing_service(namespace, entrance)?;
    let ingress = &service["status"]["loadBalancer"]["ingress"][0];
    let host = [ingress["hostname"].text(), ingress["ip"].text()]
        .into_iter()
        .find(|host| !host.is_empty())?;
    Some(Endpoint {
        host: host.into(),
        port: entrance.port().number,
    })
}

/// The router that has admitted the Route.
pub fn router(namespace: Namespace, entrance: Entrance) -> Option<Endpoint> {
    let host = admission(namespace, entrance)?["routerCanonicalHostname"]
        .as_str()?
        .to_owned();
    Some(Endpoint {
        host,
        port: ROUTE_PORT,
    })
}

fn admission(namespace: Namespace, entrance: Entrance) -> Option<Value> {
    let route = namespace.get(&entrance.route())?;
    let is_current = |router: &Value| {
        route["spec"]
            .get("host")
            .is_none_or(|host| router["host"] == *host)
    };
    let admits =
        |condition: &Value| condition["type"] == "Admitted" && condition["status"] == "True";
    let mut routers = route["status"]["ingress"].items().iter();
    routers
        .find(|router| is_current(router) && router["conditions"].items().iter().any(admits))
        .cloned()
}

fn allocated_port(namespace: Namespace, entrance: Entrance) -> Option<u16> {
    let service = namespace
        .get(&entrance.service())
        .filter(|service| service["spec"]["type"] == "NodePort")?;
    let port = service["spec"]["ports"]
        .items()
        .iter()
        .find(|port| port["name"] == entrance.port().name)?;
    port["nodePort"].as_u64()?.try_into().ok()
}

pub fn unmet_requirements(report: &Report, config: &Config) -> Vec<FieldError> {
    let namespace = report.namespace;
    let missing = config.references().into_iter().filter_map(
        |Reference {
             field,
             object: id,
             entries,
         }| {
            let Some(live) = namespace.get(&id) else {
                return Some(FieldError::new(field, format!("{id} does not exist")));
            };
            let data = object::data(id.kind, &live);
            let absent = entries
                .iter()
                .find(|entry| data.get(**entry).is_none_or(Vec::is_empty))?;
            Some(FieldError::new(
                field,
                format!("{id} has no entry {absent}"),
            ))
        },
    );
    let is_managed = matches!(config.storage, Storage::Managed { .. });
    let of_etcd = is_managed
        .then(|| storage::obstacle(report, config))
        .flatten();
    let hibernation =
        claims::obstacle_to_stopping(namespace).filter(|_| config.annotations.upkeep.hibernates);
    let hibernation =
        hibernation.map(|problem| FieldError::new(annotations::field(HIBERNATE), problem));
    missing
        .chain(of_etcd)
        .chain(hibernation)
        .chain(moved_addresses(report, config))
        .collect()
}

/// A load balancer's address is in every kubeconfig and on every worker, and cannot be had back.
fn moved_addresses(report: &Report, config: &Config) -> Option<FieldError> {
    let is_single = balancing_service(report.namespace, Entrance::ApiServer)?.name() == FRONT;
    let has_names = Entrance::published(config).all(|(_, way)| way.hostname().is_some());
    let is_in_use = report.object.annotation(ESTABLISHED_KEYS).is_some();
    let problem =
        "the cluster's addresses would change; that takes a loadBalancer.hostname for each service";
    (is_single != config.annotations.upkeep.has_single_load_balancer && is_in_use && !has_names)
        .then(|| FieldError::new(annotations::field(LOAD_BALANCER), problem))
}
