//! The management cluster's pod networks.

use std::time::{Duration, Instant};

use hostplane_engine::{Cluster, Live, kinds};
use ipnet::IpNet;
use parking_lot::Mutex;
use serde::Deserialize;

use crate::views;

/// Few clusters need them, so the Nodes are not watched for this.
const REREAD_AFTER: Duration = Duration::from_mins(1);

#[derive(Default, Deserialize)]
#[serde(default)]
struct NodeSpec {
    #[serde(rename = "podCIDRs")]
    pod_cidrs: Vec<String>,
}

pub struct PodNetworks {
    given: Vec<IpNet>,
    found: Mutex<(Option<Instant>, Vec<IpNet>)>,
}

impl PodNetworks {
    pub fn new(given: Vec<IpNet>) -> Self {
        Self {
            given: given.iter().map(IpNet::trunc).collect(),
            found: Mutex::default(),
        }
    }

    pub async fn get(&self, cluster: &Cluster) -> Vec<IpNet> {
        if !self.given.is_empty() {
            return self.given.clone();
        }
        let is_due = self
            .found
            .lock()
            .0
            .is_none_or(|read| read.elapsed() > REREAD_AFTER);
        if is_due {
            let ranges = |node: &Live| {
                let ranges = views::spec::<NodeSpec>(node).pod_cidrs.into_iter();
                ranges.filter_map(|range| range.parse::<IpNet>().ok())
            };
            match cluster.root().fetch_all(kinds::NODE).await {
                Ok(nodes) => {
                    *self.found.lock() = (
                        Some(Instant::now()),
                        IpNet::aggregate(&nodes.iter().flat_map(ranges).collect()),
                    )
                }
                Err(error) => {
                    tracing::warn!(%error, "cannot read the Nodes' pod networks; --pod-networks names them")
                }
            }
        }
        self.found.lock().1.clone()
    }
}
