//! Authorities, certificates and kubeconfigs.

use hostplane_reconcile::ComponentName;

use crate::component::{Groundwork, Parts, Planned};
use crate::config::Config;
use crate::workload::GuestAccount;

/// All that needs no external address, etcd's among them.
pub const INNER: ComponentName = ComponentName("inner-pki");
/// All the rest. It comes after [`INNER`] and the infrastructure.
pub const NAME: ComponentName = ComponentName("pki");

pub const GROUNDWORK: [Groundwork; 2] = [
    Groundwork { name: INNER, needs: &[], plan: |_, _| Ok(()) },
    Groundwork { name: NAME, needs: &[INNER, crate::publishing::NAME], plan: |_, _| Ok(()) },
];

/// The kubeconfigs that HyperShift counts as parts of kube-apiserver, the token webhook's and the
/// identity webhooks' among them.
pub fn add_api_server_kubeconfigs(_config: &Config, _parts: &mut Parts) -> Planned {
    Ok(())
}

pub fn add_controller_manager_kubeconfig(_config: &Config, _parts: &mut Parts) {}

pub fn add_scheduler_kubeconfig(_config: &Config, _parts: &mut Parts) {}

/// The Secret `secret`, with which a pod acts as a service account of the guest.
pub fn add_account_kubeconfig(_config: &Config, _parts: &mut Parts, _secret: &str, _account: GuestAccount) {}

/// The ignition server's authority, and its certificate for the address under which machines reach it.
pub fn add_ignition_certificates(_config: &Config, _parts: &mut Parts, _host: Option<&str>) {}
