//! The record of the requests that have been carried out, for which the commands wait.

use std::collections::BTreeMap;

use hostplane_api::join::TOKENS_ISSUED;
use hostplane_api::succession::{Keys, Stage};
use hostplane_api::upkeep::{
    ADDRESSES_MOVED, COMPLETED, Completed, ETCD_VOLUMES_RESIZED, MOVE_FORCED, PINNED_IMAGE,
    ROLLOUT_COMPLETE, rotated,
};
use hostplane_api::workers::ClusterSettings;
use hostplane_control_plane::annotations::exposure::fingerprint;
use hostplane_control_plane::controller::report::Report;
use hostplane_engine::{Live, Patch, kinds};

use super::succession;
use crate::Config;

/// The entries of the guest's ConfigMap that it answers, each with the annotation of its answer.
const ADMIN: (&str, &str) = (rotated::ADMIN, rotated::REVOKED);
const KEY: (&str, &str) = (rotated::ENCRYPTION_KEY, rotated::ENCRYPTED_WITH);

/// A cluster that was never asked for anything gets no record. `repin` asks with an empty one.
pub async fn record(report: &mut Report<'_>, config: &Config) -> anyhow::Result<()> {
    let asked = &config.annotations.upkeep;
    let noted = report.object.annotation(COMPLETED);
    let told = kinds::CONFIG_MAP.named(rotated::CONFIG_MAP);
    let told = report.namespace.get(&told).unwrap_or_default();
    let mut completed = Completed::read(noted);
    completed.encryption_key = answered(&told, KEY).or(completed.encryption_key);
    completed.join_token = completed.join_token.max(last_token(report));
    if report.holds(ROLLOUT_COMPLETE) {
        let revoked = answered(&told, ADMIN).and_then(|request| request.parse().ok());
        completed.admin = revoked.or(completed.admin);
        completed.certificates = asked.rotate_certificates;
        completed.join = asked.rotate_join;
        completed.highly_available = asked.is_highly_available;
    }
    for keys in Keys::ALL {
        let done =
            succession::present(report.namespace, keys).filter(|one| one.stage == Stage::Done);
        completed
            .keys
            .extend(done.and_then(|one| Some((keys, one.request?))));
    }
    if report.holds(ETCD_VOLUMES_RESIZED) {
        completed.etcd_volume_size = asked.etcd_volume_size.clone();
    }
    // `republish` asks for this record with the annotation.
    if report.object.annotation(MOVE_FORCED).is_some()
        && report.complaint(ADDRESSES_MOVED).is_none()
    {
        completed.publishing = Some(fingerprint(&config.spec.services, &report.object));
        completed.overlap = report
            .find(ADDRESSES_MOVED)
            .map(|one| one.message.clone())
            .unwrap_or_default();
    }
    if noted.is_none() && completed == Completed::default() {
        return Ok(());
    }
    if report.holds(ROLLOUT_COMPLETE) {
        completed.image = report.object.annotation(PINNED_IMAGE).map(Into::into);
    }
    let patch = Patch::new().annotation(COMPLETED, completed.to_text().as_str());
    report.update(&patch).await
}

/// The last request for a bootstrap token that the guest's operator has answered.
fn last_token(report: &Report) -> Option<u64> {
    let id = kinds::CONFIG_MAP.named(ClusterSettings::CONFIG_MAP);
    let settings: Live = report.namespace.get(&id)?;
    settings.annotation(TOKENS_ISSUED)?.parse().ok()
}

/// For a guest's operator of another build, which may give none of those answers. Every build
/// answers the question for retiring keys, and by then it has withdrawn the former authority and
/// written every Secret with the present key. So a new rotation asks that question too.
pub fn ask_any_build(told: &Live, entries: &mut BTreeMap<String, String>) {
    let rotations = [ADMIN, KEY].map(|(entry, _)| (entries.get(entry), told.entry_text(entry)));
    let has_news = rotations.iter().any(|(new, old)| *new != old.as_ref());
    let values = rotations
        .iter()
        .filter_map(|(new, _)| Some((*new)?.as_str()));
    let question = values.collect::<Vec<_>>().join("/");
    if !question.is_empty() && (has_news || told.entry(rotated::RETIRING).is_some()) {
        entries.entry(rotated::RETIRING.into()).or_insert(question);
    }
}

/// The entry's value, once the guest's operator has acted on it.
fn answered(told: &Live, (entry, answer): (&str, &str)) -> Option<String> {
    let is_answered = |entry, answer| {
        let question = told.entry_text(entry);
        question.is_some() && told.annotation(answer) == question.as_deref()
    };
    let is_done = is_answered(entry, answer) || is_answered(rotated::RETIRING, rotated::REWRITTEN);
    told.entry_text(entry).filter(|_| is_done)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn told(data: Value, annotations: Value) -> Live {
        let object = json!({ "metadata": { "annotations": annotations }, "data": data });
        Live::new(kinds::CONFIG_MAP, object)
    }

    #[test]
    fn only_the_answer_to_the_present_request_counts() {
        let admin = |answer| answered(&told(json!({ "admin": "7" }), answer), ADMIN);
        assert_eq!(admin(json!({})), None);
        assert_eq!(admin(json!({ rotated::REVOKED: "6" })), None);
        assert_eq!(admin(json!({ rotated::REWRITTEN: "7" })), None);
        assert_eq!(admin(json!({ rotated::REVOKED: "7" })), Some("7".into()));
    }

    #[test]
    fn another_build_is_asked_at_a_new_rotation_and_not_at_an_upgrade() {
        let ask = |before: Value| {
            let mut entries = [(rotated::ADMIN.into(), "7".into())].into();
            ask_any_build(&told(before, json!({})), &mut entries);
            entries
        };
        assert!(!ask(json!({ "admin": "7" })).contains_key(rotated::RETIRING));
        let asked = ask(json!({ "admin": "6", "retiring": "6" }));
        assert_eq!(ask(json!(asked)), asked);
        let after = |answer| told(json!(asked), json!({ rotated::REWRITTEN: answer }));
        assert_eq!(answered(&after("6"), ADMIN), None);
        assert_eq!(answered(&after("7"), ADMIN), Some("7".into()));
    }
}
