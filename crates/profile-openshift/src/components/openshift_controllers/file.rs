//! The OpenShiftControllerManagerConfig.

use serde::Deserialize;
use serde_json::{Value, json};

use super::{CERTIFICATE_FOLDER, CLIENT_CA_FOLDER, PORT};
use crate::components::openshift_config::{self, ServingInfo};
use crate::components::spec::unless_empty;
use crate::config::{Capability, Config};
use crate::context::Context;

const POLICY_PORT: u16 = 10357;

/// What differs between the three managers. Whatever is empty is left out of the file.
#[derive(Default)]
pub struct File {
    serving: Option<ServingInfo>,
    feature_gates: Vec<String>,
    lease: Option<&'static str>,
    ingress_range: Option<String>,
    deployer_image: Option<String>,
    builder_image: Option<String>,
    builds: Builds,
    internal_registry: Option<&'static str>,
    registry_hostnames: Vec<String>,
    controllers: Vec<String>,
}

/// The guest's own configuration of builds.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Builds {
    build_defaults: BuildDefaults,
    build_overrides: BuildOverrides,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct BuildDefaults {
    env: Value,
    image_labels: Value,
    resources: Value,
    git_proxy: Option<Proxy>,
    default_proxy: Proxy,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct BuildOverrides {
    force_pull: Value,
    image_labels: Value,
    node_selector: Value,
    tolerations: Value,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Proxy {
    http_proxy: String,
    https_proxy: String,
    no_proxy: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Running {
    controllers: Vec<String>,
}

impl File {
    /// `config_map` holds the file that is running.
    pub fn of_general(cx: &Context, config_map: &str) -> anyhow::Result<Self> {
        let controllers = match cx.has(Capability::ImageRegistry) {
            // hosted-cluster-config-operator writes this field when the guest's administrator removes the registry.
            true => openshift_config::running::<Running>(cx, config_map).controllers,
            false => vec![
                "*".into(),
                "-openshift.io/serviceaccount-pull-secrets".into(),
            ],
        };
        Ok(Self {
            feature_gates: cx.feature_gates()?,
            deployer_image: Some(cx.image("deployer")),
            builder_image: Some(cx.image("docker-builder")),
            builds: openshift_config::observed(cx, "build")?,
            internal_registry: openshift_config::internal_registry(cx),
            registry_hostnames: cx
                .spec
                .configuration
                .image
                .external_registry_hostnames
                .clone(),
            controllers,
            ..Self::of_monitored(cx, "openshift-master-controllers")
        })
    }

    pub fn of_monitored(config: &Config, lease: &'static str) -> Self {
        let ranges = config.external_ips().map(|ips| &ips.auto_assign_cidrs);
        Self {
            serving: Some(serving(config, PORT)),
            lease: Some(lease),
            ingress_range: ranges.and_then(|ranges| ranges.first().cloned()),
            ..Self::default()
        }
    }

    pub fn of_policy(config: &Config) -> anyhow::Result<Self> {
        Ok(Self {
            serving: Some(ServingInfo {
                bind_network: Some("tcp"),
                ..serving(config, POLICY_PORT)
            }),
            feature_gates: config.feature_gates()?,
            ..Self::default()
        })
    }

    pub fn into_json(self) -> Value {
        let Builds {
            build_defaults: defaults,
            build_overrides: overrides,
        } = self.builds;
        let for_git = |setting: fn(&Proxy) -> &str| {
            let own = setting(defaults.git_proxy.as_ref()?);
            unless_empty(own).or(unless_empty(setting(&defaults.default_proxy)))
        };
        json!({
            "apiVersion": openshift_config::API_VERSION,
            "kind": "OpenShiftControllerManagerConfig",
            "servingInfo": self.serving,
            "controllers": self.controllers,
            "featureGates": self.feature_gates,
            "build": {
                "imageTemplateFormat": { "format": self.builder_image, "latest": false },
                "buildDefaults": {
                    "env": defaults.env,
                    "imageLabels": defaults.image_labels,
                    "resources": defaults.resources,
                    "gitHTTPProxy": for_git(|proxy| &proxy.http_proxy),
                    "gitHTTPSProxy": for_git(|proxy| &proxy.https_proxy),
                    "gitNoProxy": for_git(|proxy| &proxy.no_proxy),
                },
                "buildOverrides": {
                    "forcePull": overrides.force_pull,
                    "imageLabels": overrides.image_labels,
                    "nodeSelector": overrides.node_selector,
                    "tolerations": overrides.tolerations,
                },
            },
            "deployer": { "imageTemplateFormat": { "format": self.deployer_image, "latest": false } },
            "dockerPullSecret": {
                "internalRegistryHostname": self.internal_registry,
                "registryURLs": self.registry_hostnames,
            },
            "ingress": { "ingressIPNetworkCIDR": self.ingress_range },
            "leaderElection": { "name": self.lease, "leaseDuration": "0s", "renewDeadline": "0s", "retryPeriod": "0s" },
            // The rest only asks for the defaults.
            "imageImport": {
                "disableScheduledImport": false,
                "maxScheduledImageImportsPerMinute": 0,
                "scheduledImageImportMinimumIntervalSeconds": 0,
            },
            "resourceQuota": { "concurrentSyncs": 0, "minResyncPeriod": "0s", "syncPeriod": "0s" },
            "network": { "vxlanPort": 0 },
            "securityAllocator": { "mcsLabelsPerProject": 0 },
        })
    }
}

fn serving(config: &Config, port: u16) -> ServingInfo {
    ServingInfo {
        bind_address: Some(format!("0.0.0.0:{port}")),
        client_ca: Some(format!("{CLIENT_CA_FOLDER}/ca.crt")),
        ..ServingInfo::new(config, CERTIFICATE_FOLDER)
    }
}
