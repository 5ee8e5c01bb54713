//! Retiring the Secrets that no new machine will boot with.

use std::collections::BTreeSet;

use hostplane_api::workers::token::EXPIRES_AT;
use hostplane_engine::object::Fields;
use hostplane_engine::patch;
use hostplane_engine::{Namespace, kinds};
use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use crate::names;
use crate::pool::secrets_of;

/// Time for a machine that is already on its way to fetch its payload.
const GRACE: SignedDuration = SignedDuration::from_hours(2);

pub struct Sweep<'a> {
    pub plane: Namespace<'a>,
    pub pool_key: &'a str,
    /// The hashes whose Secrets stay as they are.
    pub live: BTreeSet<&'a str>,
    pub spares_user_data: bool,
    pub now: Timestamp,
}

impl Sweep<'_> {
    pub async fn run(&self) -> anyhow::Result<()> {
        let mut stale = secrets_of(self.plane, self.pool_key);
        stale.retain(|secret| !self.live.contains(names::hash_of(secret.name())));
        if stale.is_empty() {
            return Ok(());
        }
        let in_use = self.user_data_in_use();
        for secret in &stale {
            let name = secret.name();
            if names::is_token(name) && secret.annotation(EXPIRES_AT).is_none() {
                let expiry =
                    json!({ "metadata": { "annotations": { EXPIRES_AT: self.now + GRACE } } });
                patch::converge(self.plane, kinds::SECRET, secret, &expiry).await?;
            } else if names::is_user_data(name) && !self.spares_user_data && !in_use.contains(name)
            {
                patch::delete(self.plane, kinds::SECRET, secret).await?;
            }
        }
        Ok(())
    }

    /// Providers read a Machine's user data again, some even to delete it.
    fn user_data_in_use(&self) -> BTreeSet<String> {
        let (machines, sets) = (
            self.plane.list(kinds::MACHINE),
            self.plane.list(kinds::MACHINE_SET),
        );
        let active = sets
            .iter()
            .filter(|set| set["spec"]["replicas"] != 0)
            .map(|set| &set["spec"]["template"]);
        machines
            .iter()
            .chain(active)
            .map(|one| one["spec"]["bootstrap"]["dataSecretName"].text().into())
            .collect()
    }
}
