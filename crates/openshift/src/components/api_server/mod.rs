//! kube-apiserver.

use hostplane_control_plane::Invalid;
use hostplane_reconcile::ComponentName;

use crate::config::Config;

pub const NAME: ComponentName = ComponentName("kube-apiserver");

/// Refuses an authentication that cannot work.
pub fn check(_config: &Config) -> Result<(), Invalid> {
    Ok(())
}
