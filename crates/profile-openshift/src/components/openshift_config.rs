//! What OpenShift's API servers, OAuth server and controllers share: a configuration file, a
//! kubeconfig and a certificate to serve with.
//!
//! The files spell out zeros for which the programs have defaults. HyperShift's files have them, and
//! one that reads differently would restart the pods on takeover.

use anyhow::Context;
use hostplane_api::views::{self, View};
use hostplane_engine::{Manifest, kinds};
use hostplane_objects::{Container, Volume};
use hostplane_runtime::yaml;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::config::{Capability, Config};
use crate::objects;

pub const API_VERSION: &str = "openshiftcontrolplane.config.openshift.io/v1";
pub const FOLDER: &str = "/etc/kubernetes/config";
pub const FILE: &str = "/etc/kubernetes/config/config.yaml";
const ENTRY: &str = "config.yaml";

pub const KUBECONFIG_VOLUME: &str = "kubeconfig";
pub const KUBECONFIG: &str = "/etc/kubernetes/secrets/svc-kubeconfig/kubeconfig";

const AUDIT_POLICY_FOLDER: &str = "/etc/kubernetes/audit-config";

/// Gives it [`KUBECONFIG`], and the certificate in the Secret `certificate` under `folder`.
pub fn with_credentials(server: Container, certificate: &str, folder: &str) -> Container {
    let kubeconfig = Volume::secret("service-network-admin-kubeconfig").named(KUBECONFIG_VOLUME);
    server
        .mount(kubeconfig, KUBECONFIG.trim_end_matches("/kubeconfig"))
        .mount(Volume::secret(certificate).named("serving-cert"), folder)
}

/// What is `None` here is left out of the file.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ServingInfo {
    pub bind_address: Option<String>,
    pub bind_network: Option<&'static str>,
    pub cert_file: String,
    pub key_file: String,
    #[serde(rename = "clientCA")]
    pub client_ca: Option<String>,
    pub named_certificates: Option<Vec<NamedCertificate>>,
    #[serde(rename = "minTLSVersion")]
    pub min_tls_version: &'static str,
    pub cipher_suites: Vec<&'static str>,
    pub max_requests_in_flight: u16,
    pub request_timeout_seconds: u16,
}

impl ServingInfo {
    /// For the certificate in `folder`.
    pub fn new(config: &Config, folder: &str) -> Self {
        Self {
            bind_address: None,
            bind_network: None,
            cert_file: format!("{folder}/tls.crt"),
            key_file: format!("{folder}/tls.key"),
            client_ca: None,
            named_certificates: None,
            min_tls_version: config.tls.min_version,
            cipher_suites: config.tls.cipher_suites.clone(),
            max_requests_in_flight: 0,
            request_timeout_seconds: 0,
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct NamedCertificate {
    names: Option<Vec<String>>,
    cert_file: String,
    key_file: String,
}

impl NamedCertificate {
    pub fn new(folder: &str, names: Option<Vec<String>>) -> Self {
        Self {
            names,
            cert_file: format!("{folder}/tls.crt"),
            key_file: format!("{folder}/tls.key"),
        }
    }

    pub fn of_users(config: &Config) -> Vec<Self> {
        let all = &config
            .spec
            .configuration
            .api_server
            .serving_certs
            .named_certificates;
        all.iter()
            .enumerate()
            .map(|(index, one)| Self::new(&Self::folder(index), Some(one.names.clone())))
            .collect()
    }

    /// That of the user's certificate with this index in the spec.
    pub fn folder(index: usize) -> String {
        format!("/etc/kubernetes/certs/named-{}", index + 1)
    }
}

/// Where a server writes its audit log, and by which policy.
pub struct AuditLog {
    pub volume: &'static str,
    pub folder: &'static str,
    /// The ConfigMap.
    pub policy: &'static str,
    pub webhook_volume: &'static str,
}

impl AuditLog {
    /// Names without dashes, and values.
    pub fn flags(&self, config: &Config) -> Vec<(&'static str, String)> {
        let mut flags = vec![
            ("audit-log-format", "json".into()),
            ("audit-log-maxbackup", "1".into()),
            ("audit-log-maxsize", "10".into()),
            (
                "audit-log-path",
                format!("{}/{}", self.folder, super::audit::LOG),
            ),
            (
                "audit-policy-file",
                format!("{AUDIT_POLICY_FOLDER}/{}", super::audit::POLICY),
            ),
        ];
        flags.append(&mut super::audit::webhook_flags(config));
        flags
    }

    pub fn pass_flags(&self, config: &Config, server: Container) -> Container {
        self.flags(config)
            .into_iter()
            .fold(server, |server, (name, value)| server.flag(name, value))
    }

    pub fn mount(&self, config: &Config, server: Container) -> Container {
        super::audit::mount_webhook(config, server, self.webhook_volume)
            .mount(
                Volume::config_map(self.policy).named("audit-config"),
                AUDIT_POLICY_FOLDER,
            )
            .mount(Volume::empty(self.volume), self.folder)
            .working_dir(self.folder)
    }
}

/// `auditConfig`. The flags take its place.
pub fn no_audit_section() -> Value {
    json!({
        "enabled": false,
        "maximumFileRetentionDays": 0,
        "maximumFileSizeMegabytes": 0,
        "maximumRetainedFiles": 0,
    })
}

/// The file is JSON, which no user's text can make ambiguous as YAML.
pub fn config_map(name: &str, mut file: Value) -> Manifest {
    drop_unset(&mut file);
    objects::config_map(name, &[(ENTRY, &format!("{file:#}\n"))])
}

/// To Go, an empty list or section is not the same as none: an empty list of allowed registries allows
/// no import. Empty text stays, since it may be the value of a label.
fn drop_unset(value: &mut Value) {
    match value {
        Value::Object(fields) => fields.retain(|_, field| {
            drop_unset(field);
            match field {
                Value::Null => false,
                Value::Array(items) => !items.is_empty(),
                Value::Object(fields) => !fields.is_empty(),
                _ => true,
            }
        }),
        Value::Array(items) => items.iter_mut().for_each(drop_unset),
        _ => {}
    }
}

/// The file as it is in the namespace. It is empty if there is none that can be read.
pub fn running<V: View>(config: &Config, name: &str) -> V {
    let text = config
        .live
        .text(&kinds::CONFIG_MAP.named(name), ENTRY)
        .unwrap_or_default();
    let documents = yaml::documents(&text).unwrap_or_default();
    documents.last().map(views::read).unwrap_or_default()
}

/// The spec of the guest's own `build` or `project` configuration, which hosted-cluster-config-operator
/// copies into the namespace. It is empty until then.
pub fn observed<V: View>(config: &Config, name: &str) -> anyhow::Result<V> {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Object<S: Default> {
        spec: S,
    }

    let id = kinds::CONFIG_MAP.named(format!("observed-config-{name}"));
    if !config.live.has(&id) {
        return Ok(V::default());
    }
    let documents =
        yaml::documents(&config.live.text(&id, "config")?).with_context(|| id.to_string())?;
    let object: Object<V> = documents.first().map(views::read).unwrap_or_default();
    Ok(object.spec)
}

/// The guest's own image registry, if it has one.
pub fn internal_registry(config: &Config) -> Option<&'static str> {
    config
        .has(Capability::ImageRegistry)
        .then_some("image-registry.openshift-image-registry.svc:5000")
}
