//! control-plane-pki-operator runs only where HyperShift has given it its rights.
//!
//! It needs HyperShift's CRDs, and cluster-wide rights to approve and sign certificate requests. Without them it ends
//! again and again, and the cluster never becomes Available. To hand them out, this operator would have to hold them
//! for every signer of the management cluster.

use anyhow::Context;
use hostplane_api::hypershift;
use hostplane_engine::{Namespace, kinds};

use crate::control_plane::Planned;

const COMPONENT: &str = "control-plane-pki-operator";
/// Both HyperShift's control-plane-operator and ours scale the components in this list to zero.
const STOPPED: &str = hypershift!("debug-deployments");

pub async fn stop_without_rights(
    inner: Namespace<'_>,
    control_plane: &mut Planned,
) -> anyhow::Result<()> {
    let id = kinds::CLUSTER_ROLE_BINDING.named(format!("{}-csr-signer", inner.name));
    let binding = inner.cluster.root().fetch::<()>(&id).await;
    if binding
        .with_context(|| format!("cannot read {id}"))?
        .is_none()
    {
        control_plane.add_to_list(STOPPED, COMPONENT);
    }
    Ok(())
}
