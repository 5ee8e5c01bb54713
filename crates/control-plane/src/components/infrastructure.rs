//! The way from outside to the API server.

use hostplane_api::control_plane::PlatformKind;
use hostplane_reconcile::{Component, ComponentName, ObjectId, Plain, kinds};
use serde_json::json;

use super::{Observed, api_server};
use crate::Config;
use crate::config::Publishing;
use crate::workload::{Port, service};

pub const NAME: ComponentName = ComponentName("infrastructure");
pub const SERVICE_PORT: Port = Port { name: api_server::PORT_NAME, number: 6443 };
pub const ROUTE_PORT: u16 = 443;
const EXTERNAL_DNS: &str = "external-dns.alpha.kubernetes.io/hostname";

pub fn service_id() -> ObjectId {
    kinds::SERVICE.named(api_server::NAME.0)
}

pub fn route_id() -> ObjectId {
    kinds::ROUTE.named(api_server::NAME.0)
}

/// The API server as pods of the control plane reach it.
pub fn internal_url() -> String {
    format!("https://{}:{}", service_id().name, SERVICE_PORT.number)
}

pub fn plan(config: &Config, observed: &Observed) -> Component {
    let mut spec = service::spec(api_server::NAME, &[SERVICE_PORT]);
    let mut annotations = Vec::new();
    match &config.publishing {
        Publishing::NodePort { port, .. } => {
            spec.type_ = Some("NodePort".into());
            for service_port in spec.ports.iter_mut().flatten() {
                service_port.node_port = observed.node_port.or(*port).map(Into::into);
            }
        }
        Publishing::LoadBalancer { hostname } => {
            spec.type_ = Some("LoadBalancer".into());
            let sources = &config.network.allowed_sources;
            spec.load_balancer_source_ranges =
                (!sources.is_empty()).then(|| sources.iter().map(ToString::to_string).collect());
            annotations.extend(hostname.as_deref().map(|hostname| (EXTERNAL_DNS, hostname)));
            if config.spec.platform.kind == PlatformKind::Aws {
                annotations.push(("service.beta.kubernetes.io/aws-load-balancer-type", "nlb"));
            }
        }
        Publishing::Route { .. } => {}
    }
    let mut service = service::object(&service_id().name, &spec);
    for (key, value) in annotations {
        service.body["metadata"]["annotations"][key] = value.into();
    }

    let mut component = Component::new(NAME);
    component.add(service);
    match &config.publishing {
        Publishing::Route { hostname } => component.add(route(hostname)),
        _ => component.unwanted.push(route_id()),
    }
    component
}

fn route(hostname: &str) -> Plain {
    let spec = json!({
        "host": hostname,
        "to": { "kind": kinds::SERVICE.name, "name": service_id().name },
        "port": { "targetPort": SERVICE_PORT.name },
        "tls": { "termination": "passthrough", "insecureEdgeTerminationPolicy": "None" },
    });
    Plain::new(kinds::ROUTE, &route_id().name, json!({ "spec": spec }))
}
