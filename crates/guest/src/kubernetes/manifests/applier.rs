//! One pass over the owner's objects: apply what differs, then delete what has left.

use hostplane_engine::given::{AnyKind, Given};
use hostplane_engine::{Kind, Live, RequestError};
use hostplane_runtime::describe;

use super::inventory::{Inventory, Record};
use super::sources::{Sources, Wanted};
use crate::kinds;
use crate::names::MANAGED;

/// Deleting one of these would take data with it.
const NEVER_DELETED: [&Kind; 4] = [
    kinds::NAMESPACE,
    kinds::DEFINITION,
    kinds::CLAIM,
    kinds::VOLUME,
];

pub struct Applier<'a> {
    pub client: AnyKind<'a>,
    pub inventory: Inventory<'a>,
}

impl Applier<'_> {
    /// Returns a message for each object that failed.
    pub async fn run(&mut self, sources: &Sources) -> Vec<String> {
        let mut failures = Vec::new();
        for Wanted { origin, object } in sources.in_order() {
            let Err(error) = self.apply(object).await else {
                continue;
            };
            let why = object.redact(describe(&*error));
            failures.push(format!("{origin}: {}: {why}", object.address));
            // Each further object would wait just as long.
            if let Some(RequestError::Timeout | RequestError::Transport(_)) = error.downcast_ref() {
                break;
            }
        }
        // What has left may be needed until all that takes its place is there.
        if !failures.is_empty() || !sources.faults.is_empty() {
            return failures;
        }
        let records = self.inventory.records.values().cloned();
        let (kept, left): (Vec<_>, Vec<_>) =
            records.partition(|record| sources.has(&record.address));
        for record in left {
            // One object can have two addresses, as with a namespace that its kind has no use for.
            let has_moved = kept.iter().any(|other| other.uid == record.uid);
            match self.prune(&record, has_moved).await {
                Ok(()) => drop(self.inventory.records.remove(&record.address.identity())),
                Err(error) => failures.push(format!(
                    "cannot delete {}: {}",
                    record.address,
                    describe(&error)
                )),
            }
        }
        failures
    }

    async fn apply(&mut self, object: &Given) -> anyhow::Result<()> {
        let identity = object.address.identity();
        if let Some(live) = self.client.fetch(&object.address).await? {
            anyhow::ensure!(
                !is_hostplanes(&live),
                "Hostplane keeps this object; remove its add-on, or give yours another name"
            );
            let record = self.inventory.records.get(&identity);
            if record.is_some_and(|record| record.fingerprint == object.fingerprint(&live)) {
                return Ok(());
            }
        }
        let live = self.client.apply(object).await?;
        tracing::info!(object = %object.address, "applied");
        let record = Record {
            address: object.address.clone(),
            uid: live.uid().into(),
            fingerprint: object.fingerprint(&live),
        };
        self.inventory.records.insert(identity, record);
        Ok(())
    }

    async fn prune(&mut self, record: &Record, has_moved: bool) -> Result<(), RequestError> {
        let Record { address, uid, .. } = record;
        if has_moved || NEVER_DELETED.iter().any(|kind| address.is(kind)) {
            return Ok(());
        }
        let live = self.client.fetch(address).await?;
        if let Some(live) = live.filter(|live| live.uid() == uid && !is_hostplanes(live)) {
            self.client.delete(address, &live).await?;
            tracing::info!(object = %address, "deleted, since it has left the manifests");
        }
        Ok(())
    }
}

fn is_hostplanes(live: &Live) -> bool {
    live.label(MANAGED) == Some("true")
}
