//! The HostedControlPlane that a HostedCluster stands for.

use hostplane_api::control_plane::{Dns, LocalReference, PlatformKind};
use hostplane_api::hosted_cluster::{CLUSTER, SCOPE, Spec};
use hostplane_api::hypershift;
use hostplane_api::providers::AWS_IDENTITY;
use hostplane_api::upkeep::{BACKUP, GUARDED, RECORDS, SERVICES, TRUSTED_SECRETS};
use hostplane_api::views::Labels;
use hostplane_control_plane::annotations::PREFIX;
use hostplane_engine::{Live, Manifest, kinds, to_json};
use serde::Serialize;
use serde_json::{Map, Value};

use crate::references::{self, Reference};
use crate::{namespace, views};

/// The fields of the spec that both kinds have.
pub const SHARED_FIELDS: &str = "additionalTrustBundle auditWebhook autoNode autoscaling capabilities channel clusterID \
    configuration controllerAvailabilityPolicy dns etcd fips imageContentSources infraID \
    infrastructureAvailabilityPolicy issuerURL kubeAPIServerDNSName labels networking nodeSelector \
    olmCatalogPlacement operatorConfiguration pausedUntil platform pullSecret secretEncryption \
    serviceAccountSigningKey services sshKey tolerations updateService";

/// HyperShift's annotations that are meant for the control plane.
const MIRRORED: &str = "api-critical-priority-class aws-kms-provider-image aws-load-balancer-health-probe-mode \
    aws-load-balancer-subnets aws-load-balancer-target-node-labels aws-machine-public-ips \
    azure-load-balancer-health-probe-mode certified-operators-catalog-image cleanup-cloud-resources \
    cluster-autoscaler-image community-operators-catalog-image control-plane-priority-class debug-deployments \
    disable-cluster-autoscaler disable-ignition-server disable-machine-management disable-pki-reconciliation \
    disable-profiling ensureexists-pullsecret-reconcile etcd-priority-class ibmcloud-kms-provider-image \
    ingress-controller-load-balancer-scope karpenter-provider-aws-image konnectivity-agent-image \
    konnectivity-server-image kube-apiserver-goaway-chance kube-apiserver-gogc kube-apiserver-gomemlimit \
    kube-apiserver-max-mutating-requests-inflight kube-apiserver-max-requests-inflight \
    kube-apiserver-service-account-token-max-expiration kube-apiserver-verbosity-level management-platform \
    olm-catalogs-is-registry-overrides portieris-image private-ingress-controller redhat-marketplace-catalog-image \
    redhat-operators-catalog-image request-serving-node-additional-selector restart-date restored-from-backup \
    shared-load-balancer-health-probe-path shared-load-balancer-health-probe-port topology";

const MIRRORED_PREFIXES: [&str; 4] = [
    PREFIX,
    "idpoverrides.hypershift.openshift.io/",
    "oauth.hypershift.openshift.io/login-url-override",
    "resource-request-override.hypershift.openshift.io/",
];
const MIRRORED_LABELS: &str = "api.openshift.com";

/// A HostedControlPlane as it should be.
#[derive(Serialize)]
pub struct Planned {
    metadata: Metadata,
    /// It is the user's, with empty values and unknown fields, so it stays JSON.
    pub spec: Value,
    /// What the spec names. It names the copies.
    #[serde(skip)]
    pub references: Vec<Reference>,
}

#[derive(Serialize)]
struct Metadata {
    name: String,
    namespace: String,
    labels: Labels,
    annotations: Labels,
}

impl Planned {
    pub fn manifest(&self) -> Manifest {
        Manifest::of(kinds::CONTROL_PLANE, &self.metadata.name, self)
    }

    /// For an annotation with commas between its items.
    pub fn add_to_list(&mut self, key: &str, item: &str) {
        let list = self.metadata.annotations.entry(key.into()).or_default();
        if !list.is_empty() {
            list.push(',');
        }
        list.push_str(item);
    }
}

/// The fields that a HostedCluster names otherwise, or may leave out.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Base<'a> {
    release_image: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    control_plane_release_image: Option<&'a str>,
    // An apply turns an object that it empties into null, which the schema refuses.
    dns: Dns,
    ssh_key: LocalReference,
}

pub fn project(hosted: &Live, parsed: &Spec) -> Planned {
    let mut spec = to_json(&Base {
        release_image: &parsed.release.image,
        control_plane_release_image: parsed
            .control_plane_release
            .as_ref()
            .map(|release| &*release.image),
        dns: Dns {
            base_domain: String::new(),
            base_domain_prefix: None,
            private_zone_id: None,
            public_zone_id: None,
        },
        ssh_key: LocalReference::default(),
    });
    for (field, value) in views::spec::<Map<String, Value>>(hosted) {
        if SHARED_FIELDS
            .split_whitespace()
            .any(|shared| shared == field)
        {
            spec[field] = value;
        }
    }
    if hosted.annotation(SERVICES).is_some() {
        spec["services"] = to_json(&parsed.services);
    }
    // To the control plane, machines that an agent installs are machines that just appear.
    if parsed.platform.kind == PlatformKind::Agent {
        spec["platform"]["type"] = to_json(&PlatformKind::None);
    }

    let subject = hosted.subject();
    let (mut annotations, mut labels) = (hosted.annotations(), hosted.labels());
    annotations.retain(|key, _| is_mirrored(key));
    annotations.insert(CLUSTER.into(), subject.to_string());
    labels.retain(|key, _| key.starts_with(MIRRORED_LABELS));
    labels.insert(GUARDED.into(), hosted.name().into());
    Planned {
        metadata: Metadata {
            namespace: namespace::name(&subject),
            name: subject.name,
            labels,
            annotations,
        },
        references: references::redirect(&mut spec),
        spec,
    }
}

fn is_mirrored(key: &str) -> bool {
    match key.strip_prefix(hypershift!("")) {
        Some(name) => key == SCOPE || MIRRORED.split_whitespace().any(|mirrored| mirrored == name),
        None => {
            !RECORDS.contains(&key)
                && ![AWS_IDENTITY, SERVICES, TRUSTED_SECRETS].contains(&key)
                && !key.starts_with(BACKUP)
                && MIRRORED_PREFIXES
                    .iter()
                    .any(|prefix| key.starts_with(prefix))
        }
    }
}
