//! The status that a pass builds up, and the Events for what changed in it.

use anyhow::Context;
use hostplane_api::control_plane::Status;
use hostplane_api::fields::ALL_APPLIED;
use hostplane_api::upkeep::HIBERNATE;
use hostplane_api::workers::NodeHealth;
use hostplane_api::{AS_EXPECTED, Condition, ConditionStatus, FieldError};
use hostplane_engine::conditions::{self, Finding};
use hostplane_engine::events::{self, Severity};
use hostplane_engine::object::Fields;
use hostplane_engine::{Namespace, RequestError, kinds};
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::Invalid;

/// hosted-cluster-config-operator writes the same status.
const WRITE_ATTEMPTS: u8 = 4;

/// The conditions that this controller owns. Others in the list are left as they are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Topic {
    Available,
    Degraded,
    EtcdAvailable,
    ExternalDnsReachable,
    InfrastructureReady,
    KeysAvailable,
    KubeApiServerAvailable,
    ReconciliationActive,
    ReconciliationSucceeded,
    ValidConfiguration,
    ValidReleaseInfo,
}

impl Topic {
    /// Each new complaint of these is worth an Event: somebody has to act on it.
    const FAULTS: [Self; 4] = [
        Self::ValidConfiguration,
        Self::ValidReleaseInfo,
        Self::KeysAvailable,
        Self::ReconciliationSucceeded,
    ];

    fn name(self) -> &'static str {
        match self {
            Self::Available => "Available",
            Self::Degraded => "Degraded",
            Self::EtcdAvailable => "EtcdAvailable",
            Self::ExternalDnsReachable => "ExternalDNSReachable",
            Self::InfrastructureReady => "InfrastructureReady",
            Self::KeysAvailable => "KeysAvailable",
            Self::KubeApiServerAvailable => "KubeAPIServerAvailable",
            Self::ReconciliationActive => "ReconciliationActive",
            Self::ReconciliationSucceeded => "ReconciliationSucceeded",
            Self::ValidConfiguration => "ValidHostedControlPlaneConfiguration",
            Self::ValidReleaseInfo => "ValidReleaseInfo",
        }
    }

    fn find(self, status: &Status) -> Option<&Condition> {
        status
            .conditions
            .iter()
            .find(|condition| condition.name == self.name())
    }
}

pub struct Report<'a> {
    pub namespace: Namespace<'a>,
    /// The HostedControlPlane, as of our last write to it.
    pub object: Value,
    pub status: Status,
    pub now: Timestamp,
    /// This pass has created objects, and the watches' news of them will start another at once.
    pub is_followed: bool,
    before: Status,
}

impl<'a> Report<'a> {
    pub fn new(namespace: Namespace<'a>, object: Value, now: Timestamp) -> anyhow::Result<Self> {
        let before: Status =
            hostplane_api::parse(&object, "status").context("cannot read the status")?;
        Ok(Self {
            namespace,
            object,
            status: Status {
                initialized: true,
                ..before.clone()
            },
            now,
            is_followed: false,
            before,
        })
    }

    pub fn set(&mut self, topic: Topic, finding: Finding) {
        self.set_named(topic.name(), finding);
    }

    /// For a condition that only one profile has.
    pub fn set_named(&mut self, name: &str, finding: Finding) {
        let generation = self.object["metadata"]["generation"].as_i64();
        conditions::set(
            &mut self.status.conditions,
            name,
            finding,
            generation,
            self.now,
        );
    }

    /// The message of a condition that is there and does not hold.
    pub fn complaint(&self, topic: Topic) -> Option<&str> {
        let condition = topic
            .find(&self.status)
            .filter(|condition| condition.status != ConditionStatus::True);
        condition.map(|condition| condition.message.as_str())
    }

    pub fn set_validity(&mut self, invalid: Option<&Invalid>) {
        let valid = || Finding::as_expected("");
        let refused = |reason| {
            Finding::new(
                false,
                reason,
                invalid.map(ToString::to_string).unwrap_or_default(),
            )
        };
        let unchecked = || Finding::unknown("the configuration is invalid");
        let (configuration, release) = match invalid {
            None => (valid(), valid()),
            Some(Invalid::Fields(_)) => (refused("InvalidConfiguration"), unchecked()),
            Some(Invalid::Capability(_)) => {
                (refused("InsufficientClusterCapabilities"), unchecked())
            }
            Some(Invalid::ReleaseImage(_)) => (valid(), refused("InvalidImage")),
            Some(Invalid::MissingImages(_)) => (valid(), refused("MissingReleaseImages")),
        };
        self.set(Topic::ValidConfiguration, configuration);
        self.set(Topic::ValidReleaseInfo, release);
    }

    pub fn set_unused(&mut self, settings: &[FieldError]) {
        if let Some(finding) = Finding::of_settings(settings, &self.status.conditions) {
            self.set_named(ALL_APPLIED, finding);
        }
    }

    /// What is wrong with a control plane that serves all the same, the weightiest first.
    pub fn concern(&self) -> Option<&str> {
        let is = |name: &str, status| {
            let found = self
                .status
                .conditions
                .iter()
                .find(|one| one.name == name && one.status == status);
            found.map(|condition| condition.message.as_str())
        };
        let fault = Topic::FAULTS
            .into_iter()
            .find_map(|topic| is(topic.name(), ConditionStatus::False));
        let lesser = [NodeHealth::CONDITION, ALL_APPLIED]
            .into_iter()
            .find_map(|name| is(name, ConditionStatus::False));
        fault
            .or(is(Topic::Degraded.name(), ConditionStatus::True))
            .or(lesser)
    }

    pub async fn annotate(&mut self, key: &str, value: &str) -> Result<(), RequestError> {
        let patch = json!({ "metadata": { "annotations": { key: value } } });
        self.object = self
            .namespace
            .patch(kinds::CONTROL_PLANE, &self.object, patch)
            .await?;
        Ok(())
    }

    /// Sends the fields that changed, if any did.
    pub async fn write(mut self) -> Result<(), RequestError> {
        conditions::keep_times(&mut self.status.conditions, &self.before.conditions);
        super::gauges::publish_conditions(&self);
        if self.status == self.before {
            return Ok(());
        }
        let mut live = self.object.clone();
        for attempts_left in (0..WRITE_ATTEMPTS).rev() {
            match self
                .namespace
                .patch_status(kinds::CONTROL_PLANE, &live, self.changes(&live))
                .await
            {
                Err(error) if error.is_conflict() && attempts_left > 0 => {
                    let again = self
                        .namespace
                        .fetch(&kinds::CONTROL_PLANE.named(live.name()))
                        .await?;
                    live = again
                        .filter(|again| again.uid() == live.uid())
                        .ok_or(error)?;
                }
                outcome => {
                    outcome?;
                    break;
                }
            }
        }
        for (severity, reason, note) in self.news() {
            events::publish(self.namespace, &self.object, severity, reason, note).await;
        }
        Ok(())
    }

    /// The list of conditions can only be sent whole, so ours go into the list that `live` has.
    fn changes(&self, live: &Value) -> Value {
        let (before, mut changes) = (json!(self.before), json!(self.status));
        if let Some(fields) = changes.as_object_mut() {
            fields.retain(|name, value| before[name] != *value);
        }
        if let Some(conditions) = changes.get_mut("conditions") {
            let mut list = live["status"]["conditions"].items().to_vec();
            for ours in self
                .status
                .conditions
                .iter()
                .filter(|ours| !self.before.conditions.contains(ours))
            {
                match list
                    .iter_mut()
                    .find(|present| present["type"] == ours.name.as_str())
                {
                    Some(present) => *present = json!(ours),
                    None => list.push(json!(ours)),
                }
            }
            *conditions = list.into();
        }
        changes
    }

    fn news(&self) -> Vec<(Severity, &str, &str)> {
        let changed = |topic: Topic| {
            let (old, new) = (topic.find(&self.before), topic.find(&self.status)?);
            let is_same =
                old.is_some_and(|old| (&old.reason, &old.message) == (&new.reason, &new.message));
            (!is_same).then_some(new)
        };
        let faults = Topic::FAULTS
            .into_iter()
            .filter_map(changed)
            .filter(|new| new.status == ConditionStatus::False);
        let mut news: Vec<_> = faults
            .map(|new| (Severity::Warning, &*new.reason, &*new.message))
            .collect();
        if let Some(pause) =
            changed(Topic::ReconciliationActive).filter(|new| new.reason != AS_EXPECTED)
        {
            let severity = if pause.status == ConditionStatus::True {
                Severity::Warning
            } else {
                Severity::Normal
            };
            news.push((severity, &pause.reason, &pause.message));
        }
        match (self.before.ready, self.complaint(Topic::Available)) {
            (false, None) if self.status.ready => news.push((
                Severity::Normal,
                "Available",
                "the control plane is available",
            )),
            (true, Some(cause)) if self.object.annotation(HIBERNATE) == Some("true") => {
                news.push((Severity::Normal, "Hibernating", cause))
            }
            (true, Some(cause)) => news.push((Severity::Warning, "Unavailable", cause)),
            _ => {}
        }
        news
    }
}
