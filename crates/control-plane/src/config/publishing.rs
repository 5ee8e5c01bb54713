use std::net::IpAddr;

use hostplane_api::FieldError;
use hostplane_api::control_plane::{PublishingMethod, ServiceName, Spec};

use super::check_name;

/// How clients reach the API server.
pub enum Publishing {
    NodePort { address: String, port: Option<u16> },
    LoadBalancer { hostname: Option<String> },
    Route { hostname: String },
}

impl Publishing {
    pub fn new(spec: &Spec) -> Result<Self, FieldError> {
        let mut entries =
            spec.services.iter().enumerate().filter(|(_, e)| e.service == ServiceName::ApiServer);
        let (Some((index, entry)), None) = (entries.next(), entries.next()) else {
            return Err(FieldError::new("spec.services", "expected exactly one entry for APIServer"));
        };
        let field = |name: &str| format!("spec.services[{index}].servicePublishingStrategy.{name}");
        let host = |name: &str, text: &str| {
            if text.is_empty() {
                return Err(FieldError::new(field(name), "it is required"));
            }
            let text = text.to_ascii_lowercase();
            check_name(&field(name), &text).map(|()| text)
        };
        let strategy = &entry.strategy;
        match strategy.method {
            PublishingMethod::NodePort => {
                let (address, port) =
                    strategy.node_port.as_ref().map_or(("", None), |n| (&n.address, n.port));
                let address = match address.parse::<IpAddr>() {
                    Ok(address) => address.to_string(),
                    Err(_) => host("nodePort.address", address)?,
                };
                Ok(Self::NodePort { address, port: port.filter(|port| *port != 0) })
            }
            PublishingMethod::LoadBalancer => {
                let hostname = Some(&strategy.load_balancer.hostname).filter(|name| !name.is_empty());
                Ok(Self::LoadBalancer {
                    hostname: hostname.map(|name| host("loadBalancer.hostname", name)).transpose()?,
                })
            }
            PublishingMethod::Route => {
                Ok(Self::Route { hostname: host("route.hostname", &strategy.route.hostname)? })
            }
            PublishingMethod::None | PublishingMethod::S3 => {
                Err(FieldError::new(field("type"), "APIServer takes NodePort, LoadBalancer or Route"))
            }
        }
    }

    /// The name that somebody has to put into DNS.
    pub fn hostname(&self) -> Option<&str> {
        match self {
            Self::NodePort { .. } => None,
            Self::LoadBalancer { hostname } => hostname.as_deref(),
            Self::Route { hostname } => Some(hostname),
        }
    }
}
