//! Writes our part of the HostedControlPlane's status.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Context as _;
use hostplane_api::Condition;
use hostplane_engine::{Cluster, Live, Reconciler, Report, Subject, Watch, conditions, kinds};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::configured;
use crate::context::Context;
use crate::controller::whole_guest;
use crate::names::CLOUD_RESOURCES_DESTROYED;
use crate::status::Mirrored;
use crate::views::WithStatus;

#[derive(Clone, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    conditions: Vec<Condition>,
    node_count: Option<usize>,
    #[serde(flatten)]
    mirrored: Mirrored,
}

hostplane_api::has_conditions!(Status);

pub struct StatusWriter {
    context: Arc<Context>,
    /// What was last sent, and what the schema made of it.
    stored: Mutex<(Mirrored, Mirrored)>,
}

impl StatusWriter {
    pub fn new(context: Arc<Context>) -> Self {
        Self {
            context,
            stored: Mutex::default(),
        }
    }

    fn report(&self, object: Live) -> anyhow::Result<Report<'_, Status>> {
        Report::new(self.context.home(), object, conditions::now())
    }

    /// These go apart from the conditions, which can then tell that the schema has refused them.
    async fn mirror(&self, object: Live, found: Mirrored) -> anyhow::Result<()> {
        let read = |object: &Live| object.view::<WithStatus<Mirrored>>().status;
        let live = read(&object);
        let wanted = found.or(&live);
        if wanted == live || *self.stored.lock() == (wanted.clone(), live) {
            return Ok(());
        }
        let mut report = self.report(object)?;
        report.status.mirrored = wanted.clone();
        report.write_with_nulls().await?;
        *self.stored.lock() = (wanted, read(&report.object));
        Ok(())
    }
}

impl Reconciler for StatusWriter {
    const NAME: &'static str = "status";

    fn watches(&self) -> Vec<Watch> {
        vec![Watch::all(kinds::CONTROL_PLANE)]
    }

    fn affected(&self, _: &Cluster, _: &Live) -> Vec<Subject> {
        whole_guest(true)
    }

    async fn reconcile(&self, _: &Cluster, _: &Subject) -> anyhow::Result<Option<Duration>> {
        let Some(object) = self.context.control_plane() else {
            return Ok(None);
        };
        let (found, mut report) = (self.context.status.read(), self.report(object)?);
        // The operator may give up on the cloud resources at this very moment.
        report.retries = false;
        let configured = found
            .configured()
            .map(|finding| (configured::CONDITION, finding));
        for (name, finding) in configured.into_iter().chain(found.conditions) {
            if !report.find(name).is_some_and(is_given_up) {
                report.set(name, finding);
            }
        }
        report.status.node_count = found.node_count.or(report.status.node_count);
        report.write().await?;

        let outcome = self.mirror(report.object, found.mirrored).await;
        let outcome = outcome.context("cannot copy the guest's status");
        self.context
            .status
            .report_outcome(Self::NAME, outcome)
            .map(|()| None)
    }
}

/// The control plane's operator has given up on the cloud resources, and must find that in the status to go on.
fn is_given_up(condition: &Condition) -> bool {
    condition.name == CLOUD_RESOURCES_DESTROYED
        && condition.reason == "CloudResourcesDeletionTimedOut"
}
