//! Deleting a HostplaneControlPlane, and with it the HostedCluster.

use hostplane_api::upkeep::CONFIRM_DELETION;
use hostplane_engine::{Blocked, Live, Namespace, Patch};

use crate::report::DELETING;
use crate::views::{Cluster, HostedCluster};

/// Takes the next step, and says why the HostedCluster is still there.
///
/// Cluster API deletes the control plane after the workers, and keeps the Cluster until it has gone.
/// So a Cluster that is being deleted confirms it, and a mistake with this one object does not.
pub async fn advance(
    home: Namespace<'_>,
    cluster: &Live<Cluster>,
    hosted: &Live<HostedCluster>,
) -> Result<(), Blocked> {
    let name = cluster.name();
    if !cluster.is_being_deleted() && hosted.annotation(CONFIRM_DELETION) != Some(name) {
        let message = format!(
            "the deletion is not confirmed, so the control plane runs on; deleting Cluster {name} destroys it; \
             to keep it, save this object, remove its finalizer, and create it again"
        );
        return Err(Blocked::invalid(message).with_reason("DeletionNotConfirmed"));
    }
    let confirmation = Patch::new().annotation(CONFIRM_DELETION, name);
    let mut hosted = hosted.clone();
    home.update(&mut hosted, &confirmation).await?;
    home.delete(&hosted).await?;
    let awaited = format!("the deletion of {}", hosted.id());
    Err(Blocked::waiting(awaited).with_reason(DELETING))
}
