//! How many zones the management cluster has.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use hostplane_api::views::Labels;
use hostplane_engine::{Cluster, kinds};
use parking_lot::Mutex;

use crate::placement::ZONE;

/// Reading every Node in every pass over every control plane would be most of the operator's work.
const REREAD_AFTER: Duration = Duration::from_secs(5);

/// The labels of the Nodes that have a zone, and when they were read.
#[derive(Clone, Debug, Default)]
pub struct Zones(Arc<Mutex<(Option<Instant>, Vec<Labels>)>>);

impl Zones {
    /// Of the Nodes that have the labels `selector`.
    pub fn count(&self, cluster: &Cluster, selector: &BTreeMap<String, String>) -> usize {
        let (read, nodes) = &mut *self.0.lock();
        if read.is_none_or(|read| read.elapsed() > REREAD_AFTER) {
            *nodes = cluster
                .root()
                .list::<()>(kinds::NODE)
                .iter()
                .map(|node| node.labels())
                .collect();
            *read = Some(Instant::now());
        }
        let eligible = nodes.iter().filter(|labels| {
            selector
                .iter()
                .all(|(key, value)| labels.get(key) == Some(value))
        });
        eligible
            .filter_map(|labels| labels.get(ZONE))
            .filter(|zone| !zone.is_empty())
            .collect::<BTreeSet<_>>()
            .len()
    }
}
