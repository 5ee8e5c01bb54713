//! Whether a cluster may take the release, as far as the management cluster can tell.

use hostplane_api::hosted_cluster::VALIDITY;
use hostplane_api::upgrade::Upgrade;
use hostplane_api::upkeep::{HIBERNATE, PINNED_IMAGE, UP_TO_DATE};
use hostplane_control_plane::tenancy;
use hostplane_engine::{Blocked, Live, conditions, kinds};
use hostplane_release::Profile;

use crate::turn::{Numbers, Turn, complaint};
use crate::{backup, pools};

/// A label. With the HostedCluster's own name, it hands that to the control-plane provider.
const CLUSTER_API_NAME: &str = "cluster.x-k8s.io/cluster-name";

/// A cluster that is merely unwell is waited for. It could not show whether the release is good.
pub fn check(turn: &Turn) -> Result<(), Blocked> {
    if let Some(obstacle) = obstacle(turn).or_else(|| rival(turn)) {
        return Err(Blocked::invalid(obstacle));
    }
    let (hosted, inside) = (&turn.hosted, turn.inside());
    let inside = turn.home.cluster.namespace(&inside);
    let is_its = tenancy::belongs_to(inside, &hosted.subject());
    let Some(completed) = turn.completed().filter(|_| is_its) else {
        return Err(Blocked::waiting("its first rollout"));
    };
    if turn.target() < Numbers::of(&completed.version) {
        let version = &completed.version;
        return Err(Blocked::invalid(format!(
            "it has {version}, which is newer"
        )));
    }
    hostplane_profile_kubernetes::check_move(inside, &completed.version, &turn.release)?;
    pools::check(turn)?;
    backup::check(turn)?;

    // A rollout that is stuck may be taken up again, or taken back.
    let is_settled = completed.image == hosted.spec.release.image;
    let degraded = hosted.condition("Degraded").filter(|found| found.is_true());
    match complaint(hosted, &["Available"]).or(degraded.map(|found| found.message)) {
        Some(why) if is_settled => Err(Blocked::waiting(format!("it to be well: {why}"))),
        _ => Ok(()),
    }
}

/// What only its user can put right.
fn obstacle(turn: &Turn) -> Option<String> {
    let (hosted, spec) = (&turn.hosted, &turn.hosted.spec);
    let owners = hosted.owners();
    Some(if Profile::of(&spec.release.image) != Profile::Kubernetes {
        "it is OpenShift".into()
    } else if let Some(owner) = owners.iter().find(|one| one.controller == Some(true)) {
        format!(
            "{} {} sets its release, so change the version there",
            owner.kind, owner.name
        )
    } else if hosted.label(CLUSTER_API_NAME) == Some(hosted.name()) {
        "its HostplaneControlPlane sets its release, so change the version there".into()
    } else if !spec.control_plane_release.image.is_empty() {
        "spec.controlPlaneRelease chooses its control plane's release".into()
    } else if hosted.annotation(HIBERNATE) == Some("true") {
        "it hibernates".into()
    } else if hosted.pause(conditions::now()).is_on() {
        "it is paused".into()
    } else if hosted.annotation(PINNED_IMAGE).is_some()
        && complaint(hosted, &[UP_TO_DATE]).is_some()
    {
        format!("its annotation {PINNED_IMAGE} names an older build, with which no pod can restart")
    } else {
        complaint(hosted, &VALIDITY)?
    })
}

/// Of two upgrades of one cluster, the earlier goes on.
fn rival(turn: &Turn) -> Option<String> {
    let (cluster, ours) = (turn.hosted.name(), turn.upgrade);
    let names = turn
        .home
        .mentioning(kinds::UPGRADE, &format!("\"{cluster}\""));
    let others = names.into_iter().filter(|name| name != ours.name());
    let mut others = others.filter_map(|name| turn.home.get(&kinds::UPGRADE.named(name)));
    let rival = others.find(|other: &Live<Upgrade>| {
        (other.created_at(), other.name()) < (ours.created_at(), ours.name())
            && other.is_under_way_for(cluster)
    })?;
    Some(format!(
        "{} is under way for it; `hostplane upgrade {cluster} --cancel` stops that",
        rival.id()
    ))
}
