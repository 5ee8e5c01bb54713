use std::net::IpAddr;

use hostplane_api::FieldError;
use hostplane_api::control_plane::{PublishedService, PublishingMethod, ServiceName, Spec};
use serde::{Deserialize, Serialize};

use crate::checks::check_name;

/// How clients outside the management cluster reach a service.
#[derive(Clone, PartialEq, Eq, Deserialize, Serialize)]
pub enum Publishing {
    NodePort { address: String, port: Option<u16> },
    LoadBalancer { hostname: Option<String> },
    Route { hostname: Option<String> },
}

impl Publishing {
    pub fn of_api_server(spec: &Spec) -> Result<Self, FieldError> {
        let missing = || {
            FieldError::new(
                "spec.services",
                "expected APIServer, by NodePort, LoadBalancer or Route",
            )
        };
        Self::of(&spec.services, ServiceName::ApiServer)?.ok_or_else(missing)
    }

    /// `None` without an entry, or with one of type None.
    pub fn of(
        services: &[PublishedService],
        service: ServiceName,
    ) -> Result<Option<Self>, FieldError> {
        let mut entries = services
            .iter()
            .enumerate()
            .filter(|(_, entry)| entry.service == service);
        let Some((index, entry)) = entries.next() else {
            return Ok(None);
        };
        if let Some((again, _)) = entries.next() {
            return Err(FieldError::new(
                format!("spec.services[{again}]"),
                "the service has an entry already",
            ));
        }
        let field = |name: &str| format!("spec.services[{index}].servicePublishingStrategy.{name}");
        let host = |name: &str, text: &str| {
            if text.is_empty() {
                return Err(FieldError::new(field(name), "it is required"));
            }
            let text = text.to_ascii_lowercase();
            check_name(&field(name), &text).map(|()| text)
        };
        let strategy = &entry.strategy;
        Ok(Some(match strategy.method {
            PublishingMethod::NodePort => {
                let (address, port) = strategy
                    .node_port
                    .as_ref()
                    .map_or(("", None), |n| (&n.address, n.port));
                let address = match address.parse::<IpAddr>() {
                    Ok(address) => address.to_string(),
                    Err(_) => host("nodePort.address", address)?,
                };
                Self::NodePort {
                    address,
                    port: port.filter(|port| *port != 0),
                }
            }
            PublishingMethod::LoadBalancer => {
                let hostname =
                    Some(&strategy.load_balancer.hostname).filter(|name| !name.is_empty());
                Self::LoadBalancer {
                    hostname: hostname
                        .map(|name| host("loadBalancer.hostname", name))
                        .transpose()?,
                }
            }
            // OpenShift makes a name up, which is good enough for agents but not for people.
            PublishingMethod::Route
                if strategy.route.hostname.is_empty() && service != ServiceName::ApiServer =>
            {
                Self::Route { hostname: None }
            }
            PublishingMethod::Route => Self::Route {
                hostname: Some(host("route.hostname", &strategy.route.hostname)?),
            },
            PublishingMethod::None => return Ok(None),
            PublishingMethod::S3 => {
                return Err(FieldError::new(
                    field("type"),
                    "expected NodePort, LoadBalancer or Route",
                ));
            }
        }))
    }

    /// The name that somebody has to put into DNS.
    pub fn hostname(&self) -> Option<&str> {
        match self {
            Self::NodePort { .. } => None,
            Self::LoadBalancer { hostname } | Self::Route { hostname } => hostname.as_deref(),
        }
    }
}
