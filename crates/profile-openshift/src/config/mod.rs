//! From a HostedControlPlane to a configuration that can work, and what follows from it.

mod access;
mod mirrors;
mod network;
mod validation;

pub use hostplane_api::TlsProfile;
use hostplane_api::control_plane::{AvailabilityPolicy, EtcdManagement, PlatformKind, Spec};
use hostplane_api::{FieldError, hypershift};
use hostplane_control_plane::Settings;
use hostplane_control_plane::annotations::{Annotations, items};
use hostplane_engine::Blocked;
use hostplane_engine::object::Fields;
use hostplane_engine::{ObjectId, kinds};
use hostplane_runtime::yaml;
use serde::de::DeserializeOwned;
use serde_json::Value;

pub use self::network::Network;
use crate::component::waiting;
use crate::publishing::Addresses;
use crate::{Environment, publishing};
use hostplane_engine::Lister;

pub const PULL_SECRET: &str = "pull-secret";

pub struct Config<'a> {
    /// The HostedControlPlane.
    pub object: &'a Value,
    pub name: &'a str,
    pub namespace: &'a str,
    /// The fields that both profiles have. [`Self::field`] and [`Self::parse`] read the others.
    pub spec: Spec,
    pub platform: PlatformKind,
    pub settings: &'a Settings,
    pub environment: &'a Environment,
    pub annotations: Annotations,
    pub network: Network,
    pub tls: TlsProfile,
    pub live: &'a dyn Lister,
    pub addresses: Addresses,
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
        object: &'a Value,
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
        object: &'a Value,
        settings: &'a Settings,
        environment: &'a Environment,
        live: &'a dyn Lister,
    ) -> Result<Self, Blocked> {
        let spec: Spec = hostplane_api::parse(object, "spec")?;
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
        })
    }

    /// A field of the spec, such as `configuration.proxy`. Null if it is not set.
    pub fn field(&self, path: &str) -> &'a Value {
        path.split('.')
            .fold(&self.object["spec"], |value, key| &value[key])
    }

    /// The same as a type. An unset field counts as an empty object.
    pub fn parse<T: DeserializeOwned>(&self, path: &str) -> Result<T, FieldError> {
        hostplane_api::parse_at(self.field(path), &format!("spec.{path}"))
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
        self.field("configuration.authentication.type") != "OIDC"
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
        let gates = documents
            .first()
            .map_or(&Value::Null, |gate| &gate["status"]["featureGates"][0]);
        let listed = |state: &str, is_on: bool| {
            gates[state]
                .items()
                .iter()
                .map(move |gate| format!("{}={is_on}", gate["name"].text()))
        };
        Ok(listed("enabled", true)
            .chain(listed("disabled", false))
            .collect())
    }
}

pub fn feature_gate_config_map() -> ObjectId {
    kinds::CONFIG_MAP.named("feature-gate")
}
