//! What OpenShift's API servers, OAuth server and controllers share: a configuration file, a
//! kubeconfig and a certificate to serve with.

use anyhow::Context;
use hostplane_engine::{Manifest, kinds};
use hostplane_runtime::yaml;
use serde_json::{Value, json};

use crate::config::{Capability, Config};
use crate::objects;
use crate::workload::{Container, Volume};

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

/// `servingInfo`, for the certificate in `folder`.
pub fn serving(config: &Config, folder: &str) -> Value {
    json!({
        "certFile": format!("{folder}/tls.crt"),
        "keyFile": format!("{folder}/tls.key"),
        "minTLSVersion": config.tls.min_version,
        "cipherSuites": config.tls.cipher_suites,
        "maxRequestsInFlight": 0,
        "requestTimeoutSeconds": 0,
    })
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
    let limits = [
        "maximumFileRetentionDays",
        "maximumFileSizeMegabytes",
        "maximumRetainedFiles",
    ];
    let mut section = zeros(&limits);
    section["enabled"] = false.into();
    section
}

/// Numbers for which the program has defaults. They are spelled out because HyperShift's file has
/// them, and a file that reads differently would restart the pods on takeover.
pub fn zeros(fields: &[&str]) -> Value {
    fields.iter().map(|field| (*field, 0)).collect()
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
            !(field.is_null() || *field == json!([]) || *field == json!({}))
        }),
        Value::Array(items) => items.iter_mut().for_each(drop_unset),
        _ => {}
    }
}

/// The file as it is in the namespace. Null if there is none that can be read.
pub fn running(config: &Config, name: &str) -> Value {
    let text = config
        .live
        .text(&kinds::CONFIG_MAP.named(name), ENTRY)
        .unwrap_or_default();
    yaml::documents(&text)
        .ok()
        .and_then(|mut documents| documents.pop())
        .unwrap_or_default()
}

/// The spec of the guest's own `build` or `project` configuration, which hosted-cluster-config-operator
/// copies into the namespace. Null until it has.
pub fn observed(config: &Config, name: &str) -> anyhow::Result<Value> {
    let id = kinds::CONFIG_MAP.named(format!("observed-config-{name}"));
    if config.live.get(&id).is_none() {
        return Ok(Value::Null);
    }
    let documents =
        yaml::documents(&config.live.text(&id, "config")?).with_context(|| id.to_string())?;
    Ok(documents
        .first()
        .map_or(Value::Null, |object| object["spec"].clone()))
}

/// The guest's own image registry, if it has one.
pub fn internal_registry(config: &Config) -> Option<&'static str> {
    config
        .has(Capability::ImageRegistry)
        .then_some("image-registry.openshift-image-registry.svc:5000")
}
