//! The operators of Cluster API's machines.

pub mod approver;
pub mod autoscaler;

use hostplane_api::hypershift;
use hostplane_engine::kinds;

use crate::config::Config;

/// A user who supplies the kubeconfigs may leave out these operators', and so go without them.
fn is_wanted(config: &Config, kubeconfig: &str) -> bool {
    config
        .annotation(hypershift!("disable-machine-management"))
        .is_none()
        && (config.manages_pki() || config.live.has(&kinds::SECRET.named(kubeconfig)))
}
