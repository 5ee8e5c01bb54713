//! `hostplane rotate NAME join`, as far as a pool's tokens go.

use hostplane_api::join::ROTATE_JOIN;
use hostplane_api::workers::token::{GENERATED_AT, OLD_TOKEN, TOKEN};
use hostplane_engine::object::{Fields, encode_data, random_uuid};
use hostplane_engine::{Data, kinds};
use serde_json::json;

use crate::names;
use crate::pool::{Pool, secrets_of};

/// The request that the control plane has taken, and so its credentials carry.
pub fn request(pool: &Pool) -> Option<String> {
    let control_plane = pool
        .plane
        .get(&kinds::CONTROL_PLANE.named(pool.hosted_cluster.name()))?;
    control_plane.annotation(ROTATE_JOIN).map(Into::into)
}

/// Replaces each token from before the request, and keeps no old one.
pub async fn revoke_tokens(pool: &Pool<'_>) -> anyhow::Result<()> {
    let request = request(pool);
    for secret in secrets_of(pool.plane, &pool.key) {
        if names::is_token(secret.name()) && secret.annotation(ROTATE_JOIN) != request.as_deref() {
            let entries = Data::from([
                (TOKEN.into(), random_uuid()?.into()),
                (OLD_TOKEN.into(), Vec::new()),
            ]);
            let metadata =
                json!({ "annotations": { ROTATE_JOIN: request, GENERATED_AT: pool.now } });
            let patch =
                json!({ "metadata": metadata, "data": encode_data(kinds::SECRET, &entries) });
            pool.plane.patch(kinds::SECRET, &secret, patch).await?;
            tracing::info!(secret = secret.name(), "revoked its tokens, on request");
        }
    }
    Ok(())
}
