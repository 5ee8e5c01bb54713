use hostplane_engine::{Manifest, kinds};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use serde::Serialize;

use crate::fields::manifest;
use crate::{NumberOrText, ObjectMeta};

/// An OpenShift Route.
pub struct Route {
    name: String,
    metadata: ObjectMeta,
    pub spec: RouteSpec,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RouteSpec {
    /// Without one, OpenShift makes one up.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wildcard_policy: Option<&'static str>,
    to: Backend,
    #[serde(skip_serializing_if = "Option::is_none")]
    port: Option<Port>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tls: Option<Tls>,
}

#[derive(Default, Serialize)]
struct Backend {
    kind: &'static str,
    name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    weight: Option<u16>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Port {
    target_port: IntOrString,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Tls {
    termination: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    insecure_edge_termination_policy: Option<&'static str>,
}

impl Route {
    chain!(RouteSpec);
    metadata!();

    pub fn new(name: &str, service: &str) -> Self {
        let to = Backend {
            kind: kinds::SERVICE.name,
            name: service.into(),
            weight: None,
        };
        Self {
            name: name.into(),
            metadata: ObjectMeta::default(),
            spec: RouteSpec {
                to,
                ..Default::default()
            },
        }
    }

    pub fn host(self, host: &str) -> Self {
        self.change(|spec| spec.host = Some(host.into()))
    }

    pub fn target_port(self, port: impl Into<NumberOrText>) -> Self {
        let target_port = port.into().0;
        self.change(|spec| spec.port = Some(Port { target_port }))
    }

    pub fn weight(self, weight: u16) -> Self {
        self.change(|spec| spec.to.weight = Some(weight))
    }

    /// The router passes TLS through to the pods, and refuses plain HTTP.
    pub fn passthrough(self) -> Self {
        self.tls("passthrough", Some("None"))
    }

    /// The router ends TLS, and starts it again towards the pods.
    pub fn reencrypt(self) -> Self {
        self.tls("reencrypt", None)
    }

    /// The router sends each connection to the next pod, so that a client sticks to none.
    pub fn round_robin(self) -> Self {
        self.annotate("haproxy.router.openshift.io/balance", "roundrobin")
    }

    pub fn finish(self) -> Manifest {
        manifest(kinds::ROUTE, &self.name, &self.metadata, &self.spec)
    }

    /// For what [`Self::passthrough`] and [`Self::reencrypt`] do not cover.
    pub fn tls(mut self, termination: &'static str, plain_http: Option<&'static str>) -> Self {
        self.spec.tls = Some(Tls {
            termination,
            insecure_edge_termination_policy: plain_http,
        });
        self
    }
}

into_object!(Route);
