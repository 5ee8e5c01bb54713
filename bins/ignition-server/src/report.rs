//! The entries `reason`, `message`, `served-format` and `payload` of a token Secret.
//!
//! Replicas can differ, and must not overwrite each other without end. So a success always replaces
//! a failure, while a failure or a payload that a replica has written once is not written again
//! over another replica's.

use std::time::{Duration, Instant};

use hostplane_api::workers::token::{
    FORMAT, MESSAGE, PAYLOAD, REASON, SERVED_FORMAT, UPGRADE_TYPE,
};
use hostplane_engine::{Blocked, Data, Namespace, Patch, kinds};
use hostplane_ignition::{decode, encode};

use crate::digest::Digest;
use crate::tokens::TokenSecret;

const SUCCESS: (&str, &str) = ("AsExpected", "Payload generated successfully");
const FAILURE: &str = "InvalidConfig";
/// The replica that did better may be gone by then.
const REPEAT_FAILURE_AFTER: Duration = Duration::from_mins(5);
const MAX_MESSAGE_BYTES: usize = 8 << 10;
/// The API server's limit.
const MAX_SECRET_BYTES: usize = 1 << 20;

/// What this replica has said about one Secret.
#[derive(Default)]
pub struct Reporter {
    failure: Option<(String, Instant)>,
    payload: Option<Digest>,
}

impl Reporter {
    pub async fn report(
        &mut self,
        namespace: Namespace<'_>,
        built_for: &TokenSecret,
        outcome: Result<&[u8], Blocked>,
    ) -> anyhow::Result<()> {
        // A build may take long, and the token may have been rotated meanwhile.
        let secret = TokenSecret::get(namespace, built_for.object.name());
        let Some(secret) = secret.filter(|secret| secret.object.uid() == built_for.object.uid())
        else {
            return Ok(());
        };
        let (changes, after) = self.changes(&secret, outcome, Instant::now());
        secret.updated(namespace, &changes).await?;
        *self = after;
        Ok(())
    }

    /// The patch of the Secret's data, and what has been said once it is written.
    fn changes(
        &self,
        secret: &TokenSecret,
        mut outcome: Result<&[u8], Blocked>,
        now: Instant,
    ) -> (Patch, Self) {
        let (mut changes, mut after) = (
            Data::new(),
            Self {
                failure: None,
                payload: self.payload,
            },
        );
        let mut set = |key: &str, value: &str| {
            if secret.entry(key) != value.as_bytes() {
                changes.insert(key.into(), value.into());
            }
        };
        let upgrade_type = secret.object.annotation(UPGRADE_TYPE);
        if let (Some("InPlace"), Ok(body)) = (upgrade_type, outcome.as_ref().copied()) {
            let (digest, stored) = (Some(Digest::of(&[body])), secret.entry(PAYLOAD));
            let is_news =
                digest != self.payload && !decode(stored).is_ok_and(|text| text.as_bytes() == body);
            match (stored.is_empty() || is_news).then(|| encode(body)) {
                Some(encoded) if encoded.len() > room_for_payload(secret) => {
                    outcome = Err(Blocked::failed(
                        "the payload is served, but does not fit into the Secret's 1 MiB",
                    ));
                }
                encoded => {
                    encoded.inspect(|encoded| set(PAYLOAD, encoded));
                    after.payload = digest;
                }
            }
        }
        match outcome {
            Ok(_) => {
                set(REASON, SUCCESS.0);
                set(MESSAGE, SUCCESS.1);
                set(
                    SERVED_FORMAT,
                    &String::from_utf8_lossy(secret.entry(FORMAT)),
                );
            }
            Err(Blocked { mut message, .. }) => {
                message.truncate(message.floor_char_boundary(MAX_MESSAGE_BYTES));
                let is_recent = |(said, at): &(String, Instant)| {
                    *said == message && now < *at + REPEAT_FAILURE_AFTER
                };
                after.failure = self
                    .failure
                    .clone()
                    .filter(|said| is_recent(said) && !secret.entry(REASON).is_empty());
                if after.failure.is_none() {
                    set(REASON, FAILURE);
                    set(MESSAGE, &message);
                    after.failure = Some((message, now));
                }
            }
        }
        let mut changes = Patch::new().data(kinds::SECRET, &changes);
        if upgrade_type == Some("Replace") && secret.data.contains_key(PAYLOAD) {
            changes = changes.without_entry(PAYLOAD);
        }
        (changes, after)
    }
}

fn room_for_payload(secret: &TokenSecret) -> usize {
    let others = secret
        .data
        .iter()
        .filter(|(key, _)| ![PAYLOAD, MESSAGE].contains(&key.as_str()));
    (MAX_SECRET_BYTES - MAX_MESSAGE_BYTES)
        .saturating_sub(others.map(|(_, value)| value.len()).sum())
}

#[cfg(test)]
mod tests {
    use super::*;
    use hostplane_engine::Live;
    use serde_json::json;

    fn in_place() -> TokenSecret {
        Live::<()>::new(
            kinds::SECRET,
            json!({ "metadata": { "annotations": { UPGRADE_TYPE: "InPlace" } }, "data": {} }),
        )
        .into()
    }

    /// Whether the replica wrote.
    fn pass(
        replica: &mut Reporter,
        secret: &mut TokenSecret,
        outcome: Result<&[u8], &str>,
        now: Instant,
    ) -> bool {
        let (changes, after) = replica.changes(secret, outcome.map_err(Blocked::failed), now);
        *replica = after;
        let (has_written, mut object) = (
            !changes.holds_in(&secret.object),
            secret.object.json().clone(),
        );
        hostplane_engine::patch::merge(&mut object, changes.json().clone());
        *secret = Live::<()>::new(kinds::SECRET, object).into();
        has_written
    }

    #[test]
    fn replicas_that_disagree_come_to_rest() {
        let outcomes: [Result<&[u8], _>; 4] =
            [Ok(b"one"), Ok(b"two"), Err("no route"), Err("no disk")];
        let (mut secret, mut replicas, now) = (
            in_place(),
            outcomes.map(|_| Reporter::default()),
            Instant::now(),
        );
        let mut round = |now| {
            let all = replicas.iter_mut().zip(outcomes);
            all.map(|(replica, outcome)| usize::from(pass(replica, &mut secret, outcome, now)))
                .sum::<usize>()
        };
        assert_eq!(
            [
                round(now),
                round(now),
                round(now),
                round(now + REPEAT_FAILURE_AFTER)
            ],
            [4, 1, 0, 2]
        );
        assert_eq!(decode(secret.entry(PAYLOAD)).unwrap(), "two");
    }

    #[test]
    fn a_payload_that_does_not_fit_is_reported() {
        let mut secret = in_place();
        secret
            .data
            .insert("config".into(), vec![0; MAX_SECRET_BYTES - 100]);
        pass(
            &mut Reporter::default(),
            &mut secret,
            Ok(b"{}"),
            Instant::now(),
        );
        assert_eq!(
            (secret.entry(REASON), secret.entry(PAYLOAD)),
            (FAILURE.as_bytes(), &[][..])
        );
    }
}
