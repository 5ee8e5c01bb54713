//! What a controller of the guest is.

use std::sync::Arc;

use hostplane_engine::{Cluster, Live, Reconciler, Subject};

use crate::context::Context;

/// A controller that watches the guest, and has further input in the control plane's namespace.
pub trait GuestController: Reconciler {
    fn new(context: Arc<Context>) -> Self;

    /// The passes that are due because an object in the management cluster came, changed or went.
    /// Of the HostedControlPlane, only a change of what controllers read is told.
    fn affected_from_outside(context: &Context, changed: &Live) -> Vec<Subject>;

    /// Without one, it shares the cache [`Context::guest`].
    fn own_cache(_: &Context) -> Option<OwnCache> {
        None
    }
}

/// The cluster that one controller's passes get. Its watches, of which it needs one at least, neither
/// widen nor hold up those of others.
pub struct OwnCache {
    pub cluster: Cluster,
    pub only_namespace: Option<String>,
}

/// The passes of a controller whose one subject is the whole guest.
pub fn whole_guest(is_affected: bool) -> Vec<Subject> {
    is_affected.then(Subject::default).into_iter().collect()
}
