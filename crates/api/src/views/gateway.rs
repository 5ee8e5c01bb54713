//! The Gateway API's Gateways and TLSRoutes.

use serde::Deserialize;

use super::AnyCondition;

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Gateway {
    pub spec: GatewaySpec,
    pub status: GatewayStatus,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct GatewaySpec {
    pub listeners: Vec<Listener>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Listener {
    pub name: String,
    /// Empty for any.
    pub hostname: String,
    pub port: u16,
    pub protocol: String,
    pub tls: ListenerTls,
}

impl Listener {
    pub fn passes_tls_through(&self) -> bool {
        self.protocol == "TLS" && self.tls.mode == "Passthrough"
    }

    /// The Gateway API's wildcard stands for one label or more.
    pub fn serves(&self, host: &str) -> bool {
        match self.hostname.strip_prefix('*') {
            Some(suffix) => host.ends_with(suffix),
            None => self.hostname.is_empty() || self.hostname == host,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct ListenerTls {
    pub mode: String,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct GatewayStatus {
    pub conditions: Vec<AnyCondition>,
    pub listeners: Vec<ListenerStatus>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct ListenerStatus {
    pub name: String,
    pub conditions: Vec<AnyCondition>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct TlsRoute {
    pub spec: TlsRouteSpec,
    pub status: TlsRouteStatus,
}

impl TlsRoute {
    /// The condition `Accepted` from its first parent. What a former parent said does not count.
    pub fn verdict(&self) -> Option<&AnyCondition> {
        let parent = self.spec.parent_refs.first()?;
        let statuses = self.status.parents.iter();
        statuses
            .filter(|status| status.parent_ref == *parent)
            .flat_map(|status| &status.conditions)
            .find(|condition| condition.name == "Accepted")
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct TlsRouteSpec {
    pub hostnames: Vec<String>,
    pub parent_refs: Vec<ParentRef>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ParentRef {
    /// `None` for the route's own.
    pub namespace: Option<String>,
    pub name: String,
    /// The listener.
    pub section_name: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct TlsRouteStatus {
    pub parents: Vec<ParentStatus>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ParentStatus {
    pub parent_ref: ParentRef,
    pub conditions: Vec<AnyCondition>,
}
