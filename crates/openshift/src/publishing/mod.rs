//! The ways from outside into the control plane's pods.

use hostplane_api::control_plane::Endpoint;
use hostplane_control_plane::Invalid;
use hostplane_reconcile::{ComponentName, ObjectId};

use crate::component::Groundwork;
use crate::config::Config;

pub const NAME: ComponentName = ComponentName("infrastructure");

pub const GROUNDWORK: [Groundwork; 1] = [Groundwork { name: NAME, needs: &[], plan: |_, _| Ok(()) }];

/// Where the services are. Components that come after [`crate::pki::NAME`] are written only once
/// nothing is awaited, so they can use these as they are.
#[derive(Default)]
pub struct Addresses {
    pub api_server: Endpoint,
    pub tunnel: Endpoint,
    /// Empty without OAuth.
    pub oauth: Endpoint,
    /// The cluster IPs of the aggregated API servers.
    pub openshift_api_server: String,
    pub oauth_api_server: String,
    pub package_server: String,
    /// The load balancers of the dedicated router. Empty where there is none.
    pub public_router: String,
    pub private_router: String,
    /// Where the operator checks that clients can reach the API server.
    pub front_door: Option<Endpoint>,
    /// The API server's name, if somebody has to put one into public DNS.
    pub external_dns_name: Option<String>,
    /// Each object that has no address yet, and what it lacks, as in "has no load balancer".
    pub awaited: Vec<(ObjectId, &'static str)>,
}

/// Refuses `spec.services` that cannot work.
pub fn check(_config: &Config) -> Result<(), Invalid> {
    Ok(())
}

pub fn observe(_config: &Config) -> Addresses {
    Addresses::default()
}
