//! Where the services have been published so far.

use hostplane_api::control_plane::{Endpoint, PlatformKind, ServiceName};
use hostplane_api::views::{Route, Service, ServiceType};
use hostplane_control_plane::{Publishing, TUNNEL_PORT};
use hostplane_engine::{ObjectId, kinds};

use super::services::{
    self, API_SERVER, OAUTH, PRIVATE_API_SERVER, PRIVATE_ROUTER, PUBLIC_ROUTER, TUNNEL,
};
use super::{ROUTE_PORT, routes, way};
use crate::config::Config;

/// Where the services are. Components that come after [`crate::pki::NAME`] are written only once
/// nothing is awaited, so they can use these as they are.
#[derive(Default)]
pub struct Addresses {
    pub api_server: Endpoint,
    pub tunnel: Endpoint,
    /// Empty without OAuth.
    pub oauth: Endpoint,
    /// The cluster IPs of the aggregated API servers.
    pub openshift_api_server: String,
    pub oauth_api_server: String,
    pub package_server: String,
    /// The load balancers of the dedicated router. Empty where there is none.
    pub public_router: String,
    pub private_router: String,
    /// Where the operator checks that clients can reach the API server.
    pub front_door: Option<Endpoint>,
    /// The API server's Route, while the provider's shared ingress has not admitted it.
    pub unadmitted_route: Option<ObjectId>,
    /// The API server's name, if somebody has to put one into public DNS.
    pub external_dns_name: Option<String>,
    /// Each object that has no address yet, and what it lacks, as in "has no load balancer".
    pub awaited: Vec<(ObjectId, &'static str)>,
}

pub fn observe(config: &Config) -> Addresses {
    let mut observer = Observer {
        config,
        awaited: Vec::new(),
    };
    let (api_server, front_door) = observer.api_server();
    let [openshift, oauth, packages] = services::AGGREGATED.map(|(name, _)| name);
    let has_balancers = config.has_router() && !config.is_managed_azure();
    let hostname =
        way(config, ServiceName::ApiServer).and_then(|way| way.hostname().map(String::from));
    Addresses {
        api_server: api_server.unwrap_or_default(),
        tunnel: observer
            .endpoint(ServiceName::Konnectivity, TUNNEL)
            .unwrap_or_default(),
        oauth: observer
            .endpoint(ServiceName::OAuthServer, OAUTH)
            .unwrap_or_default(),
        openshift_api_server: observer.cluster_ip(openshift),
        oauth_api_server: if config.has_oauth() {
            observer.cluster_ip(oauth)
        } else {
            String::new()
        },
        package_server: observer.cluster_ip(packages),
        public_router: observer.router(PUBLIC_ROUTER, services::has_public_router(config)),
        private_router: observer.router(PRIVATE_ROUTER, has_balancers && config.is_private()),
        front_door,
        unadmitted_route: unadmitted_route(config),
        external_dns_name: hostname.filter(|_| config.is_public()),
        awaited: observer.awaited,
    }
}

fn unadmitted_route(config: &Config) -> Option<ObjectId> {
    let route = routes::of(config, ServiceName::ApiServer)
        .into_iter()
        .next();
    let id = kinds::ROUTE.named(
        route
            .filter(|_| config.is_managed_azure() && config.is_public())?
            .name,
    );
    let live = config.live.get::<Route>(&id).unwrap_or_default();
    let router = live.status.ingress.first();
    let name = router.and_then(|router| router.router_canonical_hostname.as_ref());
    name.is_none_or(String::is_empty).then_some(id)
}

struct Observer<'a> {
    config: &'a Config<'a>,
    awaited: Vec<(ObjectId, &'static str)>,
}

impl Observer<'_> {
    /// Its endpoint, and its front door.
    fn api_server(&mut self) -> (Option<Endpoint>, Option<Endpoint>) {
        let config = self.config;
        // Whether an internal load balancer can be reached from here depends on its subnets.
        let inner_door = Endpoint {
            host: API_SERVER.into(),
            port: config.api_service_port(),
        };
        let named = |door: &Option<Endpoint>, hostname: Option<String>| {
            door.clone().map(|door| Endpoint {
                host: hostname.unwrap_or(door.host),
                ..door
            })
        };
        let (endpoint, door) = match way(config, ServiceName::ApiServer) {
            Some(Publishing::LoadBalancer { hostname }) => {
                let (name, port) = services::api_load_balancer(config);
                let door = self.balancer(
                    if config.is_public() {
                        name
                    } else {
                        PRIVATE_API_SERVER
                    },
                    port,
                );
                (named(&door, hostname), door)
            }
            Some(Publishing::Route { hostname })
                if config.has_router() && !config.is_managed_azure() =>
            {
                let door = self.balancer(
                    if config.is_public() {
                        PUBLIC_ROUTER
                    } else {
                        PRIVATE_ROUTER
                    },
                    ROUTE_PORT,
                );
                (named(&door, hostname), door)
            }
            // The provider's shared ingress is in front.
            Some(Publishing::Route { hostname }) => {
                let endpoint = hostname.map(|host| Endpoint {
                    host,
                    port: ROUTE_PORT,
                });
                let door = match services::allowed_sources(config) {
                    _ if config.is(PlatformKind::IbmCloud) => None,
                    [] => endpoint.clone(),
                    _ => Some(inner_door.clone()),
                };
                (endpoint, door)
            }
            _ => (self.endpoint(ServiceName::ApiServer, API_SERVER), None),
        };
        (
            endpoint,
            if config.is_public() {
                door
            } else {
                Some(inner_door)
            },
        )
    }

    fn endpoint(&mut self, service: ServiceName, name: &str) -> Option<Endpoint> {
        match way(self.config, service)? {
            Publishing::NodePort { address, .. } => {
                let live = self.service(name);
                let port = services::node_port(&live)
                    .filter(|_| live.spec.exposure == ServiceType::NodePort);
                let port = self.or_await(port, kinds::SERVICE.named(name), "has no node port")?;
                Some(Endpoint {
                    host: address,
                    port,
                })
            }
            // Only the tunnel comes here with one.
            Publishing::LoadBalancer { hostname } => {
                let balancer = self.balancer(name, TUNNEL_PORT)?;
                Some(Endpoint {
                    host: hostname.unwrap_or(balancer.host),
                    ..balancer
                })
            }
            Publishing::Route { hostname } => {
                let route = routes::of(self.config, service).into_iter().next()?;
                let host = self.or_await(
                    hostname.or(route.host),
                    kinds::ROUTE.named(route.name),
                    "has no host",
                )?;
                Some(Endpoint {
                    host,
                    port: ROUTE_PORT,
                })
            }
        }
    }

    fn router(&mut self, name: &str, is_needed: bool) -> String {
        is_needed
            .then(|| self.balancer(name, ROUTE_PORT))
            .flatten()
            .unwrap_or_default()
            .host
    }

    fn balancer(&mut self, name: &str, port: u16) -> Option<Endpoint> {
        let endpoint = self.service(name).load_balancer().map(|host| Endpoint {
            host: host.into(),
            port,
        });
        self.or_await(endpoint, kinds::SERVICE.named(name), "has no load balancer")
    }

    fn cluster_ip(&mut self, name: &str) -> String {
        let address =
            Some(self.service(name).spec.cluster_ip).filter(|address| !address.is_empty());
        self.or_await(address, kinds::SERVICE.named(name), "has no cluster IP")
            .unwrap_or_default()
    }

    fn service(&self, name: &str) -> Service {
        let live = self.config.live.get::<Service>(&kinds::SERVICE.named(name));
        live.unwrap_or_default().into_view()
    }

    fn or_await<T>(&mut self, found: Option<T>, id: ObjectId, lack: &'static str) -> Option<T> {
        if found.is_none() && self.awaited.iter().all(|(awaited, _)| *awaited != id) {
            self.awaited.push((id, lack));
        }
        found
    }
}
