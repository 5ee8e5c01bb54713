//! The namespace of a control plane.

use hostplane_api::hosted_cluster::{CLUSTER, control_plane_namespace};
use hostplane_api::upkeep::GUARDED;
use hostplane_api::{FieldError, hypershift};
use hostplane_control_plane::tenancy;
use hostplane_engine::object::is_dns_name;
use hostplane_engine::{Cluster, Desired, Live, Namespace, Patch, Subject, kinds};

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
    check_name(hosted)?;
    let name = name(hosted);
    let live: Option<Live> = cluster.root().get(&kinds::NAMESPACE.named(&name));
    let problem = match (live, tenancy::owner(cluster, &name)) {
        (None, _) => return Ok(()),
        (Some(live), _) if live.is_being_deleted() => "is still being deleted".to_owned(),
        (_, Some(owner)) if owner == *hosted => return Ok(()),
        (_, Some(owner)) => format!("belongs to HostedCluster {owner}; choose another name"),
        (_, None) => format!(
            "exists already; choose another name, or hand it over with the annotation {CLUSTER}={hosted}"
        ),
    };
    Err(unusable(&name, &problem))
}

/// The part of [`check`] that needs no cluster.
pub fn check_name(hosted: &Subject) -> Result<(), FieldError> {
    match name(hosted) {
        name if name.len() <= LONGEST_NAME && is_dns_name(&name) => Ok(()),
        name => Err(unusable(
            &name,
            &format!("is longer than {LONGEST_NAME} characters"),
        )),
    }
}

fn unusable(name: &str, problem: &str) -> FieldError {
    let problem = format!("the control plane's namespace, {name}, {problem}");
    FieldError::new("metadata.name", problem)
}

/// Of two clusters that race for one name, only one can create it; the other gets a conflict.
pub async fn ensure(
    inner: Namespace<'_>,
    hosted: &Subject,
    pod_security: &str,
) -> anyhow::Result<()> {
    let labels = mark(hosted)
        .label(GUARDED, hosted.name.as_str())
        .label(hypershift!("hosted-control-plane"), "true")
        .label("security.openshift.io/scc.podSecurityLabelSync", "false");
    // A cluster's owner chooses its images, so only an administrator may let them have more.
    let levels = Patch::new()
        .label("pod-security.kubernetes.io/enforce", pod_security)
        .label("pod-security.kubernetes.io/audit", "restricted")
        .label("pod-security.kubernetes.io/warn", "restricted");
    let desired = Desired::new(kinds::NAMESPACE.named(inner.name))
        .always(labels)
        .defaults(levels);
    let root = inner.cluster.root();
    let ours = root
        .get(&desired.id)
        .filter(|_| tenancy::belongs_to(inner, hosted));
    root.ensure_from(ours, &desired).await.map(drop)
}

/// Says whose the namespace is.
pub fn mark(hosted: &Subject) -> Patch {
    Patch::new().annotation(CLUSTER, hosted.to_string().as_str())
}
