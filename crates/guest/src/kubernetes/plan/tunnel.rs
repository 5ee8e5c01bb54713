//! The konnectivity agent.

use hostplane_api::workers::{AddOn, ClusterSettings};
use hostplane_engine::{Component, Lister, Mount, kinds};
use hostplane_objects::{Container, Volume};
use hostplane_runtime::links;

use super::add_on::{add_copy, add_on, removal};
use super::workload::{on_every_node, probe, restricted, system_pod};
use crate::names::{AGENT, AGENT_BUNDLE};

/// On the host's network. HyperShift's agents use the same two.
const HEALTH_PORT: u16 = 2041;
const ADMIN_PORT: u16 = 8094;
const FOLDER: &str = "/etc/konnectivity";

pub fn plan(settings: &ClusterSettings, home: &dyn Lister) -> Component {
    let sources: [(_, &[_]); 2] = [
        (kinds::SECRET.named(AGENT), &["tls.crt", "tls.key"]),
        (kinds::CONFIG_MAP.named(AGENT_BUNDLE), &["ca.crt"]),
    ];
    let image = settings.add_ons.get(&AddOn::TunnelAgent);
    let component = add_on(AGENT, image, |component, image| {
        let mut mounts = Vec::new();
        for (source, keys) in sources {
            add_copy(component, home, &source, keys);
            // Upstream's agent reads its files once.
            mounts.push(Mount {
                source,
                reloaded: !settings.tunnel_agent_is_overridden,
            });
        }
        component.add(on_every_node(
            AGENT,
            system_pod(container(settings, image)).token(false),
            mounts,
        ));
    });
    if settings.tunnel.is_some() {
        component
    } else {
        removal(component)
    }
}

/// Every flag here is also one of upstream's agent.
fn container(settings: &ClusterSettings, image: &str) -> Container {
    let server = settings.tunnel.clone().unwrap_or_default();
    restricted(Container::new(AGENT, image))
        .when(!settings.tunnel_agent_is_overridden, |container| {
            container.command_word(&links::path(links::KONNECTIVITY_AGENT))
        })
        .flag("proxy-server-host", server.host)
        .flag("proxy-server-port", server.port)
        .flag("ca-cert", format!("{FOLDER}/ca/ca.crt"))
        .flag("agent-cert", format!("{FOLDER}/agent/tls.crt"))
        .flag("agent-key", format!("{FOLDER}/agent/tls.key"))
        .flag("health-server-port", HEALTH_PORT)
        .flag("admin-server-port", ADMIN_PORT)
        .args("--agent-identifiers=default-route=true --keepalive-time=30s")
        .mount_read_only(Volume::secret(AGENT), &format!("{FOLDER}/agent"))
        .mount_read_only(Volume::config_map(AGENT_BUNDLE), &format!("{FOLDER}/ca"))
        .liveness(probe(HEALTH_PORT, "/healthz", 30))
        .readiness(probe(HEALTH_PORT, "/readyz", 5))
        .requests("10m", "32Mi")
}
