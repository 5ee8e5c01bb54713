//! Retiring the Secrets that no new machine will boot with.

use std::collections::BTreeSet;

use hostplane_api::control_plane::PlatformKind;
use hostplane_api::node_pool::USER_DATA;
use hostplane_api::workers::token::EXPIRES_AT;
use hostplane_engine::{Lister, Live, Patch, Step, kinds};
use jiff::{SignedDuration, Timestamp};

use crate::pool::{Pool, Profile};
use crate::versions::{self, Minor};
use crate::views::{Group, Machine};
use crate::{machines, names};

/// Time for a machine that is already on its way to fetch its payload.
const GRACE: SignedDuration = SignedDuration::from_hours(2);

pub struct Sweep {
    /// The hashes whose Secrets stay as they are.
    pub live: BTreeSet<String>,
    pub spares_user_data: bool,
    pub now: Timestamp,
}

impl Sweep {
    /// For a pool that is on its way to the config with the hash `target`.
    pub fn of(pool: &Pool, target: &str) -> Self {
        let group = machines::live_group(pool).unwrap_or_default();
        // As it is saved, so that it never names a Secret that is gone.
        let offered = pool.object.annotation(USER_DATA).unwrap_or_default();
        let live = [
            target,
            names::hash_of(offered),
            names::hash_of(group.user_data()),
        ];
        // Before 4.16, the AWS provider cannot delete a machine whose user data is gone.
        let spares_user_data = pool.profile == Profile::OpenShift
            && pool.spec.platform.kind == PlatformKind::Aws
            && versions::reported(pool.hosted_cluster)
                .is_some_and(|version| version < Minor(4, 16));
        Self {
            live: live.map(String::from).into(),
            spares_user_data,
            now: pool.now,
        }
    }

    /// `secrets` are those of one pool.
    pub fn steps(&self, plane: &dyn Lister, mut secrets: Vec<Live>) -> Vec<Step> {
        secrets.retain(|secret| !self.live.contains(names::hash_of(secret.name())));
        if secrets.is_empty() {
            return Vec::new();
        }
        let (in_use, expiry) = (user_data_in_use(plane), (self.now + GRACE).to_string());
        let retire = |secret: &Live| {
            let name = secret.name();
            if names::is_token(name) && secret.annotation(EXPIRES_AT).is_none() {
                return Some(Step::update(
                    secret,
                    Patch::new().annotation(EXPIRES_AT, &*expiry),
                ));
            }
            (names::is_user_data(name) && !self.spares_user_data && !in_use.contains(name))
                .then(|| Step::delete(secret))
        };
        secrets.iter().filter_map(retire).collect()
    }
}

/// Providers read a Machine's user data again, some even to delete it.
fn user_data_in_use(plane: &dyn Lister) -> BTreeSet<String> {
    let machines = plane.list::<Machine>(kinds::MACHINE);
    let sets = plane.list::<Group>(kinds::MACHINE_SET);
    let active = sets.iter().filter(|set| set.spec.replicas != Some(0));
    let of_machines = machines
        .iter()
        .map(|machine| &*machine.spec.bootstrap.data_secret_name);
    of_machines
        .chain(active.map(|set| set.user_data()))
        .map(Into::into)
        .collect()
}
