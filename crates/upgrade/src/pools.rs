//! A cluster's pools, which follow its control plane one after the other.

use std::time::Duration;

use hostplane_api::node_pool::VALIDITY;
use hostplane_api::upgrade::Progress;
use hostplane_control_plane::tenancy;
use hostplane_engine::{Blocked, Live, conditions, joined};
use hostplane_release::Release;
use serde::Deserialize;

use crate::turn::{Image, Numbers, Turn, complaint};

/// How many minor versions a kubelet may be behind its API server.
const MAX_SKEW: u32 = 3;
const SUCCEEDED: &str = "ReconciliationSucceeded";

#[derive(Default, Deserialize)]
#[serde(default)]
struct Pool {
    spec: PoolSpec,
    status: PoolStatus,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PoolSpec {
    release: Image,
    platform: Platform,
    replicas: u32,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Platform {
    r#type: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PoolStatus {
    replicas: u32,
    /// That of its oldest kubelet.
    version: String,
}

impl Pool {
    /// Otherwise the user boots them, and the operator cannot replace them.
    fn has_machines(&self) -> bool {
        !matches!(self.spec.platform.r#type.as_str(), "None" | "IBMCloud")
    }

    fn specified(&self) -> Option<Numbers> {
        Numbers::of(self.spec.release.image.parse::<Release>().ok()?.version())
    }

    fn running(&self) -> Option<Numbers> {
        Numbers::of(&self.status.version)
    }

    /// One with a later patch keeps it.
    fn needs_release(&self, turn: &Turn) -> bool {
        self.specified() < turn.target()
    }
}

/// In the order of their names.
fn all(turn: &Turn) -> impl Iterator<Item = Live<Pool>> + use<> {
    let pools = tenancy::pools_of(turn.home, turn.hosted.name()).into_iter();
    pools
        .filter(|pool| !pool.is_being_deleted())
        .map(Live::with_view)
}

fn moving(turn: &Turn) -> impl Iterator<Item = Live<Pool>> + use<> {
    let may_move = !turn.spec.control_plane_only;
    all(turn).filter(move |_| may_move)
}

pub fn check(turn: &Turn) -> Result<(), Blocked> {
    let minor = turn.release.minor();
    for pool in all(turn) {
        let oldest = [pool.running(), pool.specified()]
            .into_iter()
            .flatten()
            .min();
        if let Some(Numbers(oldest, _)) = oldest
            && minor.saturating_sub(oldest) > MAX_SKEW
        {
            let problem = format!("1.{oldest} would be more than {MAX_SKEW} minor versions behind");
            return Err(about(&pool, Blocked::invalid(problem)));
        }
    }
    for pool in moving(turn) {
        let is_paused = pool.needs_release(turn) && pool.pause(conditions::now()).is_on();
        let paused = is_paused.then(|| "it is paused".into());
        if let Some(why) = paused.or_else(|| fault(&pool)) {
            return Err(about(&pool, Blocked::invalid(why)));
        }
    }
    Ok(())
}

/// A release that is only too new for the control plane is no fault, since the upgrade mends that.
fn fault(pool: &Live<Pool>) -> Option<String> {
    complaint(pool, &VALIDITY).filter(|_| complaint(pool, &["SupportedVersionSkew"]).is_none())
}

pub fn plan(turn: &Turn) -> Vec<String> {
    let describe = |pool: Live<Pool>| match pool.has_machines() {
        true => format!("new machines for pool {}", pool.name()),
        false => format!(
            "new user data for pool {}, whose machines you update",
            pool.name()
        ),
    };
    let pools = moving(turn).filter(|pool| pool.needs_release(turn));
    pools.map(describe).collect()
}

/// Succeeds once the last has moved. It multiplies `limit` by the machines of the one that is moving.
pub async fn upgrade(
    turn: &Turn<'_>,
    progress: &mut Progress,
    limit: &mut Duration,
) -> Result<(), Blocked> {
    let last = progress.pool.clone().unwrap_or_default();
    let remaining: Vec<_> = moving(turn).filter(|pool| *pool.name() >= *last).collect();
    for pool in remaining {
        let is_new = pool.name() != last;
        if pool.needs_release(turn) && !is_new {
            let image = &pool.spec.release.image;
            let problem = format!("somebody has changed its release to {image}");
            return Err(about(&pool, Blocked::invalid(problem)));
        }
        let outcome = if pool.needs_release(turn) {
            turn.set_release(&pool).await?;
            Err(Blocked::waiting(format!("pool {}", pool.name())))
        } else {
            await_pool(&pool)
        };
        if outcome.is_err() {
            progress.pool = Some(pool.name().into());
            progress.since.take_if(|_| is_new);
            if pool.has_machines() {
                *limit = limit.saturating_mul(pool.spec.replicas.max(pool.status.replicas).max(1));
            }
            return outcome;
        }
    }
    Ok(())
}

fn await_pool(pool: &Live<Pool>) -> Result<(), Blocked> {
    let seen = pool
        .condition(SUCCEEDED)
        .and_then(|found| found.observed_generation);
    if seen != pool.generation() {
        return Err(Blocked::waiting(format!("pool {}", pool.name())));
    } else if let Some(why) = fault(pool) {
        return Err(about(pool, Blocked::invalid(why)));
    }
    let updating = ["UpdatingVersion", "UpdatingConfig"].into_iter();
    let mut updating = updating.filter_map(|name| pool.condition(name).filter(|one| one.is_true()));
    let unfinished = match pool.has_machines() {
        true => complaint(pool, &[SUCCEEDED, "Ready"]).or(updating.next().map(|one| one.message)),
        // Without an ignition server there is no user data to wait for.
        false if complaint(pool, &["IgnitionEndpointAvailable"]).is_some() => None,
        false => complaint(pool, &[SUCCEEDED]),
    };
    unfinished.map_or(Ok(()), |why| Err(about(pool, Blocked::waiting(why))))
}

/// The machines that keep an older kubelet although the upgrade is done.
pub fn left_to_the_user(turn: &Turn) -> String {
    let is_behind = |pool: &Live<Pool>| {
        !pool.has_machines() && pool.running().is_some() && pool.running() < turn.target()
    };
    joined(moving(turn).filter(is_behind).map(|pool| {
        let (name, version) = (pool.name(), &pool.status.version);
        format!("the machines of pool {name} keep {version} until you update them")
    }))
}

fn about(pool: &Live<Pool>, why: Blocked) -> Blocked {
    why.about(format!("pool {}", pool.name()))
}
