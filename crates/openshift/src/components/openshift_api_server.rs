//! openshift-apiserver.

use hostplane_reconcile::ComponentName;

pub const NAME: ComponentName = ComponentName("openshift-apiserver");
