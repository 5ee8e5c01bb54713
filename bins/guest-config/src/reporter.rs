//! Our part of the HostedControlPlane's status.

use std::sync::Arc;
use std::time::Duration;

use hostplane_api::control_plane::Status;
use hostplane_reconcile::{Cluster, Kind, Reconciler, Subject, Watch, conditions, kinds};
use serde_json::{Map, Value, json};

use crate::context::Context;
use crate::controllers::whole_guest;

pub struct Reporter(pub Arc<Context>);

impl Reconciler for Reporter {
    const NAME: &'static str = "status";

    fn watches(&self) -> Vec<Watch> {
        vec![Watch::all(kinds::CONTROL_PLANE)]
    }

    fn affected(&self, _: &Cluster, _: &'static Kind, _: &Value) -> Vec<Subject> {
        whole_guest(true)
    }

    /// The list of conditions is shared. A write on an outdated copy is a conflict, and is tried again.
    async fn reconcile(&self, _: &Cluster, _: &Subject) -> anyhow::Result<Option<Duration>> {
        let Some(object) = self.0.control_plane() else { return Ok(None) };
        let posts = self.0.board.read();
        let before = hostplane_api::parse::<Status>(&object, "status")?.conditions;
        let mut list = before.clone();
        let findings =
            [("GuestConfigured", posts.configured()), ("DataPlaneConnectionAvailable", posts.data_plane)];
        for (name, finding) in findings {
            if let Some(finding) = finding {
                let generation = object["metadata"]["generation"].as_i64();
                conditions::set(&mut list, name, finding, generation, conditions::now());
            }
        }

        let mut changes = Map::new();
        if list != before {
            changes.insert("conditions".into(), json!(list));
        }
        if let Some(count) = posts.node_count.filter(|count| object["status"]["nodeCount"] != *count) {
            changes.insert("nodeCount".into(), count.into());
        }
        if !changes.is_empty() {
            self.0.home().patch_status(kinds::CONTROL_PLANE, &object, changes.into()).await?;
        }
        Ok(None)
    }
}
