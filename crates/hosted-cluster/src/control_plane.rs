//! The HostedControlPlane that a HostedCluster stands for.

use hostplane_api::hosted_cluster::{CLUSTER, SCOPE, control_plane_namespace};
use hostplane_api::hypershift;
use hostplane_api::providers::AWS_IDENTITY;
use hostplane_api::upkeep::{BACKUP, GUARDED, RECORDS, TRUSTED_SECRETS};
use hostplane_control_plane::annotations::PREFIX;
use hostplane_control_plane::limits::{MEMORY_LIMITS, MemoryLimits};
use hostplane_engine::object::Fields;
use hostplane_engine::{Manifest, Subject, kinds};
use serde_json::{Map, Value, json};

/// The fields of the spec that both kinds have.
const SHARED_FIELDS: &str = "additionalTrustBundle auditWebhook autoNode autoscaling capabilities channel clusterID \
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

/// Its references still have the names that they have beside the HostedCluster.
pub fn project(hosted: &Value) -> Manifest {
    let source = &hosted["spec"];
    // An apply turns an object that it empties into null, which the schema refuses.
    let mut spec = json!({ "dns": { "baseDomain": "" }, "sshKey": { "name": "" }, "releaseImage": source["release"]["image"] });
    for field in SHARED_FIELDS
        .split_whitespace()
        .filter(|field| !source[field].is_null())
    {
        spec[field] = source[field].clone();
    }
    if let Some(image) = source["controlPlaneRelease"].get("image") {
        spec["controlPlaneReleaseImage"] = image.clone();
    }
    // To the control plane, machines that an agent installs are machines that just appear.
    if spec["platform"]["type"] == "Agent" {
        spec["platform"]["type"] = "None".into();
    }

    let mut annotations = selected(&hosted["metadata"]["annotations"], is_mirrored);
    annotations.insert(CLUSTER.into(), Subject::of(hosted).to_string().into());
    let mut labels = selected(&hosted["metadata"]["labels"], |key| {
        key.starts_with(MIRRORED_LABELS)
    });
    labels.insert(GUARDED.into(), hosted.name().into());
    let metadata = json!({
        "namespace": control_plane_namespace(hosted.namespace(), hosted.name()),
        "labels": labels,
        "annotations": annotations,
    });
    Manifest::new(
        kinds::CONTROL_PLANE,
        hosted.name(),
        json!({ "metadata": metadata, "spec": spec }),
    )
}

/// For the pods that this controller plans. A bad value is for the control plane to refuse.
pub fn memory_limits(hosted: &Value) -> MemoryLimits {
    hosted
        .annotation(MEMORY_LIMITS)
        .and_then(|text| text.parse().ok())
        .unwrap_or_default()
}

fn is_mirrored(key: &str) -> bool {
    match key.strip_prefix(hypershift!("")) {
        Some(name) => key == SCOPE || MIRRORED.split_whitespace().any(|mirrored| mirrored == name),
        None => {
            !RECORDS.contains(&key)
                && ![AWS_IDENTITY, TRUSTED_SECRETS].contains(&key)
                && !key.starts_with(BACKUP)
                && MIRRORED_PREFIXES
                    .iter()
                    .any(|prefix| key.starts_with(prefix))
        }
    }
}

fn selected(map: &Value, is_wanted: impl Fn(&str) -> bool) -> Map<String, Value> {
    let entries = map.as_object().into_iter().flatten();
    entries
        .filter(|(key, _)| is_wanted(key))
        .map(|(key, value)| (key.clone(), value.clone()))
        .collect()
}
