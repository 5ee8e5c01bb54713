//! What makes a whole control plane invalid. A fault of one component holds up only that one.

use hostplane_api::FieldError;
use hostplane_api::control_plane::PlatformKind;
use hostplane_api::upkeep::RECORDS;
use hostplane_control_plane::Invalid;
use hostplane_control_plane::annotations::{self, SPREAD};
use hostplane_control_plane::limits::MEMORY_LIMITS;
use hostplane_reconcile::patch::is_empty;
use serde_json::Value;

use super::Config;

/// The fields that HyperShift 4.21 has, where a newer parent operator might add one.
const KNOWN_FIELDS: [(&str, &str); 4] = [
    (
        "",
        "additionalTrustBundle auditWebhook autoNode autoscaling capabilities channel clusterID configuration \
         controlPlaneReleaseImage controllerAvailabilityPolicy dns etcd fips imageContentSources infraID \
         infrastructureAvailabilityPolicy issuerURL kubeAPIServerDNSName kubeconfig labels networking nodeSelector \
         olmCatalogPlacement operatorConfiguration pausedUntil platform pullSecret releaseImage secretEncryption \
         serviceAccountSigningKey services sshKey tolerations updateService",
    ),
    (
        "configuration",
        "apiServer authentication featureGate image ingress network oauth operatorhub scheduler proxy",
    ),
    ("operatorConfiguration", "clusterNetworkOperator clusterVersionOperator ingressOperator"),
    ("networking", "apiServer clusterNetwork machineNetwork networkType serviceNetwork"),
];

pub fn check(config: &Config) -> Result<(), Invalid> {
    let mut errors: Vec<_> = unknown_fields(config).chain(foreign_annotations(config.object)).collect();
    if config.is(PlatformKind::Gcp) {
        errors.push(FieldError::new("spec.platform.type", "GCP is not implemented"));
    }
    errors.extend(hostplane_api::providers::KubeVirtCredentials::of(config.object).err());
    if !errors.is_empty() {
        return Err(Invalid::Fields(errors));
    }
    crate::publishing::check(config)?;
    crate::components::api_server::check(config)
}

fn unknown_fields(config: &Config) -> impl Iterator<Item = FieldError> {
    KNOWN_FIELDS.into_iter().flat_map(|(path, known)| {
        let (parent, dot) =
            if path.is_empty() { (&config.object["spec"], "") } else { (config.field(path), ".") };
        let set = parent.as_object().into_iter().flatten().filter(|(_, value)| !is_empty(value));
        set.filter(move |(name, _)| known.split(' ').all(|known| known != *name))
            .map(move |(name, _)| FieldError::new(format!("spec.{path}{dot}{name}"), "it is not implemented"))
    })
}

fn foreign_annotations(object: &Value) -> impl Iterator<Item = FieldError> {
    let keys = object["metadata"]["annotations"].as_object().into_iter().flatten().map(|(key, _)| key);
    keys.filter(|key| {
        key.starts_with(annotations::PREFIX)
            && ![SPREAD, MEMORY_LIMITS].contains(&key.as_str())
            && !RECORDS.contains(&key.as_str())
    })
    .map(|key| FieldError::new(annotations::field(key), "only a Kubernetes control plane has this setting"))
}
