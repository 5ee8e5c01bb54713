//! The proxy on each node through which pods reach an API server behind a router or a Gateway.
//!
//! Those go by the name in the TLS handshake, and a pod that dials the Service `kubernetes` sends none, or
//! one that every cluster has. So the Service leads to an address that each node has for itself.

use std::net::SocketAddr;

use hostplane_api::guest::{API_SERVER_PROXY as NAME, ApiServerProxy};
use hostplane_api::workers::ClusterSettings;
use hostplane_engine::{Component, ComponentName, Lister, kinds};
use hostplane_objects::{Container, Volume};
use hostplane_runtime::links;

use super::add_on::add_copy_as;
use super::workload::{confined_root, on_every_node, restricted, system_pod};
use crate::names::{AGENT, AGENT_BUNDLE};

pub const PORT: u16 = 6443;
const FOLDER: &str = "/etc/apiserver-proxy";
/// A new pod that ends sooner takes no old one's place.
const READY_SECONDS: i32 = 5;

pub fn plan(settings: &ClusterSettings, home: &dyn Lister) -> Component {
    let mut component = Component::new(ComponentName(NAME));
    let (Some(proxy), Some(tunnel)) = (&settings.api_server_proxy, &settings.tunnel) else {
        let made = [kinds::DAEMON_SET, kinds::CONFIG_MAP, kinds::SECRET];
        component.unwanted.extend(made.map(|kind| kind.named(NAME)));
        return component;
    };
    // Copies of its own, since the agent's go when that add-on is disabled.
    let (identity, bundle) = (
        kinds::SECRET.named(AGENT),
        kinds::CONFIG_MAP.named(AGENT_BUNDLE),
    );
    add_copy_as(
        &mut component,
        home,
        &identity,
        &["tls.crt", "tls.key"],
        NAME,
    );
    add_copy_as(&mut component, home, &bundle, &["ca.crt"], NAME);

    let program = links::path(links::CONTROL_PLANE_OPERATOR);
    let container = restricted(Container::new(NAME, &proxy.image))
        .command_list([&program, links::API_SERVER_PROXY])
        .flag("listen", SocketAddr::new(proxy.address, PORT))
        .flag("server-host", &tunnel.host)
        .flag("server-port", tunnel.port)
        .flag("ca-cert", format!("{FOLDER}/ca/ca.crt"))
        .flag("cert", format!("{FOLDER}/client/tls.crt"))
        .flag("key", format!("{FOLDER}/client/tls.key"))
        .mount_read_only(
            Volume::secret(NAME).named("client"),
            &format!("{FOLDER}/client"),
        )
        .mount_read_only(
            Volume::config_map(NAME).named("ca"),
            &format!("{FOLDER}/ca"),
        )
        .log_as_termination_message()
        .requests("10m", "16Mi");
    let pod = system_pod(container)
        .init(address(proxy, &program))
        .token(false);
    // The old pod serves until the new one has its image and listens beside it.
    component.add(
        on_every_node(NAME, pod, Vec::new())
            .rolling(Some("10%".into()), 0)
            .change(|spec| spec.min_ready_seconds = Some(READY_SECONDS)),
    );
    component
}

fn address(proxy: &ApiServerProxy, program: &str) -> Container {
    confined_root(Container::new(links::LOOPBACK_ADDRESS, &proxy.image))
        .add_capability("NET_ADMIN")
        .read_only_root()
        .command_list([program, links::LOOPBACK_ADDRESS])
        .arg(&proxy.address.to_string())
        .log_as_termination_message()
        .requests("10m", "16Mi")
}
