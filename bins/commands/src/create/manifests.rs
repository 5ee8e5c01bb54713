//! The HostedCluster that the flags describe. It is valid under HyperShift's CRD too.

use anyhow::{Context, ensure};
use hostplane_api::annotations::{OF_CLUSTER, PREFIX};
use hostplane_api::control_plane::{
    AvailabilityPolicy, Dns, Etcd, EtcdManagement, EtcdStorage, EtcdVolume, LocalReference,
    ManagedEtcd, Networking, PlatformKind, PublishedService,
};
use hostplane_api::hosted_cluster::{ReleaseImage, SCOPE};
use hostplane_engine::{Manifest, kinds};
use hostplane_release::Profile;
use serde::Serialize;

use super::networks::{self, Networks};
use super::publishing::Publishing;
use super::secrets::Secrets;
use super::{pair, release_image};
use crate::management::in_namespace;

const DEFAULT_RELEASE: &str = "registry.k8s.io/kube-apiserver:v1.36.6";

#[derive(clap::Args)]
pub struct Design {
    /// REPOSITORY/kube-apiserver:vX.Y.Z, or an OpenShift release
    #[arg(long, value_name = "IMAGE", value_parser = release_image, default_value = DEFAULT_RELEASE)]
    pub release_image: String,
    #[command(flatten)]
    publishing: Publishing,
    /// Run several replicas of the control plane and of the add-ons; it takes three nodes
    #[arg(long)]
    highly_available: bool,
    #[command(flatten)]
    pub networks: Networks,
    /// The StorageClass of etcd's volumes [default: the management cluster's]
    #[arg(long, value_name = "NAME")]
    storage_class: Option<String>,
    /// The domain under which OpenShift names its routes
    #[arg(long, value_name = "DOMAIN", default_value = "example.com")]
    base_domain: String,
    /// An annotation for the HostedCluster; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = pair)]
    annotation: Vec<(String, String)>,
    /// For the operator that runs with this --scope
    #[arg(long)]
    scope: Option<String>,
}

/// Only what the flags say. The CRD's defaults fill in the rest.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Spec {
    release: ReleaseImage,
    platform: Platform,
    dns: Dns,
    controller_availability_policy: AvailabilityPolicy,
    infrastructure_availability_policy: AvailabilityPolicy,
    services: [PublishedService; 4],
    pull_secret: LocalReference,
    #[serde(skip_serializing_if = "Option::is_none")]
    ssh_key: Option<LocalReference>,
    #[serde(skip_serializing_if = "Option::is_none")]
    networking: Option<Networking>,
    #[serde(skip_serializing_if = "Option::is_none")]
    etcd: Option<Etcd>,
}

#[derive(Serialize)]
pub struct Platform {
    #[serde(rename = "type")]
    kind: PlatformKind,
}

impl Platform {
    /// The user boots the machines.
    pub const NONE: Self = Self {
        kind: PlatformKind::None,
    };
}

impl Design {
    pub fn hosted_cluster(
        &self,
        namespace: &str,
        name: &str,
        secrets: &Secrets,
    ) -> anyhow::Result<Manifest> {
        let availability = match self.highly_available {
            true => AvailabilityPolicy::HighlyAvailable,
            false => AvailabilityPolicy::SingleReplica,
        };
        let profile = Profile::of(&self.release_image);
        let mut networking = self.networks.spec(profile, self.publishing.ip_address())?;
        if self.publishing.is_by_gateway() {
            networking.api_server.advertise_address =
                Some(networks::proxy_address(&networking)?.to_string());
        }
        let spec = Spec {
            release: ReleaseImage {
                image: self.release_image.clone(),
            },
            platform: Platform::NONE,
            dns: Dns {
                base_domain: self.base_domain.clone(),
                base_domain_prefix: None,
                private_zone_id: None,
                public_zone_id: None,
            },
            controller_availability_policy: availability,
            infrastructure_availability_policy: availability,
            services: self.publishing.services(namespace, name, profile)?,
            pull_secret: secrets.pull.reference(),
            ssh_key: secrets.ssh.as_ref().map(|secret| secret.reference()),
            networking: Some(networking).filter(|given| *given != Networking::default()),
            etcd: self.storage_class.as_deref().map(etcd_on),
        };
        let mut cluster = Manifest::with_spec(kinds::HOSTED_CLUSTER, name, &spec);
        for (key, value) in self.publishing.annotations() {
            ensure!(
                self.annotation.iter().all(|(given, _)| given != key),
                "another flag sets the annotation {key}"
            );
            cluster = cluster.annotation(key, &value);
        }
        let annotations = self
            .annotation
            .iter()
            .map(|(key, value)| (key.as_str(), value));
        for (key, value) in annotations.chain(self.scope.iter().map(|scope| (SCOPE, scope))) {
            // A dry run's output is committed, and admission would refuse it only later.
            if let Some(name) = key.strip_prefix(PREFIX) {
                OF_CLUSTER
                    .check(name, value)
                    .with_context(|| format!("--annotation {key}"))?;
            }
            cluster = cluster.annotation(key, value);
        }
        Ok(in_namespace(cluster, namespace))
    }
}

fn etcd_on(storage_class: &str) -> Etcd {
    let storage = EtcdStorage {
        persistent_volume: EtcdVolume {
            storage_class_name: Some(storage_class.into()),
            size: None,
        },
        ..EtcdStorage::default()
    };
    Etcd {
        management_type: EtcdManagement::Managed,
        managed: ManagedEtcd { storage },
        unmanaged: None,
    }
}
