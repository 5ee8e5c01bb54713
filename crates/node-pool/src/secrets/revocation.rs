//! `hostplane rotate NAME join`, as far as a pool's tokens go.

use hostplane_api::join::ROTATE_JOIN;
use hostplane_api::workers::token::{GENERATED_AT, OLD_TOKEN, TOKEN};
use hostplane_engine::{Data, Live, Patch, Step, kinds};

use crate::names;
use crate::pool::Pool;

/// Those of the pool's Secrets that hold a token from before the request.
pub fn due_for_revocation(pool: &Pool, mut secrets: Vec<Live>) -> Vec<Live> {
    secrets.retain(|secret| {
        names::is_token(secret.name())
            && secret.annotation(ROTATE_JOIN) != pool.revocation.as_deref()
    });
    secrets
}

/// Replaces the token, and keeps no old one.
pub fn revoke(pool: &Pool, secret: &Live, fresh_token: String) -> Step {
    let entries = Data::from([
        (TOKEN.into(), fresh_token.into()),
        (OLD_TOKEN.into(), Vec::new()),
    ]);
    let fields = Patch::new()
        .annotation(ROTATE_JOIN, pool.revocation.as_deref())
        .annotation(GENERATED_AT, &*pool.now.to_string())
        .data(kinds::SECRET, &entries);
    Step::update(secret, fields)
}
