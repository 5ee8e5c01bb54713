//! The Gateway on which a control plane's TLSRoutes are, and what it says of them.
//!
//! The Gateway is read past the cache, because it is in a namespace that `run` does not watch. All that
//! clients need of it stands in the TLSRoutes, which the cache has.

use hostplane_api::FieldError;
use hostplane_api::control_plane::Endpoint;
use hostplane_api::views::{AnyCondition, Gateway, Listener, ParentRef, TlsRoute};
use hostplane_control_plane::annotations::exposure::{GATEWAY, GATEWAY_PORT, GatewayRef};
use hostplane_control_plane::annotations::field;
use hostplane_control_plane::validity::lacks_capability;
use hostplane_engine::{Blocked, Live, Namespace, RequestError, joined, kinds};

use crate::Config;
use crate::components::infrastructure::{Attachment, Entrance};

/// `None` for a cluster without a Gateway. The inner error says what the routes wait for.
pub async fn attachment(
    namespace: Namespace<'_>,
    config: &Config,
) -> Result<Option<Result<Attachment, Blocked>>, Blocked> {
    let Some(wanted) = config.gateway() else {
        return Ok(None);
    };
    if !namespace.cluster.has(kinds::TLS_ROUTE) {
        let problem = match config.settings.may_use_gateways {
            true => "the management cluster has no TLSRoutes of gateway.networking.k8s.io/v1",
            false => "the operator may not list TLSRoutes; apply its new role, and restart it",
        };
        return Err(lacks_capability(FieldError::new(field(GATEWAY), problem)));
    }
    let place = namespace.cluster.namespace(&wanted.namespace);
    let found = match place
        .fetch::<Gateway>(&kinds::GATEWAY.named(&wanted.name))
        .await
    {
        Ok(Some(gateway)) => attach(&gateway, wanted, namespace, config),
        Ok(None) => Err(Blocked::waiting(format!(
            "{}, which does not exist",
            name(wanted)
        ))),
        Err(refusal @ RequestError::Refused { code: 403, .. }) => {
            Err(Blocked::waiting(format!("{}: {refusal}", name(wanted))))
        }
        Err(error) => return Err(error.into()),
    };
    Ok(Some(found))
}

fn name(gateway: &GatewayRef) -> String {
    format!("Gateway {}/{}", gateway.namespace, gateway.name)
}

fn attach(
    gateway: &Gateway,
    wanted: &GatewayRef,
    namespace: Namespace,
    config: &Config,
) -> Result<Attachment, Blocked> {
    let hosts: Vec<_> = config
        .routed()
        .filter_map(|(_, way)| way.hostname())
        .collect();
    let routes = namespace.list::<TlsRoute>(kinds::TLS_ROUTE);
    let present = (routes.iter()).find_map(|route| parent(route, wanted)?.section_name.as_deref());
    let listener = choose(&gateway.spec.listeners, wanted, present, &hosts).ok_or_else(|| {
        let which = wanted.listener.as_ref().map(|name| format!(" {name}"));
        Blocked::waiting(format!(
            "{}, which has no listener{} with the protocol TLS and the mode Passthrough",
            name(wanted),
            which.unwrap_or_default()
        ))
    })?;
    let statuses = gateway.status.listeners.iter();
    let of_listener = statuses
        .filter(|status| status.name == listener.name)
        .flat_map(|status| &status.conditions)
        .map(|condition| (format!("its listener {}", listener.name), condition));
    let of_gateway = (gateway.status.conditions.iter()).map(|condition| (name(wanted), condition));
    let complaints = of_gateway
        .chain(of_listener)
        .filter(|(_, one)| ["Accepted", "Programmed"].contains(&&*one.name) && !one.is_true())
        .map(|(who, one)| format!("{who} is not {}: {}", one.name.to_lowercase(), words(one)));
    Ok(Attachment {
        listener: listener.name.clone(),
        port: listener.port,
        complaints: complaints.collect(),
    })
}

/// The routes stay on their `present` listener while it fits, since another may have another port.
/// One that lacks the names is the last resort, so that the Gateway's controller says what is wrong.
fn choose<'a>(
    listeners: &'a [Listener],
    wanted: &GatewayRef,
    present: Option<&str>,
    hosts: &[&str],
) -> Option<&'a Listener> {
    let is_named = |one: &Listener| {
        wanted
            .listener
            .as_ref()
            .is_none_or(|name| *name == one.name)
    };
    let usable = (listeners.iter()).filter(|one| one.passes_tls_through() && is_named(one));
    usable.min_by_key(|one| {
        let fits = hosts.iter().all(|host| one.serves(host));
        (!fits, present != Some(one.name.as_str()))
    })
}

fn words(condition: &AnyCondition) -> String {
    match condition.message.as_str() {
        "" => condition.reason.clone(),
        message => format!("{} ({message})", condition.reason),
    }
}

fn parent<'a>(route: &'a Live<TlsRoute>, gateway: &GatewayRef) -> Option<&'a ParentRef> {
    route.spec.parent_refs.iter().find(|parent| {
        parent.name == gateway.name
            && parent.namespace.as_deref().unwrap_or(route.namespace()) == gateway.namespace
    })
}

/// `None` until the Gateway has accepted the entrance's route.
pub fn endpoint(namespace: Namespace, entrance: Entrance) -> Option<Endpoint> {
    let route = namespace.get::<TlsRoute>(&entrance.tls_route())?;
    route.verdict().filter(|verdict| verdict.is_true())?;
    Some(Endpoint {
        host: route.spec.hostnames.first()?.clone(),
        port: route.annotation(GATEWAY_PORT)?.parse().ok()?,
    })
}

/// In the words of the Gateway's controller.
pub fn why_no_endpoint(namespace: Namespace, entrance: Entrance) -> String {
    let id = entrance.tls_route();
    let Some(route) = namespace.get::<TlsRoute>(&id) else {
        return format!("{id} has not been created");
    };
    match route.verdict() {
        Some(verdict) => format!("{id} is not accepted: {}", words(verdict)),
        None => format!("{id} has no answer from its Gateway's controller"),
    }
}

/// Refuses a name that a TLSRoute of another namespace has on the same Gateway. The Gateway API
/// gives it to the older route, but not every Gateway does.
///
/// A name that we have already stays ours, so no later route can stop a cluster that runs.
pub fn taken_host(namespace: Namespace, config: &Config) -> Option<FieldError> {
    let gateway = config.gateway()?;
    let has = |place: Namespace, host: &str| {
        let candidates = place.mentioning(kinds::TLS_ROUTE, host).into_iter();
        candidates
            .filter_map(|name| place.get::<TlsRoute>(&kinds::TLS_ROUTE.named(name)))
            .any(|route| {
                parent(&route, gateway).is_some()
                    && route.spec.hostnames.iter().any(|one| one == host)
            })
    };
    let cluster = namespace.cluster;
    let is_taken = |host: &&str| {
        let places = cluster.namespaces_with(kinds::TLS_ROUTE);
        places
            .iter()
            .any(|place| has(cluster.namespace(place), host))
    };
    let hosts = (config.routed()).flat_map(|(entrance, way)| config.route_hosts(entrance, way));
    let taken: Vec<_> = hosts
        .filter(|host| !has(namespace, host))
        .filter(is_taken)
        .collect();
    (!taken.is_empty()).then(|| {
        let problem = format!(
            "a TLSRoute in another namespace has these names on it: {}",
            joined(taken)
        );
        FieldError::new(field(GATEWAY), problem)
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_listener_passes_tls_through_serves_the_names_and_is_kept() {
        let listener = |name, mode, hostname| json!({ "name": name, "protocol": "TLS", "tls": { "mode": mode }, "hostname": hostname });
        let listeners: Vec<Listener> = hostplane_api::views::read(&json!([
            listener("ends", "Terminate", ""),
            listener("other", "Passthrough", "*.other.test"),
            listener("first", "Passthrough", "*.fleet.test"),
            listener("second", "Passthrough", ""),
        ]));
        let chosen = |gateway: &str, present| {
            let hosts = ["api.a.fleet.test"];
            choose(&listeners, &gateway.parse().unwrap(), present, &hosts).map(|one| &*one.name)
        };
        assert_eq!(chosen("a/b", None), Some("first"));
        assert_eq!(chosen("a/b", Some("second")), Some("second"));
        assert_eq!(chosen("a/b", Some("other")), Some("first"));
        assert_eq!(chosen("a/b/other", Some("first")), Some("other"));
        assert_eq!(chosen("a/b/ends", None), None);
    }
}
