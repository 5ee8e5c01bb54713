//! Applies the owner's own manifests to the guest, and reports that in `ManifestsApplied`.

mod applier;
mod inventory;
mod sources;

use std::sync::Arc;
use std::time::Duration;

use hostplane_api::guest::{MANIFESTS_APPLIED, MANIFESTS_PREFIX};
use hostplane_api::workers::ClusterSettings;
use hostplane_engine::conditions::Finding;
use hostplane_engine::given::AnyKind;
use hostplane_engine::{Cluster, Live, Reconciler, Subject, Watch, joined, kinds};
use hostplane_runtime::describe;
use parking_lot::Mutex;

use self::applier::Applier;
use self::inventory::Inventory;
use self::sources::Sources;
use crate::context::{Context, Permit};
use crate::controller::{GuestController, whole_guest};
use crate::names::SYSTEM_NAMESPACE;

/// The objects may be of any kind, so no watch tells of an edit.
const RECHECK: Duration = Duration::from_mins(5);
const FIRST_RETRY: Duration = Duration::from_secs(1);
/// Longer than the engine's, since each pass reads every object.
const LONGEST_RETRY: Duration = Duration::from_mins(1);
const NOT_APPLIED: &str = "ObjectsNotApplied";

pub struct Manifests {
    context: Arc<Context>,
    retry: Mutex<Duration>,
}

impl GuestController for Manifests {
    fn new(context: Arc<Context>) -> Self {
        Self {
            context,
            retry: Mutex::new(FIRST_RETRY),
        }
    }

    fn affected_from_outside(_: &Context, changed: &Live) -> Vec<Subject> {
        let name = changed.name();
        whole_guest(
            changed.kind() == kinds::CONTROL_PLANE
                || name == ClusterSettings::CONFIG_MAP
                || name.starts_with(MANIFESTS_PREFIX),
        )
    }
}

impl Reconciler for Manifests {
    const NAME: &'static str = "manifests";

    /// For a pass at the start, once the guest answers.
    fn watches(&self) -> Vec<Watch> {
        vec![Watch::all(kinds::NAMESPACE)]
    }

    fn affected(&self, _: &Cluster, changed: &Live) -> Vec<Subject> {
        whole_guest(changed.name() == SYSTEM_NAMESPACE)
    }

    async fn reconcile(&self, _: &Cluster, _: &Subject) -> anyhow::Result<Option<Duration>> {
        let control_plane = match self.context.permit() {
            Permit::Granted(control_plane) => control_plane,
            Permit::Withheld(until) => return Ok(until),
        };
        // `GuestConfigured` tells of settings that are missing or unreadable.
        let Ok(Some(ClusterSettings {
            manifests: names, ..
        })) = self.context.cluster_settings()
        else {
            return Ok(None);
        };
        // Our own objects come first, so that a clash with one of them is seen.
        let status = self.context.status.read();
        if !status.is_surveyed {
            return Ok(Some(FIRST_RETRY));
        }
        let failed = |error: anyhow::Error| Finding::new(false, NOT_APPLIED, describe(&*error));
        let finding = self.converge(&names).await.unwrap_or_else(failed);
        let due = self
            .next_pass(&finding)
            .or((!names.is_empty()).then_some(RECHECK));
        let was_reported = status.conditions.contains_key(MANIFESTS_APPLIED)
            || control_plane.condition(MANIFESTS_APPLIED).is_some();
        if was_reported || !names.is_empty() {
            self.context
                .status
                .set_condition(MANIFESTS_APPLIED, finding);
        }
        Ok(due)
    }
}

impl Manifests {
    async fn converge(&self, names: &[String]) -> anyhow::Result<Finding> {
        let guest = &self.context.uncached_guest;
        let mut applier = Applier {
            client: AnyKind::new(guest),
            inventory: Inventory::fetch(guest.namespace(SYSTEM_NAMESPACE)).await?,
        };
        let sources = Sources::read(&self.context.home(), names);
        let failures = applier.run(&sources).await;
        applier.inventory.store().await?;
        let reason = match (&sources.faults[..], &failures[..]) {
            ([], []) => return Ok(Finding::as_expected("")),
            ([], _) => NOT_APPLIED,
            _ => "InvalidManifests",
        };
        Ok(Finding::new(
            false,
            reason,
            joined(sources.faults.iter().chain(&failures)),
        ))
    }

    /// After a failure. Many pass by themselves, as when a new kind is served a moment later.
    fn next_pass(&self, finding: &Finding) -> Option<Duration> {
        let mut retry = self.retry.lock();
        let due = std::mem::replace(&mut *retry, FIRST_RETRY);
        (!finding.holds()).then(|| {
            *retry = LONGEST_RETRY.min(due * 2);
            due
        })
    }
}
