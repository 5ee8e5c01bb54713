//! The number of Nodes, for the status.

use std::sync::Arc;
use std::time::Duration;

use hostplane_engine::{Cluster, Live, Reconciler, Subject, Watch, kinds};

use crate::context::Context;
use crate::controller::{GuestController, whole_guest};

pub struct NodeCount(Arc<Context>);

impl GuestController for NodeCount {
    fn new(context: Arc<Context>) -> Self {
        Self(context)
    }

    fn affected_from_outside(_: &Context, changed: &Live) -> Vec<Subject> {
        whole_guest(changed.kind() == kinds::CONTROL_PLANE)
    }
}

impl Reconciler for NodeCount {
    const NAME: &'static str = "nodecount";

    fn watches(&self) -> Vec<Watch> {
        vec![Watch::all(kinds::NODE)]
    }

    fn affected(&self, _: &Cluster, _: &Live) -> Vec<Subject> {
        whole_guest(true)
    }

    async fn reconcile(&self, guest: &Cluster, _: &Subject) -> anyhow::Result<Option<Duration>> {
        let count = guest.root().names(kinds::NODE).len();
        self.0
            .status
            .change(|status| status.node_count = Some(count));
        Ok(None)
    }
}
