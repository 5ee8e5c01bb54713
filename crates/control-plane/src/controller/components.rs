//! The state of each workload, and its ControlPlaneComponent.

use std::collections::BTreeMap;

use anyhow::Context;
use hostplane_api::component::{Resource, Status};
use hostplane_reconcile::conditions::{self, Finding};
use hostplane_reconcile::{Component, ComponentName, Namespace, Object, Outcome, Rollout, kinds};
use serde_json::json;

use super::Outcomes;
use super::report::Report;
use crate::Config;
use crate::components::{WORKLOADS, etcd};

/// The workloads that exist, whatever the spec says now.
pub struct Workloads(BTreeMap<ComponentName, Workload>);

pub struct Workload {
    pub rollout: Rollout,
    pub explanation: String,
}

impl Workloads {
    pub async fn observe(namespace: Namespace<'_>) -> Self {
        let mut workloads = BTreeMap::new();
        for name in WORKLOADS {
            let id = if name == etcd::NAME { kinds::STATEFUL_SET } else { kinds::DEPLOYMENT }.named(name.0);
            if let Some(live) = namespace.get(&id) {
                let explanation = Rollout::explain(namespace, &id, &live).await;
                workloads.insert(name, Workload { rollout: Rollout::of(&live), explanation });
            }
        }
        Self(workloads)
    }

    pub fn get(&self, name: ComponentName) -> Option<&Workload> {
        self.0.get(&name)
    }

    pub fn short_of_replicas(&self) -> impl Iterator<Item = &Workload> {
        self.0.values().filter(|workload| workload.rollout.ready < workload.rollout.wanted)
    }

    pub fn are_rolled_out(&self, plan: &[Component], outcomes: &Outcomes) -> bool {
        with_workload(plan).all(|component| self.rollout(component.name, outcomes).holds())
    }

    /// Writes the ControlPlaneComponents that have changed.
    pub async fn record(
        &self,
        report: &Report<'_>,
        config: &Config<'_>,
        plan: &[Component],
        outcomes: &Outcomes,
    ) -> anyhow::Result<()> {
        let namespace = report.namespace;
        for name in
            WORKLOADS.into_iter().filter(|name| with_workload(plan).all(|planned| planned.name != *name))
        {
            if let Some(left) = namespace.get(&kinds::COMPONENT.named(name.0)) {
                namespace.delete(kinds::COMPONENT, &left).await?;
            }
        }
        for component in with_workload(plan) {
            let id = kinds::COMPONENT.named(component.name.0);
            let live = match namespace.get(&id) {
                Some(live) => live,
                None => {
                    let empty = json!({ "metadata": { "name": id.name }, "spec": {} });
                    namespace.create(id.kind, empty).await.with_context(|| format!("cannot create {id}"))?
                }
            };
            let before: Status = hostplane_api::parse(&live, "status").unwrap_or_default();
            let mut status =
                Status { resources: component.objects.iter().map(resource).collect(), ..before.clone() };
            let rollout = self.rollout(component.name, outcomes);
            if rollout.holds() {
                status.version = Some(config.images.release.version.clone());
            }
            for (name, finding) in
                [("Available", self.availability(component.name)), ("RolloutComplete", rollout)]
            {
                conditions::set(&mut status.conditions, name, finding, None, report.now);
            }
            if status != before {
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
            Some(workload) if workload.rollout.available => Finding::as_expected(""),
            Some(workload) => Finding::new(false, "WaitingForAvailable", &workload.explanation),
        }
    }

    fn rollout(&self, name: ComponentName, outcomes: &Outcomes) -> Finding {
        match (outcomes.get(&name), self.get(name)) {
            (Some(Outcome::WaitingFor(awaited)), _) => {
                Finding::new(false, "WaitingForDependencies", format!("waiting for {awaited}"))
            }
            (Some(Outcome::Failed(failures)), _) => {
                let failures: Vec<_> = failures.iter().map(ToString::to_string).collect();
                Finding::new(false, "ReconciliationError", failures.join("; "))
            }
            (_, Some(workload)) if workload.rollout.is_complete() => Finding::as_expected(""),
            (_, workload) => {
                let explanation = workload.map(|workload| workload.explanation.as_str());
                Finding::new(false, "WaitingForRolloutComplete", explanation.unwrap_or_default())
            }
        }
    }
}

fn with_workload(plan: &[Component]) -> impl Iterator<Item = &Component> {
    plan.iter().filter(|component| component.workload().is_some())
}

fn resource(object: &Object) -> Resource {
    let id = object.id();
    Resource { group: id.kind.group.into(), kind: id.kind.name.into(), name: id.name.clone() }
}
