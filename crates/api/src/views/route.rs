//! OpenShift's Routes.

use serde::Deserialize;

use super::AnyCondition;

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Route {
    pub spec: RouteSpec,
    pub status: RouteStatus,
}

impl Route {
    /// A router that has admitted it under its present host.
    pub fn admission(&self) -> Option<&RouteIngress> {
        let is_current = |router: &RouteIngress| {
            self.spec
                .host
                .as_ref()
                .is_none_or(|host| router.host == *host)
        };
        let mut routers = self.status.ingress.iter();
        routers.find(|router| is_current(router) && router.admits())
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RouteSpec {
    pub host: Option<String>,
    pub to: RouteTarget,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RouteTarget {
    pub name: String,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RouteStatus {
    pub ingress: Vec<RouteIngress>,
}

/// What one router says of the Route.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RouteIngress {
    pub host: String,
    pub router_name: String,
    pub router_canonical_hostname: Option<String>,
    pub conditions: Vec<AnyCondition>,
}

impl RouteIngress {
    pub fn admits(&self) -> bool {
        let mut conditions = self.conditions.iter();
        conditions.any(|condition| condition.name == "Admitted" && condition.is_true())
    }
}
