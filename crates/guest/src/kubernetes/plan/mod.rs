//! The objects that a Kubernetes guest should hold, as a pure plan. They are ours whole.

mod access;
mod add_on;
mod api_server;
mod api_server_proxy;
mod dns;
mod endpoints;
mod flannel;
mod metrics;
mod proxy;
mod rekey;
#[cfg(test)]
mod tests;
mod tunnel;
mod workload;

use hostplane_api::workers::ClusterSettings;
use hostplane_engine::{Component, Lister};

pub use self::endpoints::plan as endpoints;

/// The components of `kube-system`. `home` is the control plane's namespace, and `live` is `kube-system` itself.
pub fn system(
    settings: &ClusterSettings,
    release_image: &str,
    home: &dyn Lister,
    live: &dyn Lister,
) -> Vec<Component> {
    vec![
        access::plan(),
        tunnel::plan(settings, home),
        api_server_proxy::plan(settings, home),
        proxy::plan(settings, release_image),
        dns::plan(settings),
        flannel::plan(settings),
        metrics::plan(settings, home, live),
        rekey::plan(home),
    ]
}
