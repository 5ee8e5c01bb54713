//! The two IDs of a cluster, which the operator makes up if the user gives none.

use hostplane_engine::Live;
use serde::{Deserialize, Serialize};

use crate::views;

/// Leaves room in a label value for what Cluster API and the clouds append.
const INFRA_ID_STEM: usize = 21;

/// The same in the specs of a HostedCluster and of its control plane.
#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Ids {
    #[serde(rename = "infraID")]
    pub infra_id: String,
    #[serde(rename = "clusterID")]
    pub cluster_id: String,
}

impl Ids {
    pub fn of(object: &Live) -> Self {
        views::spec(object)
    }

    /// A missing one is taken from the control plane that runs, or else made from a new `uuid`.
    pub fn completed(
        hosted: &Live,
        running: Option<&Live>,
        uuid: fn() -> anyhow::Result<String>,
    ) -> anyhow::Result<Self> {
        let (own, kept) = (Self::of(hosted), running.map(Self::of).unwrap_or_default());
        let known = |ids: [String; 2]| ids.into_iter().find(|id| !id.is_empty());
        let infra_id = match known([own.infra_id, kept.infra_id]) {
            Some(id) => id,
            None => {
                let name = hosted.name().replace('.', "-");
                let stem: String = name.chars().take(INFRA_ID_STEM).collect();
                format!("{}-{:.5}", stem.trim_end_matches('-'), uuid()?)
            }
        };
        Ok(Self {
            infra_id,
            cluster_id: known([own.cluster_id, kept.cluster_id]).map_or_else(uuid, Ok)?,
        })
    }
}
