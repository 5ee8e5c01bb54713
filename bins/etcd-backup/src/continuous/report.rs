//! How the continuous backup is doing. The operator makes a condition of it.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::time::Duration;

use hostplane_api::continuous_backup::{REPORT, Report, Trouble};
use hostplane_engine::{Patch, conditions, kinds, to_json};
use hostplane_runtime::describe;
use tokio::time::sleep;

use super::Follower;

const POLL: Duration = Duration::from_millis(500);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Reporter {
    troubles: RefCell<BTreeMap<Trouble, String>>,
    last_gap: RefCell<Option<String>>,
}

impl Reporter {
    pub fn set(&self, trouble: Trouble, message: impl Into<String>) {
        let message = message.into();
        let before = self.troubles.borrow_mut().insert(trouble, message.clone());
        if before.as_ref() != Some(&message) && trouble != Trouble::Starting {
            tracing::warn!(
                ?trouble,
                reason = message,
                "the continuous backup is interrupted"
            );
        }
    }

    pub fn clear(&self, trouble: Trouble) {
        self.troubles.borrow_mut().remove(&trouble);
    }

    /// Sets or clears the trouble, by the outcome of an attempt.
    pub fn note<T>(&self, trouble: Trouble, outcome: anyhow::Result<T>) -> Option<T> {
        match &outcome {
            Ok(_) => self.clear(trouble),
            Err(error) => self.set(trouble, describe(&**error)),
        }
        outcome.ok()
    }

    /// It is a trouble until a snapshot leads to the present again.
    pub fn note_gap(&self, why: &str) {
        self.set(Trouble::Gap, format!("{why}; a new snapshot is due"));
        *self.last_gap.borrow_mut() = Some(format!("{}: {why}", conditions::now()));
    }

    /// The present can be restored.
    pub fn note_whole(&self) {
        self.clear(Trouble::Starting);
        self.clear(Trouble::Gap);
    }

    /// Only a change is written, since each costs the operator a pass.
    pub async fn publish<Never>(&self, follower: &Follower<'_>) -> Never {
        let (id, mut told) = (kinds::CONFIG_MAP.named(&follower.flags.report_to), None);
        loop {
            let report = Report {
                trouble: self.troubles.borrow().clone().pop_first(),
                last_gap: self.last_gap.borrow().clone(),
            };
            if told.as_ref() != Some(&report) {
                let patch = Patch::new().annotation(REPORT, to_json(&report).to_string().as_str());
                match follower
                    .hosted
                    .home()
                    .direct()
                    .patch_named(&id, patch)
                    .await
                {
                    Ok(()) => told = Some(report),
                    Err(error) => {
                        tracing::warn!(error = describe(&error), "cannot report");
                        sleep(PAUSE_AFTER_FAILURE).await;
                    }
                }
            }
            sleep(POLL).await;
        }
    }
}
