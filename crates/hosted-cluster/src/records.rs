//! What a HostedCluster remembers, so that a control plane that is made again is the same one.

use hostplane_api::hosted_cluster::CLUSTER;
use hostplane_api::upkeep::{COMPLETED, ESTABLISHED_KEYS, NODE_PORTS};
use hostplane_engine::object::random_uuid;
use hostplane_engine::{Live, Manifest, Namespace, Patch, kinds};

use crate::identity::Ids;
use crate::plan::Plan;
use crate::report::Report;
use crate::views::PausedUntil;

/// Fills in the two IDs. It also copies the control plane's records of its keys and node ports to
/// the HostedCluster, where they outlive the control plane.
pub async fn complete(report: &mut Report<'_>, running: Option<&Live>) -> anyhow::Result<()> {
    let mut patch = Patch::new().spec(&Ids::completed(&report.object, running, random_uuid)?);
    if let Some(running) = running {
        patch = patch.annotation(ESTABLISHED_KEYS, running.annotation(ESTABLISHED_KEYS));
        if let Some(ports) = running.annotation(NODE_PORTS) {
            patch = patch.annotation(NODE_PORTS, ports);
        }
    }
    report.update(&patch).await
}

/// For an owner who may not read the control plane. Call this once the credentials are delivered:
/// a command that sees its request here tells the user to fetch the new kubeconfig.
pub async fn copy_requests(report: &mut Report<'_>, running: &Live) -> anyhow::Result<()> {
    let patch = Patch::new().annotation(COMPLETED, running.annotation(COMPLETED));
    report.update(&patch).await
}

/// A control plane that takes the place of a deleted one must miss the keys, and not make new ones,
/// and must ask for the same node ports. This is no apply, because the next apply would then remove
/// the records. That apply brings the other annotations, and ends the pause.
pub async fn recreate_with_keys(
    inner: Namespace<'_>,
    hosted: &Live,
    plan: &Plan,
) -> anyhow::Result<()> {
    let Some(keys) = hosted.annotation(ESTABLISHED_KEYS) else {
        return Ok(());
    };
    let paused_until = Some("true".into());
    let mut manifest = Manifest::with_spec(
        kinds::CONTROL_PLANE,
        hosted.name(),
        &plan.control_plane.spec,
    )
    .set(Patch::new().spec(&PausedUntil { paused_until }))
    .annotation(CLUSTER, &hosted.subject().to_string())
    .annotation(ESTABLISHED_KEYS, keys);
    if let Some(ports) = hosted.annotation(NODE_PORTS) {
        manifest = manifest.annotation(NODE_PORTS, ports);
    }
    inner.create::<()>(manifest).await.map(drop)
}
