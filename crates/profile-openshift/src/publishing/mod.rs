//! The ways from outside into the control plane's pods.

mod addresses;
mod admission;
mod private_link;
pub mod routes;
pub mod services;
#[cfg(test)]
pub mod tests;

use hostplane_api::FieldError;
use hostplane_api::control_plane::ServiceName;
use hostplane_control_plane::Publishing;
use hostplane_engine::Blocked;
use hostplane_engine::ComponentName;

pub use self::addresses::{Addresses, observe};
pub use self::private_link::release_endpoint_services;
use crate::component::{Parts, Planned, Prerequisite};
use crate::config::Config;
use crate::objects::service_account;

pub const NAME: ComponentName = ComponentName("infrastructure");
const ROUTE_PORT: u16 = 443;

/// The last two stand apart, so that a conflict with another writer does not count against the infrastructure.
pub const PREREQUISITES: [Prerequisite; 3] = [
    Prerequisite {
        name: NAME,
        needs: &[],
        plan,
    },
    Prerequisite {
        name: ComponentName("route-admission"),
        needs: &[],
        plan: admission::plan,
    },
    Prerequisite {
        name: ComponentName("private-link"),
        needs: &[],
        plan: private_link::plan,
    },
];

fn plan(config: &Config, parts: &mut Parts) -> Planned {
    // Most pods run under it, and take its pull secrets only when they are made.
    parts.add(service_account(config, "default").unmarked());
    services::add(config, parts);
    routes::add(config, parts);
    Ok(())
}

/// How a service is published. `None` if the cluster does not have it.
pub fn way(config: &Config, service: ServiceName) -> Option<Publishing> {
    Publishing::of(&config.spec.services, service)
        .ok()?
        .filter(|_| is_needed(config, service))
}

fn is_needed(config: &Config, service: ServiceName) -> bool {
    match service {
        ServiceName::OAuthServer => config.has_oauth(),
        ServiceName::Ignition => config.has_ignition_server(),
        _ => true,
    }
}

/// Refuses `spec.services` that cannot work.
pub fn check(config: &Config) -> Result<(), Blocked> {
    let services = [
        (ServiceName::ApiServer, "APIServer"),
        (ServiceName::Konnectivity, "Konnectivity"),
        (ServiceName::OAuthServer, "OAuthServer"),
        (ServiceName::Ignition, "Ignition"),
    ];
    let (mut errors, mut by_route) = (Vec::new(), None);
    for (service, name) in services
        .into_iter()
        .filter(|(service, _)| is_needed(config, *service))
    {
        let (methods, place) = possible_methods(config, service);
        let method = Publishing::of(&config.spec.services, service).map(|way| match way? {
            Publishing::NodePort { .. } => Some("NodePort"),
            Publishing::LoadBalancer { .. } => Some("LoadBalancer"),
            Publishing::Route { .. } => Some("Route"),
        });
        match method.map(|method| method.filter(|method| methods.contains(method))) {
            Ok(Some("Route")) => by_route = by_route.or(Some(name)),
            Ok(Some(_)) => {}
            Ok(None) => {
                let problem = format!("expected {name}, by {}{place}", methods.join(" or "));
                errors.push(FieldError::new("spec.services", problem));
            }
            Err(error) => errors.push(error),
        }
    }
    if !errors.is_empty() {
        return Err(Blocked::from(errors));
    }
    by_route
        .filter(|_| !config.settings.has_routes)
        .map_or(Ok(()), |name| {
            let problem = format!(
                "{name} asks for a Route, but the management cluster has no route.openshift.io API"
            );
            Err(hostplane_control_plane::validity::lacks_capability(
                FieldError::new("spec.services", problem),
            ))
        })
}

/// And the sort of cluster to which they are limited.
fn possible_methods(
    config: &Config,
    service: ServiceName,
) -> (&'static [&'static str], &'static str) {
    match service {
        // It has a shared ingress in place of load balancers.
        ServiceName::ApiServer if config.is_managed_azure() => {
            (&["NodePort", "Route"], " on managed Azure")
        }
        // No router would serve the API server's Route there.
        ServiceName::ApiServer if config.is_self_managed_azure() => {
            (&["NodePort", "LoadBalancer"], " on self-managed Azure")
        }
        ServiceName::ApiServer if !config.is_public() => {
            (&["LoadBalancer", "Route"], " on a private cluster")
        }
        ServiceName::ApiServer | ServiceName::Konnectivity => {
            (&["NodePort", "LoadBalancer", "Route"], "")
        }
        _ => (&["NodePort", "Route"], ""),
    }
}
