//! The objects that hosted-cluster-config-operator keeps in an OpenShift guest, as a pure plan.

mod access;
mod aggregation;
mod clouds;
mod configuration;
mod copies;
mod ingress;
pub mod kinds;
mod kubevirt;
mod monitoring;
mod operators;
mod policies;
mod request_counts;
#[cfg(test)]
mod snapshot_tests;
#[cfg(test)]
mod tests;
mod tunnel;
mod want;

use std::ops::Deref;

use hostplane_api::control_plane::Endpoint;
use hostplane_control_plane::Settings;
use hostplane_engine::conditions::Finding;
use hostplane_engine::{Cluster, Kind, ObjectId};
use hostplane_release::registry::Registry;

use serde_json::Value;

pub use self::ingress::{ROUTER_SERVICE, passes_through};
#[cfg(test)]
pub(crate) use self::want::merge;
pub use self::want::{Place, Want};
use crate::Environment;
use crate::component::Planned;
use crate::component::waiting;
use crate::components::olm::catalogs::indexes::{self, Index};
use crate::config::Config;
use crate::controller::releases;
use crate::release::Found;
use hostplane_engine::Blocked;
use hostplane_engine::Lister;

const CONFIG_NAMESPACE: &str = "openshift-config";
const MANAGED_NAMESPACE: &str = "openshift-config-managed";
const SYSTEM_NAMESPACE: &str = "kube-system";

type Topic = (&'static str, fn(&Guest, &mut Plan) -> Planned);

/// In the order of writing. One that fails holds up no other.
const TOPICS: &[Topic] = &[
    ("the Service kubernetes", aggregation::own_endpoints),
    ("namespaces", access::namespaces),
    ("request counts", request_counts::plan),
    ("admission policies", policies::plan),
    ("rights", access::rights),
    ("versions", operators::versions),
    ("configuration", configuration::plan),
    ("observed configuration", configuration::observed),
    ("authorities", copies::authorities),
    ("the user's trust bundles", copies::trust_bundles),
    ("the pull secret", copies::pull_secret),
    ("external OIDC", copies::oidc),
    ("kubelet configurations", copies::kubelet_configs),
    ("the tunnel", tunnel::plan),
    ("aggregated APIs", aggregation::plan),
    ("OAuth", access::oauth),
    ("the network", operators::network),
    ("the image registry", operators::registry),
    ("storage", operators::storage),
    ("catalogs", operators::catalogs),
    ("ingress", ingress::plan),
    ("ingress passthrough", ingress::passthrough),
    ("monitoring", monitoring::plan),
    ("cloud credentials", clouds::credentials),
    ("the cloud's helpers", clouds::helpers),
    ("KubeVirt's volumes", kubevirt::plan),
];

/// What the flags say, and what took I/O to find out.
#[derive(Default)]
pub struct Facts {
    /// In PEM, as is the next.
    pub root_ca: String,
    pub cluster_signer_ca: String,
    pub tunnel: Endpoint,
    pub oauth: Endpoint,
    pub release_version: String,
    pub kubernetes_version: String,
    /// Of the password, while there is one.
    pub kubeadmin_hash: Option<String>,
    /// [`ROUTER_SERVICE`], if [`passes_through`] holds.
    pub router_service: Option<Value>,
    pub now: jiff::Timestamp,
}

/// The guest's objects, as a plan may read them. Of most built-in kinds it has only ours.
pub trait Inside: Sync {
    fn get(&self, namespace: &str, id: &ObjectId) -> Option<Value>;
    fn list(&self, namespace: &str, kind: &Kind) -> Vec<Value>;
}

impl Inside for Cluster {
    fn get(&self, namespace: &str, id: &ObjectId) -> Option<Value> {
        self.namespace(namespace).get(id)
    }

    fn list(&self, namespace: &str, kind: &Kind) -> Vec<Value> {
        self.namespace(namespace).list(kind)
    }
}

#[derive(Default)]
pub struct Plan {
    pub wants: Vec<Want>,
    /// Conditions of the HostedControlPlane.
    pub findings: Vec<(&'static str, Finding)>,
    pub waits: Vec<String>,
    pub faults: Vec<String>,
}

struct Guest<'a> {
    config: &'a Config<'a>,
    facts: &'a Facts,
    inside: &'a dyn Inside,
    /// Or why it is not known.
    release: Result<Found, Blocked>,
    catalogs: Vec<Index>,
}

/// Waits only briefly for a registry. What needs no image is planned without it.
pub async fn plan(
    control_plane: &Value,
    environment: &Environment,
    home: &dyn Lister,
    inside: &dyn Inside,
    registry: &Registry,
    facts: &Facts,
) -> anyhow::Result<Plan> {
    let settings = Settings::new(String::new());
    let mut config = Config::unchecked(control_plane, &settings, environment, home)?;
    let endpoint = control_plane["status"]["controlPlaneEndpoint"].clone();
    config.addresses.api_server = serde_json::from_value(endpoint).unwrap_or_default();
    let release = releases::of_guest(registry, &config).await;
    let catalogs = match operators::runs_own_catalogs(&config, inside) {
        true => indexes::ask(registry, &config, &facts.release_version).await,
        false => Vec::new(),
    };
    Ok(Guest {
        config: &config,
        facts,
        inside,
        release,
        catalogs,
    }
    .plan())
}

impl Guest<'_> {
    fn plan(&self) -> Plan {
        let mut plan = Plan::default();
        for (topic, add) in TOPICS {
            match add(self, &mut plan).map_err(Blocked::from) {
                Ok(()) => {}
                Err(awaited) if awaited.is_waiting() => {
                    plan.waits.push(format!("{topic}: {awaited}"))
                }
                Err(fault) => plan.faults.push(format!("{topic}: {fault}")),
            }
        }
        plan
    }

    fn image(&self, tag: &str) -> anyhow::Result<String> {
        let release = self
            .release
            .as_ref()
            .map_err(|why| waiting(format!("the release ({why})")))?;
        let image = release
            .payload
            .images
            .get(tag)
            .filter(|image| !image.is_empty());
        image
            .cloned()
            .ok_or_else(|| anyhow::anyhow!("the release has no image {tag}"))
    }

    /// The guest's object `cluster` of a kind. Null if there is none.
    fn singleton(&self, kind: &'static Kind) -> Value {
        self.inside
            .get("", &kind.named("cluster"))
            .unwrap_or_default()
    }

    /// An object of the control plane's namespace.
    fn source(&self, id: &ObjectId) -> anyhow::Result<Value> {
        self.live
            .get(id)
            .ok_or_else(|| waiting(format!("{id} in the control plane's namespace")))
    }
}

impl<'a> Deref for Guest<'a> {
    type Target = Config<'a>;

    fn deref(&self) -> &Config<'a> {
        self.config
    }
}

impl Plan {
    fn add(&mut self, want: Want) {
        self.wants.push(want);
    }

    /// For a source whose absence must not hold up the rest of its topic.
    fn awaits(&mut self, source: anyhow::Result<Value>) -> Option<Value> {
        source
            .map_err(|awaited| self.waits.push(awaited.to_string()))
            .ok()
    }
}
