//! Where the guest's controllers leave what belongs in the control plane's status.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use hostplane_engine::conditions::Finding;
use hostplane_engine::{Subject, Waker, is_conflict};
use hostplane_runtime::describe;
use parking_lot::Mutex;
use serde_json::Value;

/// Ordered by weight.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Concern {
    Error,
    UnusableAddress,
    Waiting,
    /// Worth knowing, and no fault of the configuration.
    Note,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Remark(pub Concern, pub String);

impl Remark {
    pub fn error(error: &anyhow::Error) -> Self {
        Self(Concern::Error, describe(&**error))
    }

    pub fn waiting(message: impl Into<String>) -> Self {
        Self(Concern::Waiting, message.into())
    }
}

/// What is `None` has not been found out yet, and stays in the status as it is.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Posts {
    /// The objects in the guest have been looked at since the start.
    pub is_surveyed: bool,
    pub conditions: BTreeMap<&'static str, Finding>,
    /// Of the status. Each is replaced whole.
    pub fields: BTreeMap<&'static str, Value>,
    pub node_count: Option<usize>,
    remarks: BTreeMap<String, Vec<Remark>>,
}

impl Posts {
    pub fn configured(&self) -> Option<Finding> {
        let mut remarks: Vec<_> = self.remarks.values().flatten().collect();
        remarks.sort_by_key(|Remark(concern, _)| *concern);
        remarks.dedup();
        let message = remarks
            .iter()
            .map(|Remark(_, text)| text.as_str())
            .collect::<Vec<_>>()
            .join("; ");
        let reason = match remarks.first().map(|Remark(concern, _)| concern) {
            Some(Concern::Error) => "ReconciliationError",
            Some(Concern::UnusableAddress) => "UnusableAPIServerAddress",
            Some(Concern::Waiting) => "Waiting",
            Some(Concern::Note) | None => {
                return self.is_surveyed.then(|| Finding::as_expected(message));
            }
        };
        Some(Finding::new(false, reason, message))
    }
}

#[derive(Default)]
pub struct Board {
    posts: Mutex<Posts>,
    reporter: OnceLock<Waker>,
}

impl Board {
    pub fn connect(&self, reporter: Waker) {
        let _ = self.reporter.set(reporter);
    }

    pub fn read(&self) -> Posts {
        self.posts.lock().clone()
    }

    /// Replaces the earlier remarks of `source`.
    pub fn post(&self, source: &str, remarks: Vec<Remark>) {
        self.change(|posts| match remarks.is_empty() {
            true => drop(posts.remarks.remove(source)),
            false => drop(posts.remarks.insert(source.into(), remarks)),
        });
    }

    pub fn set_condition(&self, name: &'static str, finding: Finding) {
        self.change(|posts| drop(posts.conditions.insert(name, finding)));
    }

    pub fn set_field(&self, name: &'static str, value: Value) {
        self.change(|posts| drop(posts.fields.insert(name, value)));
    }

    /// Shows the error of a pass, if there is one, in place of the earlier remarks of `source`.
    pub fn post_outcome<T>(&self, source: &str, outcome: anyhow::Result<T>) -> anyhow::Result<T> {
        let is_fault = |error: &&anyhow::Error| !is_conflict(error);
        self.post(
            source,
            outcome
                .as_ref()
                .err()
                .filter(is_fault)
                .map(Remark::error)
                .into_iter()
                .collect(),
        );
        outcome
    }

    pub fn change(&self, change: impl FnOnce(&mut Posts)) {
        let mut posts = self.posts.lock();
        let before = posts.clone();
        change(&mut posts);
        if let Some(reporter) = self.reporter.get().filter(|_| *posts != before) {
            reporter.wake(Subject::default());
        }
    }
}
