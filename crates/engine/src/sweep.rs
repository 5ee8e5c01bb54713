//! Finding a controller's subjects in the cache, at its start.

use std::time::Duration;

use tokio::time::Instant;

use crate::controller::Erased;
use crate::lanes::Cause;
use crate::unread::bare;
use crate::{Cluster, Kind, Live, Namespace, Subject};

/// The lease, the health port and the passes for changes need the thread too.
const LONGEST_STRETCH: Duration = Duration::from_millis(10);

pub struct Sweep<'a> {
    pub cluster: &'a Cluster,
    pub reconciler: &'a dyn Erased,
    pub kinds: Vec<&'static Kind>,
    pub found: &'a (dyn Fn(Subject, Cause) + Sync),
}

impl Sweep<'_> {
    /// The objects that changed while nobody led.
    pub async fn urgent(&self) {
        let behind = |namespace: Namespace, kind: &Kind| {
            namespace.map_entries(kind, |entry| entry.is_behind.then(|| entry.name().into()))
        };
        self.over(behind, Cause::Change).await
    }

    pub async fn routine(&self) {
        (self.over(|namespace, kind| namespace.names(kind), Cause::Routine)).await
    }

    async fn over(&self, names: fn(Namespace, &Kind) -> Vec<String>, cause: Cause) {
        let mut since = Instant::now();
        for kind in &self.kinds {
            for namespace in self.cluster.namespaces_with(kind) {
                let namespace = self.cluster.namespace(&namespace);
                // One at a time, since a parsed object is ten times the size of a cached one.
                for id in names(namespace, kind)
                    .into_iter()
                    .map(|name| kind.named(name))
                {
                    if self.reconciler.reads_at_start(&id) {
                        let bare = || Live::new(kind, bare(namespace.name, &id.name));
                        let object = namespace.get(&id).unwrap_or_else(bare);
                        let subjects = self.reconciler.concerned(self.cluster, &object).into_iter();
                        subjects.for_each(|subject| (self.found)(subject, cause));
                    }
                    if since.elapsed() > LONGEST_STRETCH {
                        tokio::task::yield_now().await;
                        since = Instant::now();
                    }
                }
            }
        }
    }
}
