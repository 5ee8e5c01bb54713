//! Routes, which all pass TLS through.

use std::collections::BTreeMap;

use hostplane_api::control_plane::{PlatformKind, ServiceName};
use hostplane_api::{hypershift, views};
use hostplane_control_plane::placement::CONTROL_PLANE_LABEL;
use hostplane_control_plane::{Publishing, TUNNEL_PORT};
use hostplane_engine::{Manifest, Patch, hash, kinds};

use super::services::{API_SERVER, OAUTH, OAUTH_PORT, TUNNEL};
use super::way;
use crate::component::Parts;
use crate::config::Config;

pub const IGNITION: &str = "ignition-server";
pub const IGNITION_PROXY: &str = "ignition-server-proxy";
pub(super) const INTERNAL_LABEL: &str = hypershift!("internal-route");
const LONGEST_LABEL: usize = 63;

/// For each service, the names of its public, private and internal Route.
const API_SERVER_NAMES: [&str; 3] = [
    API_SERVER,
    "kube-apiserver-private",
    "kube-apiserver-internal",
];
const OAUTH_NAMES: [&str; 3] = ["oauth", "oauth-private", "oauth-internal"];

pub struct Route {
    pub name: &'static str,
    /// `None` until OpenShift has made one up.
    pub host: Option<String>,
    pub reach: Reach,
    /// The Service behind it, and that one's port.
    pub service: &'static str,
    pub port: u16,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd)]
pub enum Reach {
    /// Through the management cluster's router.
    Shared,
    /// Through the control plane's own router, as are the next two.
    Public,
    /// For workers, over the private link.
    Internal,
    /// Over the private link, under a name of the user's.
    Private,
}

pub(super) fn add(config: &Config, parts: &mut Parts) {
    // The ignition server writes its own.
    for route in all(config).iter().filter(|route| route.name != IGNITION) {
        parts.add(route.object(config).unmarked());
    }
    let names = API_SERVER_NAMES
        .into_iter()
        .chain(OAUTH_NAMES)
        .chain([TUNNEL]);
    parts
        .unwanted
        .extend(names.map(|name| kinds::ROUTE.named(name)));
}

pub fn all(config: &Config) -> Vec<Route> {
    let services = [
        ServiceName::ApiServer,
        ServiceName::Konnectivity,
        ServiceName::OAuthServer,
        ServiceName::Ignition,
    ];
    services
        .into_iter()
        .flat_map(|service| of(config, service))
        .collect()
}

/// The one for clients comes first.
pub fn of(config: &Config, service: ServiceName) -> Vec<Route> {
    let Some(Publishing::Route { hostname }) = way(config, service) else {
        return Vec::new();
    };
    let (target, port) = match service {
        ServiceName::ApiServer => (API_SERVER, config.api_service_port()),
        ServiceName::OAuthServer => (OAUTH, OAUTH_PORT),
        ServiceName::Konnectivity => (TUNNEL, TUNNEL_PORT),
        _ if config.is(PlatformKind::IbmCloud) => (IGNITION, 443),
        _ => (IGNITION_PROXY, 443),
    };
    let route = |name, reach, host| Route {
        name,
        host,
        reach,
        service: target,
        port,
    };
    let live = |name: &str| {
        config
            .live
            .get::<views::Route>(&kinds::ROUTE.named(name))
            .unwrap_or_default()
    };
    let public = |name| {
        let is_labelled = config.labels_routes() || service == ServiceName::ApiServer;
        let host = hostname
            .clone()
            .or_else(|| host_of(&live(name)))
            .or_else(|| shortened_host(config, name));
        route(
            name,
            if is_labelled {
                Reach::Public
            } else {
                Reach::Shared
            },
            host,
        )
    };
    let internal = |name: &'static str| {
        let zone = config.private_zone();
        let usual = match service {
            ServiceName::ApiServer => format!("api.{zone}"),
            _ => format!("{}.apps.{zone}", name.trim_end_matches("-internal")),
        };
        let live = live(name);
        let kept = host_of(&live).filter(|_| live.label(INTERNAL_LABEL).is_some());
        route(name, Reach::Internal, kept.or(Some(usual)))
    };
    let [public_name, private_name, internal_name] = match service {
        ServiceName::ApiServer => API_SERVER_NAMES,
        ServiceName::OAuthServer => OAUTH_NAMES,
        // Only workers use the other two.
        _ => {
            let name = if service == ServiceName::Konnectivity {
                TUNNEL
            } else {
                IGNITION
            };
            return vec![if config.is_private() {
                internal(name)
            } else {
                public(name)
            }];
        }
    };
    let external = match config.is_public() {
        true => Some(public(public_name)),
        false => hostname
            .is_some()
            .then(|| route(private_name, Reach::Private, hostname.clone())),
    };
    let has_internal = config.is_private() || service == ServiceName::ApiServer;
    external
        .into_iter()
        .chain(has_internal.then(|| internal(internal_name)))
        .collect()
}

impl Route {
    pub fn object(&self, config: &Config) -> Manifest {
        let route = hostplane_objects::Route::new(self.name, self.service)
            .with(self.host.as_deref(), hostplane_objects::Route::host)
            .passthrough()
            // An agent redials until it has met every server, so it must not stick to one.
            .when(self.name == TUNNEL, hostplane_objects::Route::round_robin);
        let mut labels = self.labels(config);
        labels.retain(|_, value| value.is_some());
        route.finish().set(Patch::new().labels(&labels))
    }

    /// With `None` for each that it must not have.
    pub(super) fn labels<'a>(
        &self,
        config: &Config<'a>,
    ) -> BTreeMap<&'static str, Option<&'a str>> {
        let from = |reach: Reach, value| (self.reach >= reach).then_some(value);
        BTreeMap::from([
            (CONTROL_PLANE_LABEL, from(Reach::Public, config.namespace)),
            (INTERNAL_LABEL, from(Reach::Internal, "true")),
            (
                hypershift!("route-visibility"),
                from(Reach::Private, "private"),
            ),
        ])
    }
}

pub fn host_of(route: &views::Route) -> Option<String> {
    route.spec.host.clone().filter(|host| !host.is_empty())
}

/// OpenShift would make up `NAME-NAMESPACE.DOMAIN`, even if that is too long for DNS.
fn shortened_host(config: &Config, name: &str) -> Option<String> {
    let domain = config
        .environment
        .ingress_domain
        .as_ref()
        .filter(|domain| !domain.is_empty())?;
    let label = format!("{name}-{}", config.namespace);
    let start = label
        .get(..LONGEST_LABEL - 10)
        .filter(|_| label.len() >= LONGEST_LABEL)?;
    Some(format!("{start}-{}.{domain}", hash::of_text(&label)))
}
