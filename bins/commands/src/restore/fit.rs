//! Whether a backup's data suits a cluster that exists, which keeps its spec.

use anyhow::ensure;
use hostplane_backup::Contents;
use hostplane_engine::object::Fields;

use crate::restoring::check_can_begin;
use crate::upkeep::Kept;

/// The data would contradict a cluster in which these differ.
const MUST_AGREE: [&str; 3] = [
    "/networking/clusterNetwork",
    "/networking/serviceNetwork",
    "/issuerURL",
];
const ADVICE: &str = "delete the cluster, and restore without --force";

pub(super) async fn check(cluster: Kept<'_>, contents: &Contents) -> anyhow::Result<()> {
    let ((_, hosted), control_plane) = (
        Kept::find(cluster.management, cluster.name).await?,
        cluster.control_plane().await?,
    );
    check_can_begin(&hosted)?;
    ensure!(
        !control_plane.is_null(),
        "cluster {} has no control plane; {ADVICE}",
        cluster.name
    );
    for path in MUST_AGREE {
        let agrees = hosted["spec"].pointer(path) == contents.cluster["spec"].pointer(path);
        ensure!(
            agrees,
            "spec{} differs from the backup's; {ADVICE}",
            path.replace('/', ".")
        );
    }
    let running = control_plane["status"]["controlPlaneVersion"]["desired"]["version"].text();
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
