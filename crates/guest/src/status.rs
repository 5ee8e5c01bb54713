//! Where the guest's controllers collect what belongs in the control plane's status.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use anyhow::ensure;
use hostplane_engine::conditions::Finding;
use hostplane_engine::{Subject, Waker, is_conflict, joined};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::configured;

/// What is `None` has not been found out yet, and stays in the status as it is.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct GuestStatus {
    /// The objects in the guest have been looked at since the start.
    pub is_surveyed: bool,
    pub conditions: BTreeMap<&'static str, Finding>,
    pub mirrored: Mirrored,
    pub node_count: Option<usize>,
    /// The parts of `GuestConfigured`, by what they are about.
    configured: BTreeMap<String, Vec<Finding>>,
}

/// Fields of the status that are copied from an OpenShift guest. Each is replaced whole.
#[derive(Clone, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Mirrored {
    pub version_status: Option<Value>,
    pub version: Option<String>,
    pub release_image: Option<String>,
    pub configuration: Option<Value>,
}

impl Mirrored {
    /// With the fields of `earlier` where this has none.
    pub fn or(self, earlier: &Self) -> Self {
        let earlier = earlier.clone();
        Self {
            version_status: self.version_status.or(earlier.version_status),
            version: self.version.or(earlier.version),
            release_image: self.release_image.or(earlier.release_image),
            configuration: self.configuration.or(earlier.configuration),
        }
    }
}

impl GuestStatus {
    /// Good news waits until the guest has been surveyed.
    pub fn configured(&self) -> Option<Finding> {
        let whole = configured::of_parts(self.configured.values().flatten().collect());
        (self.is_surveyed || !whole.holds()).then_some(whole)
    }
}

/// Many controllers add to the status here, and each change wakes the one that writes it.
#[derive(Default)]
pub struct StatusAggregator {
    status: Mutex<GuestStatus>,
    writer: OnceLock<Waker>,
}

impl StatusAggregator {
    pub fn connect(&self, writer: Waker) {
        let _ = self.writer.set(writer);
    }

    pub fn read(&self) -> GuestStatus {
        self.status.lock().clone()
    }

    pub fn set_condition(&self, name: &'static str, finding: Finding) {
        self.change(|status| drop(status.conditions.insert(name, finding)));
    }

    /// Replaces the parts of `GuestConfigured` that are about `source`.
    pub fn report(&self, source: &str, parts: Vec<Finding>) {
        self.change(|status| match parts.is_empty() {
            true => drop(status.configured.remove(source)),
            false => drop(status.configured.insert(source.into(), parts)),
        });
    }

    /// As [`Self::report`], with the error of a pass if there is one. A conflict is nothing to report.
    pub fn report_outcome<T>(&self, source: &str, outcome: anyhow::Result<T>) -> anyhow::Result<T> {
        let fault = outcome.as_ref().err().filter(|error| !is_conflict(error));
        self.report(source, fault.map(configured::error).into_iter().collect());
        outcome
    }

    /// As [`Self::report`], after a pass over the whole plan. Fails with the parts that are failures.
    pub fn report_survey(&self, source: &str, parts: Vec<Finding>) -> anyhow::Result<()> {
        let failures = parts.iter().filter(|part| configured::is_failure(part));
        let failures: Vec<_> = failures.map(|part| part.message.clone()).collect();
        self.report(source, parts);
        self.change(|status| status.is_surveyed = true);
        ensure!(failures.is_empty(), joined(failures));
        Ok(())
    }

    pub fn change(&self, change: impl FnOnce(&mut GuestStatus)) {
        let mut status = self.status.lock();
        let before = status.clone();
        change(&mut status);
        if let Some(writer) = self.writer.get().filter(|_| *status != before) {
            writer.wake(Subject::default());
        }
    }
}
