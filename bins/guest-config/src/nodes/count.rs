use std::sync::Arc;
use std::time::Duration;

use hostplane_engine::{Cluster, Kind, Reconciler, Subject, Watch, kinds};
use serde_json::Value;

use crate::context::Context;
use crate::controllers::{GuestController, whole_guest};

pub struct NodeCount(Arc<Context>);

impl GuestController for NodeCount {
    fn new(context: Arc<Context>) -> Self {
        Self(context)
    }

    fn affected_from_outside(_: &Context, kind: &'static Kind, _: &Value) -> Vec<Subject> {
        whole_guest(kind == kinds::CONTROL_PLANE)
    }
}

impl Reconciler for NodeCount {
    const NAME: &'static str = "nodecount";

    fn watches(&self) -> Vec<Watch> {
        vec![Watch::all(kinds::NODE)]
    }

    fn affected(&self, _: &Cluster, _: &hostplane_engine::Live) -> Vec<Subject> {
        whole_guest(true)
    }

    async fn reconcile(&self, guest: &Cluster, _: &Subject) -> anyhow::Result<Option<Duration>> {
        let count = guest.root().names(kinds::NODE).len();
        self.0.board.change(|posts| posts.node_count = Some(count));
        Ok(None)
    }
}
