//! From a HostedControlPlane to a configuration that can work.

mod exposure;
mod fields;
mod images;
mod network;

mod references;
mod servers;
mod storage;
mod unused;

mod workers;

use std::time::Duration;

use hostplane_api::FieldError;
use hostplane_api::control_plane::{
    AuthenticationType, AvailabilityPolicy, OidcProvider, SecretEntry, ServiceName, Spec,
};
use hostplane_api::hosted_cluster::CLUSTER;
use hostplane_api::succession::Keys;
use hostplane_api::upkeep::{
    ETCD_MEMBERS, ETCD_VOLUME_SIZE, RECOVERY, ROTATE_ADMIN, ROTATE_CERTIFICATES,
};
use hostplane_control_plane::Settings;
use hostplane_control_plane::annotations::{self, Annotations};
use hostplane_control_plane::checks::{check_name, is_quantity, require};
use hostplane_engine::{Blocked, Live};

pub use self::images::{Images, forbidden_step};
pub use self::network::Network;
pub use self::references::{AUDIT_WEBHOOK_ENTRY, Reference};
use self::servers::Servers;
pub use self::storage::{Encryption, Storage};
use self::workers::Workers;
use crate::components::api_server;
pub use hostplane_control_plane::Publishing;
pub use hostplane_control_plane::names::KEY_ENTRY;

pub struct Config {
    pub(crate) name: String,
    pub namespace: String,
    pub(crate) spec: Spec,
    pub(crate) settings: Settings,
    pub(crate) annotations: Annotations,
    pub(crate) images: Images,
    pub(crate) network: Network,
    pub(crate) api_server: Publishing,
    /// Without it, the API server dials nodes and webhooks directly.
    pub(crate) tunnel: Option<Publishing>,
    /// Without it, no worker can be booted from user data.
    pub(crate) ignition: Option<Publishing>,
    pub(crate) storage: Storage,
    pub(crate) encryption: Encryption,
    /// It is a HostedCluster's, whose controller writes them.
    pub(crate) has_network_policies: bool,
    pub(crate) servers: Servers,
    pub(crate) workers: Workers,
    /// Empty unless those of the spec count.
    pub(crate) oidc_providers: Vec<OidcProvider>,
}

impl Config {
    /// Reports the first fault of each part of the spec, so that one edit can mend them all.
    pub fn new(object: &Live, settings: &Settings) -> Result<Self, Blocked> {
        let spec = Spec::of(object.json())?;
        let name = object.name().to_owned();
        let namespace = object.namespace().to_owned();
        let mut errors = Vec::new();
        let parts = (
            keep(Annotations::of(object), &mut errors),
            keep(Network::new(&spec.networking), &mut errors),
            keep(Publishing::of_api_server(&spec), &mut errors),
            keep(
                Publishing::of(&spec.services, ServiceName::Konnectivity),
                &mut errors,
            ),
            keep(
                Publishing::of(&spec.services, ServiceName::Ignition),
                &mut errors,
            ),
            keep(Storage::new(&spec.etcd), &mut errors),
            keep(
                Encryption::new(spec.secret_encryption.as_ref()),
                &mut errors,
            ),
            keep(Servers::new(&spec), &mut errors),
            keep(fields::check(&name, &namespace, &spec), &mut errors),
        );
        let (
            Some(annotations),
            Some(network),
            Some(api_server),
            Some(tunnel),
            Some(ignition),
            Some(storage),
            Some(encryption),
            Some(servers),
            Some(()),
        ) = parts
        else {
            return Err(Blocked::from(errors));
        };
        let ignition = ignition.filter(|_| !annotations.has_no_ignition_server);
        let images = Images::new(&spec, &annotations, settings)?;
        let config = Self {
            workers: Workers::new(object, &spec),
            oidc_providers: oidc_providers(&spec, &annotations),
            has_network_policies: object.annotation(CLUSTER).is_some(),
            servers,
            name,
            namespace,
            spec,
            settings: settings.clone(),
            annotations,
            images,
            network,
            api_server,
            tunnel,
            ignition,
            storage,
            encryption,
        };
        for Reference { field, object, .. } in config.references() {
            check_name(&field, &object.name)?;
        }
        config.check_exposure()?;
        config.check_upkeep()?;
        config.check_flags()?;
        Ok(config)
    }

    /// A request that would have no effect is refused.
    fn check_upkeep(&self) -> Result<(), FieldError> {
        let Self {
            annotations:
                Annotations {
                    upkeep,
                    user_manages_pki,
                    ..
                },
            ..
        } = self;
        let unless = |is_set: bool, key, holds: bool, problem| {
            require(!is_set || holds, &annotations::field(key), problem)
        };
        let is_managed = matches!(self.storage, Storage::Managed { .. });
        let unmanaged = "it needs a managed etcd";
        unless(
            upkeep.etcd_members.is_some(),
            ETCD_MEMBERS,
            is_managed,
            unmanaged,
        )?;
        unless(
            upkeep.etcd_members == Some(1),
            ETCD_MEMBERS,
            !self.is_highly_available(),
            "a HighlyAvailable control plane has 3",
        )?;
        unless(
            upkeep.etcd_volume_size.is_some(),
            ETCD_VOLUME_SIZE,
            is_managed,
            unmanaged,
        )?;
        let recovers = upkeep.automatic_recovery().is_some();
        unless(recovers, RECOVERY, is_managed, unmanaged)?;
        unless(
            recovers,
            RECOVERY,
            self.has_network_policies,
            "it needs a HostedCluster",
        )?;
        let theirs = "the certificates are yours, by disable-pki-reconciliation";
        for keys in upkeep.rotate_keys.keys() {
            unless(true, keys.request(), !user_manages_pki, theirs)?;
        }
        unless(
            upkeep.rotate_keys.contains_key(&Keys::SigningKey),
            Keys::SigningKey.request(),
            self.own_signing_key().is_none(),
            "the key is yours, by spec.serviceAccountSigningKey",
        )?;
        unless(
            upkeep.rotate_admin.is_some(),
            ROTATE_ADMIN,
            !user_manages_pki,
            theirs,
        )?;
        unless(
            upkeep.rotate_certificates.is_some(),
            ROTATE_CERTIFICATES,
            !user_manages_pki,
            theirs,
        )
    }

    /// The API server does not start with both of a pair.
    fn check_flags(&self) -> Result<(), FieldError> {
        let flags = self.annotations.flags_of(api_server::NAME);
        let pairs = [
            ("authorization-config", "authorization-mode"),
            ("authorization-config", "authorization-webhook-"),
            ("authentication-config", "oidc-"),
        ];
        for (file, start) in pairs
            .into_iter()
            .filter(|(file, _)| self.annotations.has_flag(api_server::NAME, file))
        {
            if let Some(other) = flags.iter().find(|flag| flag.name().starts_with(start)) {
                let field = annotations::field("hostplane.dev/kube-apiserver-flags");
                return Err(FieldError::new(
                    field,
                    format!("--{file} excludes --{}", other.name()),
                ));
            }
        }
        Ok(())
    }

    pub(crate) fn is_highly_available(&self) -> bool {
        self.spec.controller_availability_policy == AvailabilityPolicy::HighlyAvailable
            || self.annotations.upkeep.is_highly_available
    }

    /// As `spec.platform.type` spells it.
    pub(crate) fn platform_name(&self) -> String {
        let name = hostplane_engine::to_json(&self.spec.platform.kind);
        name.as_str().unwrap_or_default().into()
    }

    pub(crate) fn admin_kubeconfig(&self) -> SecretEntry {
        let usual = || SecretEntry {
            name: "admin-kubeconfig".into(),
            key: "kubeconfig".into(),
        };
        self.spec.kubeconfig.clone().unwrap_or_else(usual)
    }

    pub(crate) fn bootstrap_lifetime(&self) -> Duration {
        self.annotations
            .bootstrap_lifetime
            .unwrap_or(Duration::from_hours(24))
    }

    pub(crate) fn custom_dns_name(&self) -> Option<&str> {
        self.spec
            .api_server_dns_name
            .as_deref()
            .filter(|name| !name.is_empty())
    }
}

/// The API server takes only one source of them, and the user's flags may be older than the effect of the field.
fn oidc_providers(spec: &Spec, annotations: &Annotations) -> Vec<OidcProvider> {
    let mut flags = annotations
        .flags_of(api_server::NAME)
        .iter()
        .map(|flag| flag.name());
    let has_flags = flags.any(|name| name.starts_with("oidc-") || name == "authentication-config");
    match spec.configuration.authentication.as_deref() {
        Some(chosen) if chosen.kind == AuthenticationType::Oidc && !has_flags => {
            chosen.oidc_providers.clone()
        }
        _ => Vec::new(),
    }
}

fn keep<T>(outcome: Result<T, FieldError>, errors: &mut Vec<FieldError>) -> Option<T> {
    outcome.map_err(|error| errors.push(error)).ok()
}
