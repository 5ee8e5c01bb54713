//! The namespace of a control plane.

use hostplane_api::hosted_cluster::{CLUSTER, control_plane_namespace};
use hostplane_api::upkeep::GUARDED;
use hostplane_api::{FieldError, hypershift};
use hostplane_control_plane::tenancy;
use hostplane_engine::object::{Fields, is_dns_name};
use hostplane_engine::{Cluster, Namespace, RequestError, Subject, kinds};
use serde_json::{Value, json};

const LONGEST_NAME: usize = 63;

pub fn name(hosted: &Subject) -> String {
    control_plane_namespace(&hosted.namespace, &hosted.name)
}

/// Whether the namespace is this cluster's, or can become so.
pub fn check(cluster: &Cluster, hosted: &Subject) -> Result<(), FieldError> {
    if let Some(owner) = tenancy::owner(cluster, &hosted.namespace) {
        let problem = format!(
            "it belongs to the control plane of HostedCluster {owner}, and goes with that; choose another"
        );
        return Err(FieldError::new("metadata.namespace", problem));
    }
    let name = name(hosted);
    let live = cluster.root().get(&kinds::NAMESPACE.named(&name));
    let problem = match (live, tenancy::owner(cluster, &name)) {
        _ if name.len() > LONGEST_NAME || !is_dns_name(&name) => {
            format!("is longer than {LONGEST_NAME} characters")
        }
        (None, _) => return Ok(()),
        (Some(live), _) if live.is_being_deleted() => "is still being deleted".into(),
        (_, Some(owner)) if owner == *hosted => return Ok(()),
        (_, Some(owner)) => format!("belongs to HostedCluster {owner}; choose another name"),
        (_, None) => format!(
            "exists already; choose another name, or hand it over with the annotation {CLUSTER}={hosted}"
        ),
    };
    Err(FieldError::new(
        "metadata.name",
        format!("the control plane's namespace, {name}, {problem}"),
    ))
}

/// Of two clusters that race for one name, only one can create it; the other gets a conflict.
pub async fn ensure(
    inner: Namespace<'_>,
    hosted: &Subject,
    pod_security: &str,
) -> Result<(), RequestError> {
    let root = inner.cluster.root();
    let mut wanted = mark(inner, hosted);
    let labels = &mut wanted["metadata"]["labels"];
    labels[GUARDED] = hosted.name.as_str().into();
    labels[hypershift!("hosted-control-plane")] = "true".into();
    labels["security.openshift.io/scc.podSecurityLabelSync"] = "false".into();
    // A cluster's owner chooses its images, so only an administrator may let them have more.
    let live = root
        .get(&kinds::NAMESPACE.named(inner.name))
        .unwrap_or_default();
    for (mode, level) in [
        ("enforce", pod_security),
        ("audit", "restricted"),
        ("warn", "restricted"),
    ] {
        let key = format!("pod-security.kubernetes.io/{mode}");
        labels[&key] = live.label(&key).unwrap_or(level).into();
    }
    if tenancy::belongs_to(inner, hosted) {
        root.ensure(kinds::NAMESPACE, wanted).await.map(drop)
    } else {
        root.create(kinds::NAMESPACE, wanted).await.map(drop)
    }
}

pub fn mark(inner: Namespace, hosted: &Subject) -> Value {
    json!({ "metadata": { "name": inner.name, "annotations": { CLUSTER: hosted.to_string() } } })
}
