//! The Prometheus operator's ServiceMonitors and PodMonitors.

use hostplane_engine::{Kind, Manifest, kinds};
use serde::Serialize;
use serde_json::Value;

use crate::fields::manifest;
use crate::{LabelSelector, ObjectMeta};

/// A monitor with one endpoint.
pub struct Monitor {
    kind: &'static Kind,
    name: String,
    metadata: ObjectMeta,
    spec: MonitorSpec,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct MonitorSpec {
    selector: LabelSelector,
    #[serde(skip_serializing_if = "Option::is_none")]
    namespace_selector: Option<Namespaces>,
    #[serde(skip_serializing_if = "Option::is_none")]
    endpoints: Option<[Endpoint; 1]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pod_metrics_endpoints: Option<[Endpoint; 1]>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Namespaces {
    match_names: [String; 1],
}

impl Monitor {
    metadata!();

    /// `kind` is a ServiceMonitor or a PodMonitor, of any API group.
    pub fn new(
        kind: &'static Kind,
        name: &str,
        selector: LabelSelector,
        endpoint: Endpoint,
    ) -> Self {
        let (endpoints, pod_metrics_endpoints) = match kind.name == kinds::POD_MONITOR.name {
            true => (None, Some([endpoint])),
            false => (Some([endpoint]), None),
        };
        Self {
            kind,
            name: name.into(),
            metadata: ObjectMeta::default(),
            spec: MonitorSpec {
                selector,
                namespace_selector: None,
                endpoints,
                pod_metrics_endpoints,
            },
        }
    }

    /// It looks for its targets in this namespace.
    pub fn in_namespace(mut self, namespace: &str) -> Self {
        let match_names = [namespace.into()];
        self.spec.namespace_selector = Some(Namespaces { match_names });
        self
    }

    pub fn finish(self) -> Manifest {
        manifest(self.kind, &self.name, &self.metadata, &self.spec)
    }
}

into_object!(Monitor);

/// Where and how Prometheus scrapes each target.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Endpoint {
    /// The name of the Service's port, or for a PodMonitor of the pod's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub port: Option<String>,
    /// For a ServiceMonitor, the name of the pod's port.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target_port: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scheme: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub interval: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tls_config: Option<Tls>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bearer_token_secret: Option<Entry>,
    /// A path in Prometheus' own pod.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bearer_token_file: Option<&'static str>,
    /// Applied to the target before it is scraped.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub relabelings: Option<Vec<Relabeling>>,
    /// Applied to each series.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub metric_relabelings: Option<Vec<Relabeling>>,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Tls {
    pub server_name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ca: Option<Source>,
    /// A path in Prometheus' own pod.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ca_file: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cert: Option<Source>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key_secret: Option<Entry>,
}

impl Tls {
    /// Trusts the authorities in an entry of a ConfigMap.
    pub fn trusting(server_name: &str, config_map: &str, key: &str) -> Self {
        let ca = Source {
            config_map: Some(Entry::new(config_map, key)),
            secret: None,
        };
        Self {
            server_name: server_name.into(),
            ca: Some(ca),
            ..Default::default()
        }
    }

    /// Shows the client certificate in these two entries of a Secret.
    pub fn client(self, secret: &str, certificate: &str, key: &str) -> Self {
        let cert = Source {
            config_map: None,
            secret: Some(Entry::new(secret, certificate)),
        };
        Self {
            cert: Some(cert),
            key_secret: Some(Entry::new(secret, key)),
            ..self
        }
    }
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Source {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub config_map: Option<Entry>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret: Option<Entry>,
}

/// One entry of a Secret or ConfigMap.
#[derive(Default, Serialize)]
pub struct Entry {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    pub key: String,
}

impl Entry {
    pub fn new(name: &str, key: &str) -> Self {
        Self {
            name: Some(name.into()),
            key: key.into(),
        }
    }
}

#[derive(Clone, Serialize)]
#[serde(
    tag = "action",
    rename_all = "lowercase",
    rename_all_fields = "camelCase"
)]
pub enum Relabeling {
    Keep {
        source_labels: Vec<&'static str>,
        regex: String,
    },
    Drop {
        source_labels: Vec<&'static str>,
        regex: String,
    },
    Replace {
        target_label: &'static str,
        replacement: String,
    },
    /// A user's rule, which is passed on unread.
    #[serde(untagged)]
    Given(Value),
}

impl Relabeling {
    /// Keeps only what matches. `labels` has spaces between them.
    pub fn keep(labels: &'static str, regex: &str) -> Self {
        Self::Keep {
            source_labels: labels.split(' ').collect(),
            regex: regex.into(),
        }
    }

    /// Drops what matches. `labels` has spaces between them.
    pub fn drop(labels: &'static str, regex: &str) -> Self {
        Self::Drop {
            source_labels: labels.split(' ').collect(),
            regex: regex.into(),
        }
    }

    pub fn set(target_label: &'static str, value: &str) -> Self {
        Self::Replace {
            target_label,
            replacement: value.into(),
        }
    }
}
