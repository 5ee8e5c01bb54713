//! Replaces the authorities and the signing key, a stage at a time. The keys' Secrets say how far each has come.

use hostplane_api::succession::{
    Answer, Answers, Handover, KEY_STAGE, Keys, Part, RECORD, Stage, Succession,
};
use hostplane_api::upkeep::rotated;
use hostplane_control_plane::certificates::CA;
use hostplane_control_plane::controller::hibernation::Running;
use hostplane_control_plane::controller::report::Report;
use hostplane_control_plane::controller::restores;
use hostplane_control_plane::recipes::succession::Key;
use hostplane_control_plane::recipes::x509::credential;
use hostplane_engine::conditions::Finding;
use hostplane_engine::{Live, Namespace, Patch, kinds, to_json};
use hostplane_pki::Authority;
use hostplane_release::Image;
use jiff::{SignedDuration, Timestamp};

use super::servers;
use crate::components::{WORKLOADS, etcd};
use crate::{Config, Ways};

/// So long before an authority expires, all are replaced unasked.
const LEAD: SignedDuration = SignedDuration::from_hours(365 * 24);

/// It reads no token, and each restart of a single member is an outage.
pub const OF_ETCD: &[Keys] = &[Keys::Authorities];

enum Step {
    Enter(Succession),
    /// `None` for keys that were never replaced.
    Stay(Option<Finding>),
}

/// Returns whether a key has changed. Call this before the plan is applied, which must see all keys at one stage.
pub async fn advance(
    report: &mut Report<'_>,
    config: &Config,
    running: Running,
) -> anyhow::Result<bool> {
    if config.annotations.user_manages_pki {
        return Ok(false);
    }
    let (namespace, mut has_changed) = (report.namespace, false);
    // While no pod runs, a restore may be exchanging the keys.
    if running == Running::All {
        let steps = Keys::ALL.map(|keys| (keys, step(report, config, keys, running)));
        for (keys, step) in steps {
            let goal = match step {
                Step::Enter(next) => Some(next),
                Step::Stay(_) => present(namespace, keys),
            };
            if let Some(goal) = goal {
                has_changed |= bring_to(namespace, keys, goal, report.now).await?;
            }
        }
    }
    for keys in Keys::ALL {
        if let Step::Stay(finding) = step(report, config, keys, running) {
            report.set_or_remove(keys.condition(), finding);
        }
    }
    Ok(has_changed)
}

/// That of the key that has come furthest. An operator that was stopped may have left the others behind.
pub fn present(namespace: Namespace, keys: Keys) -> Option<Succession> {
    let all = secrets(namespace, keys);
    all.filter_map(|(_, secret)| Succession::read(secret.annotation(RECORD)))
        .max()
}

/// The value of [`KEY_STAGE`].
pub fn key_stage(namespace: Namespace, of: &[Keys]) -> Option<String> {
    let part = |keys| {
        let Succession { number, stage, .. } = present(namespace, keys)?;
        Some(format!("{keys:?}/{number}/{:?}", stage.of_pods()))
    };
    let parts: Vec<_> = of.iter().copied().filter_map(part).collect();
    (!parts.is_empty()).then(|| parts.join(" "))
}

/// What the guest is to be told. `None` while the control plane has no news for it.
pub fn handover(namespace: Namespace, config: &Config, ways: Option<&Ways>) -> Option<String> {
    let part = |keys| {
        let succession = present(namespace, keys)?;
        let Succession { number, stage, .. } = succession;
        Some((
            keys,
            Part {
                number,
                stage,
                is_forced: is_forced(config, keys, &succession),
            },
        ))
    };
    let handover = Handover {
        image: config.images.get(Image::RekeyKubelet)?,
        parts: Keys::ALL.into_iter().filter_map(part).collect(),
        addresses: ways.and_then(|ways| ways.last_move(config.annotations.upkeep.forces_move)),
    };
    let has_news = !handover.parts.is_empty() || handover.addresses.is_some();
    (has_news && unsettled(namespace).is_none()).then(|| to_json(&handover).to_string())
}

fn secrets(namespace: Namespace, keys: Keys) -> impl Iterator<Item = (Key, Live)> {
    Key::all_of(keys)
        .into_iter()
        .filter_map(move |key| Some((key, namespace.get(&key.id())?)))
}

fn is_forced(config: &Config, keys: Keys, succession: &Succession) -> bool {
    succession.is_forced_by(config.annotations.upkeep.cut_off.get(&keys).copied())
}

fn step(report: &Report, config: &Config, keys: Keys, running: Running) -> Step {
    let wait = |reason: &str, message: String| {
        Step::Stay(Some(Finding::new(false, reason.to_owned(), message)))
    };
    let last = present(report.namespace, keys);
    let under_way = last.filter(|last| last.stage != Stage::Done);
    let Some(succession) = under_way.or_else(|| due(report, config, keys, last)) else {
        return Step::Stay(last.map(|_| Finding::as_expected("")));
    };
    if restores::active(report.namespace).is_some() {
        return wait("Waiting", "it waits for the restore to end".into());
    } else if running != Running::All {
        return wait("Waiting", "it waits until the cluster is woken".into());
    } else if under_way.is_none() && !report.status.ready {
        return wait("Waiting", "it waits until the cluster is available".into());
    } else if under_way.is_none() {
        return Step::Enter(succession);
    }
    match (
        obstacle(report, config, keys, &succession),
        succession.stage.next(),
    ) {
        (None, Some(stage)) => Step::Enter(Succession {
            stage,
            ..succession
        }),
        (why, _) => wait(&format!("{:?}", succession.stage), why.unwrap_or_default()),
    }
}

/// The one to begin, if there is a new request or an authority is near its end.
fn due(
    report: &Report,
    config: &Config,
    keys: Keys,
    last: Option<Succession>,
) -> Option<Succession> {
    let (taken_up, now) = (last.and_then(|last| last.request), report.now);
    let request = config.annotations.upkeep.rotate_keys.get(&keys).copied();
    let overlap_until = match request.filter(|_| request != taken_up) {
        Some(_) => None,
        None if keys == Keys::Authorities => Some(overlap(&authorities(report.namespace)?, now)?),
        None => return None,
    };
    Some(Succession {
        number: now
            .as_second()
            .unsigned_abs()
            .max(last.map_or(0, |last| last.number + 1)),
        stage: Stage::Trusting,
        request: request.or(taken_up),
        overlap_until,
    })
}

fn authorities(namespace: Namespace) -> Option<Vec<Authority>> {
    let load = |(_, secret): (_, Live)| Authority::load(credential(&secret.data(), CA).ok()?).ok();
    secrets(namespace, Keys::Authorities).map(load).collect()
}

/// Half of the time that is left, once that is short. An authority that is short-lived, or that
/// another has signed, is its owner's choice, and ours would be no substitute.
fn overlap(authorities: &[Authority], now: Timestamp) -> Option<Timestamp> {
    let left = authorities
        .iter()
        .map(Authority::expires)
        .min()?
        .duration_since(now);
    let is_plain = |one: &Authority| {
        one.expires().duration_since(one.begins()) > LEAD * 2
            && one.has_signed(&one.credential().certificate)
    };
    (left < LEAD && authorities.iter().all(is_plain)).then(|| now.checked_add(left / 2).ok())?
}

/// Why the next stage cannot begin.
fn obstacle(
    report: &Report,
    config: &Config,
    keys: Keys,
    succession: &Succession,
) -> Option<String> {
    let purpose = match succession.stage {
        Stage::Trusting => "step 1 of 4, the control plane comes to trust the new keys",
        Stage::Signing => "step 2 of 4, the control plane moves to the new keys",
        Stage::Following => "step 3 of 4, the workers move to the new keys",
        Stage::Dropping | Stage::Done => "step 4 of 4, the old keys are dropped",
    };
    let of_guest = || {
        let told = report
            .namespace
            .get::<()>(&kinds::CONFIG_MAP.named(rotated::CONFIG_MAP))
            .unwrap_or_default();
        let answers = Answers::read(told.annotation(Answers::ANNOTATION)).keys;
        Answer::awaited_in(answers.get(&keys), succession.number, succession.stage)
            .filter(|_| succession.stage >= Stage::Following)
    };
    let of_people = || {
        let is_kept = succession.stage == Stage::Following && !is_forced(config, keys, succession);
        let until = succession
            .overlap_until
            .filter(|until| is_kept && report.now < *until)?;
        Some(format!(
            "earlier kubeconfigs work until {until:.0}, so fetch new ones"
        ))
    };
    let why = unsettled(report.namespace)
        .or_else(of_guest)
        .or_else(of_people)?;
    Some(format!("{purpose}: {why}"))
}

fn unsettled(namespace: Namespace) -> Option<String> {
    let is_behind = |name: &_| {
        let stage = key_stage(
            namespace,
            if *name == etcd::NAME {
                OF_ETCD
            } else {
                &Keys::ALL
            },
        );
        servers::is_behind(namespace, *name, KEY_STAGE, stage.as_deref())
    };
    let name = WORKLOADS.into_iter().find(is_behind)?;
    Some(format!("waiting for {name} to restart"))
}

/// Each key's entries and its record change in one write.
async fn bring_to(
    namespace: Namespace<'_>,
    keys: Keys,
    goal: Succession,
    now: Timestamp,
) -> anyhow::Result<bool> {
    let mut has_changed = false;
    for (key, mut secret) in Vec::from_iter(secrets(namespace, keys)) {
        let own =
            Succession::read(secret.annotation(RECORD)).filter(|own| own.number == goal.number);
        let mut stage = match own {
            Some(own) => own.stage.next(),
            // It was made since, for an add-on.
            None if goal.stage == Stage::Done => None,
            None => Some(Stage::Trusting),
        };
        let (before, mut after) = (secret.data(), None);
        while let Some(entered) = stage.filter(|stage| *stage <= goal.stage) {
            after = Some(key.enter(entered, after.unwrap_or_else(|| before.clone()), now)?);
            stage = entered.next();
        }
        if let Some(after) = after {
            let patch = Patch::new()
                .only_data(kinds::SECRET, &after, &before)
                .annotation(RECORD, &*to_json(&goal).to_string());
            namespace.update(&mut secret, &patch).await?;
            tracing::info!(object = %key.id(), stage = ?goal.stage, "being replaced");
            has_changed = true;
        }
    }
    Ok(has_changed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_long_lived_authority_in_its_last_year_is_replaced_unasked() {
        let now = Timestamp::constant(1_800_000_000, 0);
        let days = |count: i64| SignedDuration::from_hours(24 * count);
        let authority = |life, left| {
            Authority::lasting(days(life).unsigned_abs(), "a", "b", now - days(life - left))
                .unwrap()
        };
        assert_eq!(overlap(&[authority(3650, 366)], now), None);
        assert_eq!(
            overlap(&[authority(3650, 3000), authority(3650, 364)], now),
            Some(now + days(182))
        );
        assert_eq!(
            overlap(&[authority(365, 100), authority(3650, 364)], now),
            None
        );
    }
}
