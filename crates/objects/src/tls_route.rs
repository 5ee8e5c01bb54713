use hostplane_engine::{Manifest, kinds};
use serde::Serialize;

use crate::ObjectMeta;
use crate::fields::manifest;

/// A TLSRoute of the Gateway API, from one Gateway to one Service.
pub struct TlsRoute {
    name: String,
    metadata: ObjectMeta,
    pub spec: TlsRouteSpec,
}

/// It spells out the CRD's defaults, since an apply replaces each of these lists whole.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct TlsRouteSpec {
    hostnames: Vec<String>,
    parent_refs: Vec<Parent>,
    rules: [Rule; 1],
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Parent {
    group: &'static str,
    kind: &'static str,
    namespace: String,
    name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    section_name: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Rule {
    backend_refs: [Backend; 1],
}

#[derive(Serialize)]
struct Backend {
    group: &'static str,
    kind: &'static str,
    name: String,
    port: u16,
    weight: u16,
}

impl TlsRoute {
    chain!(TlsRouteSpec);
    metadata!();

    /// `port` is the Service's.
    pub fn new(name: &str, service: &str, port: u16) -> Self {
        let backend = Backend {
            group: kinds::SERVICE.group,
            kind: kinds::SERVICE.name,
            name: service.into(),
            port,
            weight: 1,
        };
        Self {
            name: name.into(),
            metadata: ObjectMeta::default(),
            spec: TlsRouteSpec {
                hostnames: Vec::new(),
                parent_refs: Vec::new(),
                rules: [Rule {
                    backend_refs: [backend],
                }],
            },
        }
    }

    pub fn host(self, host: &str) -> Self {
        self.change(|spec| spec.hostnames.push(host.into()))
    }

    /// Without a listener, it attaches to each that allows it.
    pub fn gateway(self, namespace: &str, name: &str, listener: Option<&str>) -> Self {
        self.change(|spec| {
            spec.parent_refs.push(Parent {
                group: kinds::GATEWAY.group,
                kind: kinds::GATEWAY.name,
                namespace: namespace.into(),
                name: name.into(),
                section_name: listener.map(Into::into),
            });
        })
    }

    pub fn finish(self) -> Manifest {
        manifest(kinds::TLS_ROUTE, &self.name, &self.metadata, &self.spec)
    }
}

into_object!(TlsRoute);
