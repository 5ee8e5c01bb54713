//! The state of each workload, and its ControlPlaneComponent.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Context;
use hostplane_api::ConditionStatus;
use hostplane_api::component::{Resource, Status};
use hostplane_engine::conditions::{self, Finding};
use hostplane_engine::{
    ComponentName, Kind, Namespace, ObjectId, Outcome, RequestError, Rollout, kinds,
};
use serde_json::json;

use super::Outcomes;
use super::report::Report;

/// The workloads that exist, whatever the spec says now.
pub struct Workloads(BTreeMap<ComponentName, Workload>);

pub struct Workload {
    kind: &'static Kind,
    lacks_replicas: bool,
    pub rollout: Rollout,
    pub explanation: String,
}

/// What the plan says of one component.
pub struct Record {
    pub name: ComponentName,
    /// `None` leaves the list as it is.
    pub resources: Option<Vec<Resource>>,
    /// It is an operator, and the workloads that it made are not rolled out.
    pub awaited_operands: Option<String>,
}

impl Record {
    pub fn new<'a>(name: ComponentName, objects: impl Iterator<Item = &'a ObjectId>) -> Self {
        let resource = |id: &ObjectId| Resource {
            group: id.kind.group.into(),
            kind: id.kind.name.into(),
            name: id.name.clone(),
        };
        Self {
            name,
            resources: Some(objects.map(resource).collect()),
            awaited_operands: None,
        }
    }
}

impl Workloads {
    pub async fn observe(namespace: Namespace<'_>, names: &[ComponentName]) -> Self {
        let mut workloads = BTreeMap::new();
        for &name in names {
            let mut ids = kinds::WORKLOADS.into_iter().map(|kind| kind.named(name.0));
            if let Some((live, id)) = ids.find_map(|id| Some((namespace.get(&id)?, id))) {
                let explanation = Rollout::explain(namespace, &id, &live).await;
                let (rollout, lacks_replicas) =
                    (Rollout::of(&live), Rollout::lacks_replicas(&live));
                workloads.insert(
                    name,
                    Workload {
                        kind: id.kind,
                        lacks_replicas,
                        rollout,
                        explanation,
                    },
                );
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

    /// Writes the ControlPlaneComponents that have changed, and deletes those of `all` that have no record.
    pub async fn record(
        &self,
        report: &Report<'_>,
        all: &[ComponentName],
        records: &[Record],
        version: &str,
        outcomes: &Outcomes,
    ) -> anyhow::Result<()> {
        let namespace = report.namespace;
        for name in all
            .iter()
            .filter(|name| records.iter().all(|record| record.name != **name))
        {
            forget(namespace, *name).await?;
        }
        for component in records {
            let id = kinds::COMPONENT.named(component.name.0);
            let live = match namespace.get(&id) {
                Some(live) => live,
                None => {
                    let empty = json!({ "metadata": { "name": id.name }, "spec": {} });
                    namespace
                        .create(id.kind, empty)
                        .await
                        .with_context(|| format!("cannot create {id}"))?
                }
            };
            let before: Status = hostplane_api::parse(&live, "status").unwrap_or_default();
            let resources = component
                .resources
                .as_ref()
                .unwrap_or(&before.resources)
                .clone();
            let mut status = Status {
                resources,
                ..before.clone()
            };
            let rollout = self.rollout(component, outcomes);
            if rollout.holds() {
                status.version = Some(version.into());
            }
            for (name, finding) in [
                ("Available", self.availability(component.name)),
                ("RolloutComplete", rollout),
            ] {
                conditions::set(&mut status.conditions, name, finding, None, report.now);
            }
            if status != before && !(report.is_followed && can_wait(&before, &status)) {
                namespace
                    .patch_status(id.kind, &live, json!(status))
                    .await
                    .with_context(|| format!("cannot update {id}"))?;
            }
        }
        Ok(())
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
        match (outcomes.get(&record.name), self.get(record.name)) {
            (Some(Outcome::WaitingFor(awaited)), _) => Finding::new(
                false,
                "WaitingForDependencies",
                format!("waiting for {awaited}"),
            ),
            (Some(Outcome::Failed(failures)), _) => {
                let failures: Vec<_> = failures.iter().map(ToString::to_string).collect();
                Finding::new(false, "ReconciliationError", failures.join("; "))
            }
            (_, Some(job)) if job.kind == kinds::JOB && job.rollout.available => {
                job.progress(job.rollout.updated)
            }
            (_, Some(workload)) if workload.rollout.is_complete() => match &record.awaited_operands
            {
                Some(operands) => Finding::new(false, "WaitingForOperands", operands),
                None => Finding::as_expected(""),
            },
            (_, workload) => {
                let explanation = workload.map(|workload| workload.explanation.as_str());
                Finding::new(
                    false,
                    "WaitingForRolloutComplete",
                    explanation.unwrap_or_default(),
                )
            }
        }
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

impl Workload {
    /// Of a Job that runs or has completed.
    fn progress(&self, holds: bool) -> Finding {
        match self.rollout.updated {
            true => Finding::new(holds, "JobComplete", ""),
            false => Finding::new(holds, "JobActive", &self.explanation),
        }
    }
}

pub(super) async fn forget(
    namespace: Namespace<'_>,
    name: ComponentName,
) -> Result<(), RequestError> {
    match namespace.get(&kinds::COMPONENT.named(name.0)) {
        Some(record) => namespace.delete(kinds::COMPONENT, &record).await,
        None => Ok(()),
    }
}
