//! The state of each workload, and its ControlPlaneComponent.

use std::collections::{BTreeMap, BTreeSet};

use hostplane_api::ConditionStatus;
use hostplane_api::component::{Resource, Status};
use hostplane_api::views::{Component, Labels, Scale};
use hostplane_engine::conditions::{self, Finding};
use hostplane_engine::{
    ComponentName, Kind, Live, Manifest, Namespace, Outcome, Outcomes, Rollout, joined, kinds,
};
use jiff::Timestamp;

use super::pods;
use crate::Record;

/// The workloads that exist, whatever the spec says now.
pub struct Workloads(BTreeMap<ComponentName, Workload>);

pub struct Workload {
    kind: &'static Kind,
    lacks_replicas: bool,
    pub rollout: Rollout,
    pub explanation: String,
}

impl Workloads {
    pub(super) async fn observe(namespace: Namespace<'_>, names: &[ComponentName]) -> Self {
        let mut workloads = BTreeMap::new();
        for &name in names {
            let mut ids = kinds::WORKLOADS.into_iter().map(|kind| kind.named(name.0));
            if let Some(live) = ids.find_map(|id| namespace.get::<Scale>(&id)) {
                let mut workload = Workload {
                    kind: live.kind(),
                    lacks_replicas: Rollout::lacks_replicas(&live),
                    rollout: Rollout::of(&live),
                    explanation: Rollout::explain(namespace, &live).await,
                };
                // One that is made anew, for larger volumes, has no status until it has adopted its pods.
                if live.kind() == kinds::STATEFUL_SET && live.status.observed_generation == 0 {
                    let ready = pods::of(namespace, name).filter(pods::is_ready).count() as u64;
                    workload.rollout.available |= ready > workload.rollout.wanted / 2;
                    workload.lacks_replicas &= ready < workload.rollout.wanted;
                }
                workloads.insert(name, workload);
            }
        }
        Self(workloads)
    }

    pub fn get(&self, name: ComponentName) -> Option<&Workload> {
        self.0.get(&name)
    }

    pub fn short_of_replicas(&self) -> impl Iterator<Item = &Workload> {
        self.0.values().filter(|workload| workload.lacks_replicas)
    }

    pub fn availability(&self, name: ComponentName) -> Finding {
        match self.get(name) {
            None => Finding::new(false, "NotFound", format!("{name} has not been created")),
            Some(job) if job.kind == kinds::JOB && job.rollout.available => job.progress(true),
            Some(workload) if workload.rollout.available => Finding::as_expected(""),
            Some(workload) => Finding::new(false, "WaitingForAvailable", &workload.explanation),
        }
    }

    pub fn rollout(&self, record: &Record, outcomes: &Outcomes) -> Finding {
        if let Some(outcome @ Outcome::Blocked(blocks)) = outcomes.get(record.name) {
            let reason = match outcome.awaited() {
                Some(_) => "WaitingForDependencies",
                None => "ReconciliationError",
            };
            return Finding::new(false, reason, joined(blocks));
        }
        match self.get(record.name) {
            Some(job) if job.kind == kinds::JOB && job.rollout.available => {
                job.progress(job.rollout.updated)
            }
            Some(workload) if workload.rollout.is_complete() => match &record.awaited_operands {
                Some(operands) => Finding::new(false, "WaitingForOperands", operands),
                None => Finding::as_expected(""),
            },
            workload => {
                let explanation = workload.map_or("", |workload| &workload.explanation);
                Finding::new(false, "WaitingForRolloutComplete", explanation)
            }
        }
    }
}

impl Workload {
    /// Of a Job that runs or has completed.
    fn progress(&self, holds: bool) -> Finding {
        match self.rollout.updated {
            true => Finding::new(holds, "JobComplete", ""),
            false => Finding::new(holds, "JobActive", &self.explanation),
        }
    }
}

/// The ControlPlaneComponents of one namespace, during one pass.
pub(super) struct Records<'a> {
    pub namespace: Namespace<'a>,
    pub now: Timestamp,
    /// What a component has once it is rolled out.
    pub version: &'a str,
    pub defers_good_news: bool,
}

impl Records<'_> {
    /// Without `resources`, that list stays as it is.
    pub async fn write(
        &self,
        name: ComponentName,
        resources: Option<&[Resource]>,
        [available, rollout]: [Finding; 2],
    ) -> anyhow::Result<()> {
        let id = kinds::COMPONENT.named(name.0);
        let mut live: Live<Component> = match self.namespace.get(&id) {
            Some(live) => live,
            None => {
                let empty = Manifest::with_spec(id.kind, &id.name, &Labels::new());
                self.namespace.create(empty).await?
            }
        };
        let mut status = live.status.clone();
        if let Some(resources) = resources {
            status.resources = resources.into();
        }
        if rollout.holds() {
            status.version = Some(self.version.into());
        }
        for (name, finding) in [("Available", available), ("RolloutComplete", rollout)] {
            conditions::set(&mut status.conditions, name, finding, None, self.now);
        }
        if status == live.status || self.defers_good_news && can_wait(&live.status, &status) {
            return Ok(());
        }
        self.namespace.update_status(&mut live, &status).await
    }
}

/// Good news may be left to the next pass. Others act on a condition that holds, and on the list of objects.
fn can_wait(before: &Status, after: &Status) -> bool {
    let holding = |status: &Status| -> BTreeSet<_> {
        let conditions = status
            .conditions
            .iter()
            .filter(|condition| condition.status == ConditionStatus::True);
        conditions.map(|condition| condition.name.clone()).collect()
    };
    holding(before).is_subset(&holding(after))
        && (before.resources.is_empty() || before.resources == after.resources)
}

pub(super) async fn forget(namespace: Namespace<'_>, name: ComponentName) -> anyhow::Result<()> {
    match namespace.get::<()>(&kinds::COMPONENT.named(name.0)) {
        Some(record) => namespace.delete(&record).await,
        None => Ok(()),
    }
}
