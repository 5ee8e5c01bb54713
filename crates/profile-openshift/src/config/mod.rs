//! From a HostedControlPlane to a configuration that can work, and what follows from it.

mod access;
mod mirrors;
mod network;
mod validation;
pub mod written;

pub use hostplane_api::TlsProfile;
use hostplane_api::control_plane::{
    Authentication, AuthenticationType, AvailabilityPolicy, AwsPlatform, EtcdManagement,
    PlatformKind, Spec,
};
use hostplane_api::{hypershift, views};
use hostplane_control_plane::Settings;
use hostplane_control_plane::annotations::{Annotations, items};
use hostplane_control_plane::controller::restores::Told;
use hostplane_engine::{Blocked, Lister, Live, ObjectId, kinds};
use hostplane_runtime::yaml;
use serde::Deserialize;

pub use self::network::Network;
use crate::component::waiting;
use crate::publishing::Addresses;
use crate::{Environment, publishing};

pub const PULL_SECRET: &str = "pull-secret";

pub struct Config<'a> {
    /// The HostedControlPlane.
    pub object: &'a Live,
    pub name: &'a str,
    pub namespace: &'a str,
    pub spec: Spec,
    pub platform: PlatformKind,
    pub settings: &'a Settings,
    pub environment: &'a Environment,
    pub annotations: Annotations,
    pub network: Network,
    pub tls: TlsProfile,
    pub live: &'a dyn Lister,
    pub addresses: Addresses,
    /// `Some` once a restore needs `etcd-member` in etcd's pods.
    pub restores: Option<Told>,
}

/// The optional parts of OpenShift that have pods or certificates in the control plane.
#[derive(Clone, Copy, Debug)]
pub enum Capability {
    ImageRegistry,
    Ingress,
    NodeTuning,
}

impl<'a> Config<'a> {
    pub fn new(
        object: &'a Live,
        settings: &'a Settings,
        environment: &'a Environment,
        live: &'a dyn Lister,
    ) -> Result<Self, Blocked> {
        let mut config = Self::unchecked(object, settings, environment, live)?;
        validation::check(&config)?;
        config.addresses = publishing::observe(&config);
        Ok(config)
    }

    /// Without validation, which is the operator's, and without addresses.
    pub fn unchecked(
        object: &'a Live,
        settings: &'a Settings,
        environment: &'a Environment,
        live: &'a dyn Lister,
    ) -> Result<Self, Blocked> {
        let spec = Spec::of(object.json())?;
        Ok(Self {
            object,
            name: object.name(),
            namespace: object.namespace(),
            platform: spec.platform.kind,
            settings,
            environment,
            annotations: Annotations::of(object)?,
            network: Network::new(&spec.networking)?,
            tls: TlsProfile::new(
                &spec.configuration.api_server.tls(),
                "spec.configuration.apiServer.tlsSecurityProfile",
            )?,
            spec,
            live,
            addresses: Addresses::default(),
            restores: None,
        })
    }

    pub fn annotation(&self, key: &str) -> Option<&'a str> {
        self.object.annotation(key)
    }

    pub fn is(&self, platform: PlatformKind) -> bool {
        self.platform == platform
    }

    pub fn is_highly_available(&self) -> bool {
        self.spec.controller_availability_policy == AvailabilityPolicy::HighlyAvailable
    }

    pub fn has_managed_etcd(&self) -> bool {
        self.spec.etcd.management_type == EtcdManagement::Managed
    }

    /// An external OIDC provider takes the place of OpenShift's OAuth servers.
    pub fn has_oauth(&self) -> bool {
        self.authentication()
            .is_none_or(|chosen| chosen.kind != AuthenticationType::Oidc)
    }

    pub fn authentication(&self) -> Option<&Authentication> {
        self.spec.configuration.authentication.as_deref()
    }

    /// The block counts only if the platform is AWS.
    pub fn aws(&self) -> Option<&AwsPlatform> {
        self.spec.platform.aws.as_ref()
    }

    /// Whether pods can have further networks.
    pub fn has_multus(&self) -> bool {
        let operators = self.spec.operator_configuration.as_ref();
        let network = operators.and_then(|all| all.cluster_network_operator.as_ref());
        network.is_none_or(|network| network.disable_multi_network != Some(true))
    }

    pub fn has_ignition_server(&self) -> bool {
        !self.annotations.has_no_ignition_server
    }

    /// False if the user supplies every certificate and kubeconfig.
    pub fn manages_pki(&self) -> bool {
        !self.annotations.user_manages_pki
    }

    pub fn has(&self, capability: Capability) -> bool {
        let name = format!("{capability:?}");
        self.spec
            .capabilities
            .as_ref()
            .is_none_or(|capabilities| !capabilities.disabled.contains(&name))
    }

    /// Whether one of Kubernetes' programs may serve /debug/pprof.
    pub fn allows_profiling(&self, program: &str) -> bool {
        items(
            self.annotation(hypershift!("disable-profiling"))
                .unwrap_or_default(),
        )
        .all(|name| name != program)
    }

    pub fn cluster_id(&self) -> &str {
        self.spec.cluster_id.as_deref().unwrap_or_default()
    }

    /// That of the control plane's pods.
    pub fn release_image(&self) -> &str {
        let own = self.spec.control_plane_release_image.as_deref();
        own.filter(|image| !image.is_empty())
            .unwrap_or(&self.spec.release_image)
    }

    pub fn pull_secret(&self) -> anyhow::Result<Vec<u8>> {
        self.live.entry(
            &kinds::SECRET.named(PULL_SECRET),
            hostplane_api::PULL_SECRET_ENTRY,
        )
    }

    /// `NAME=true` and `NAME=false`, from the ConfigMap that featuregate-generator writes.
    pub fn feature_gates(&self) -> anyhow::Result<Vec<String>> {
        let id = feature_gate_config_map();
        let text = self
            .live
            .text(&id, "feature-gate.yaml")
            .map_err(|_| waiting(&id))?;
        let documents = yaml::documents(&text).map_err(|error| error.context(id.to_string()))?;
        let FeatureGate { status } = documents.first().map(views::read).unwrap_or_default();
        let gates = status.feature_gates.into_iter().next().unwrap_or_default();
        let enabled = gates
            .enabled
            .iter()
            .map(|gate| format!("{}=true", gate.name));
        let disabled = gates
            .disabled
            .iter()
            .map(|gate| format!("{}=false", gate.name));
        Ok(enabled.chain(disabled).collect())
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct FeatureGate {
    status: FeatureGateStatus,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct FeatureGateStatus {
    /// One for each version. The generator writes only the release's.
    feature_gates: Vec<Gates>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Gates {
    enabled: Vec<Gate>,
    disabled: Vec<Gate>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Gate {
    name: String,
}

pub fn feature_gate_config_map() -> ObjectId {
    kinds::CONFIG_MAP.named("feature-gate")
}
