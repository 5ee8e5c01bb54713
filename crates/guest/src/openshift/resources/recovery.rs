//! After a restore from a backup, Prometheus waits for volumes that the new nodes do not have.

use std::sync::atomic::{AtomicBool, Ordering};

use hostplane_api::hypershift;
use hostplane_api::views::Scale;
use hostplane_engine::conditions::Finding;
use hostplane_engine::{Cluster, Live, kinds};

use crate::context::Context;

const CONDITION: &str = "HostedClusterRestoredFromBackup";
const REASON: &str = "RecoveryFinished";
const PROMETHEUS: &str = "prometheus-k8s";

#[derive(Default)]
pub struct Recovery {
    has_started_over: AtomicBool,
}

impl Recovery {
    /// Once it has finished it never acts again, so that a later outage of Prometheus loses no metrics.
    pub async fn advance(
        &self,
        context: &Context,
        inside: &Cluster,
        control_plane: &Live,
    ) -> anyhow::Result<()> {
        if control_plane.holds(CONDITION)
            || control_plane
                .annotation(hypershift!("restored-from-backup"))
                .is_none()
        {
            return Ok(());
        }
        let monitoring = inside.namespace("openshift-monitoring");
        let prometheus = monitoring
            .fetch(&kinds::STATEFUL_SET.named(PROMETHEUS))
            .await?;
        let is_up = |set: &Live<Scale>| set.status.available_replicas >= set.spec.replicas;
        let finding = match &prometheus {
            Some(set) if is_up(set) => Finding::new(true, REASON, ""),
            _ => Finding::new(
                false,
                REASON,
                format!("waiting for the guest's StatefulSet {PROMETHEUS}"),
            ),
        };
        if prometheus.is_some()
            && !finding.holds()
            && !self.has_started_over.load(Ordering::Relaxed)
        {
            for (kind, prefix) in [(kinds::CLAIM, ""), (kinds::POD, PROMETHEUS)] {
                for object in monitoring
                    .fetch_all::<()>(kind)
                    .await?
                    .iter()
                    .filter(|object| object.name().starts_with(prefix))
                {
                    monitoring.delete(object).await?;
                }
            }
            self.has_started_over.store(true, Ordering::Relaxed);
        }
        context.status.set_condition(CONDITION, finding);
        Ok(())
    }
}
