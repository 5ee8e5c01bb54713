//! Whether a backup's data suits a cluster that exists, which keeps its spec.

use anyhow::{Context, ensure};
use hostplane_api::control_plane::Networking;
use hostplane_api::views::ControlPlane;
use hostplane_backup::Contents;
use serde::Deserialize;

use crate::restoring::check_can_begin;
use crate::upkeep::NamedCluster;

/// The data would contradict a cluster in which these fields differ.
#[derive(Default, Deserialize)]
#[serde(default)]
struct MustAgree {
    spec: Spec,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    networking: Networking,
    #[serde(rename = "issuerURL")]
    issuer_url: String,
}

const ADVICE: &str = "delete the cluster, and restore without --force";

pub(super) async fn check(cluster: NamedCluster<'_>, contents: &Contents) -> anyhow::Result<()> {
    let ((_, hosted), control_plane) = (
        NamedCluster::find(cluster.management, cluster.name).await?,
        cluster.control_plane().await?,
    );
    check_can_begin(&hosted)?;
    let control_plane = control_plane
        .with_context(|| format!("cluster {} has no control plane; {ADVICE}", cluster.name))?;
    let [ours, theirs] = [
        hosted.view::<MustAgree>().spec,
        contents.cluster.view::<MustAgree>().spec,
    ];
    let (here, there) = (ours.networking, theirs.networking);
    for (field, agrees) in [
        (
            "networking.clusterNetwork",
            here.cluster_network == there.cluster_network,
        ),
        (
            "networking.serviceNetwork",
            here.service_network == there.service_network,
        ),
        ("issuerURL", ours.issuer_url == theirs.issuer_url),
    ] {
        ensure!(agrees, "spec.{field} differs from the backup's; {ADVICE}");
    }
    let running = control_plane
        .view::<ControlPlane>()
        .status
        .control_plane_version;
    let running = &running.unwrap_or_default().desired.version;
    let minor = |version: &str| version.split('.').nth(1)?.parse::<u32>().ok();
    let fits = minor(running)
        .zip(minor(&contents.version))
        .is_none_or(|(running, saved)| (saved..=saved + 1).contains(&running));
    ensure!(
        fits,
        "the backup is of {}, and the cluster runs {running}; {ADVICE}",
        contents.version
    );
    Ok(())
}
