//! The konnectivity agent.

use hostplane_api::workers::{AddOn, ClusterSettings};
use hostplane_engine::{Component, Manifest, Mount, Namespace, ObjectId, kinds};
use hostplane_runtime::links;
use serde_json::{Value, json};

use super::workload::{mounted, on_every_node, probe, requests, unprivileged, volume};
use super::{add_on, removal};

/// The DaemonSet, and the Secret in both clusters.
pub const AGENT: &str = "konnectivity-agent";
pub const BUNDLE: &str = "konnectivity-ca-bundle";
/// On the host's network. HyperShift's agents use the same two.
const HEALTH_PORT: u16 = 2041;
const ADMIN_PORT: u16 = 8094;
const FOLDER: &str = "/etc/konnectivity";

/// The objects to copy, each with the entries that the agent reads if all of them are there.
pub struct Credentials(pub(super) [(ObjectId, Option<Value>); 2]);

impl Credentials {
    pub fn read(home: Namespace) -> Self {
        let entries = |id: ObjectId, keys: &[&str]| {
            let object = home.get(&id).unwrap_or_default();
            let data = keys
                .iter()
                .map(|key| Some((*key, object["data"].get(key)?.clone())))
                .collect();
            (id, data)
        };
        Self([
            entries(kinds::SECRET.named(AGENT), &["tls.crt", "tls.key"]),
            entries(kinds::CONFIG_MAP.named(BUNDLE), &["ca.crt"]),
        ])
    }
}

pub fn plan(settings: &ClusterSettings, Credentials(sources): &Credentials) -> Component {
    let component = add_on(settings, AddOn::TunnelAgent, AGENT, |component, image| {
        let mut mounts = Vec::new();
        for (id, data) in sources {
            if data.is_none() && component.blocked.is_none() {
                component.wait_for(format!("{id} in the control plane's namespace"));
            }
            component.add(Manifest::new(id.kind, &id.name, json!({ "data": data })));
            // Upstream's agent reads its files once.
            mounts.push(Mount {
                source: id.clone(),
                reloaded: !settings.tunnel_agent_is_overridden,
            });
        }
        let pod = json!({
            "automountServiceAccountToken": false,
            "containers": [container(settings, image)],
            "volumes": sources.iter().map(|(id, _)| volume(id)).collect::<Value>(),
        });
        component.add(on_every_node(AGENT, pod, mounts));
    });
    if settings.tunnel.is_some() {
        component
    } else {
        removal(component)
    }
}

/// Every flag here is also one of upstream's agent.
fn container(settings: &ClusterSettings, image: &str) -> Value {
    let server = settings.tunnel.clone().unwrap_or_default();
    let mut container = json!({
        "name": AGENT,
        "image": image,
        "args": [
            format!("--proxy-server-host={}", server.host),
            format!("--proxy-server-port={}", server.port),
            format!("--ca-cert={FOLDER}/ca/ca.crt"),
            format!("--agent-cert={FOLDER}/agent/tls.crt"),
            format!("--agent-key={FOLDER}/agent/tls.key"),
            format!("--health-server-port={HEALTH_PORT}"),
            format!("--admin-server-port={ADMIN_PORT}"),
            "--agent-identifiers=default-route=true",
            "--keepalive-time=30s",
        ],
        "volumeMounts": [mounted(AGENT, &format!("{FOLDER}/agent")), mounted(BUNDLE, &format!("{FOLDER}/ca"))],
        "livenessProbe": probe(HEALTH_PORT, "/healthz", 30),
        "readinessProbe": probe(HEALTH_PORT, "/readyz", 5),
        "resources": requests("10m", "32Mi"),
        "securityContext": unprivileged(),
    });
    if !settings.tunnel_agent_is_overridden {
        container["command"] = json!([links::path(links::KONNECTIVITY_AGENT)]);
    }
    container
}
