//! The konnectivity server in the API server's pods, through which that reaches nodes and webhooks.

use hostplane_control_plane::annotations::ExtraFlag;
use hostplane_control_plane::certificates::{
    TLS, TUNNEL_AGENT, TUNNEL_BUNDLE, TUNNEL_CLIENT, TUNNEL_CLUSTER, TUNNEL_SERVER,
};
use hostplane_control_plane::recipes::x509;
use hostplane_engine::{Component, ComponentName, Manifest, kinds, to_json};
use hostplane_release::Image;
use hostplane_runtime::links;
use serde::Serialize;

use super::infrastructure::Entrance;
use super::{Observed, api_server};
use crate::Config;
use crate::workload::{Check, Files, Flags, Port, Sidecar, Workload, config_map, service};

pub const SERVER: ComponentName = ComponentName("konnectivity-server");
pub const AGENT_PORT: Port = Port {
    name: "agents",
    number: hostplane_control_plane::TUNNEL_PORT,
};
const HEALTH_PORT: Port = Port {
    name: "tunnel-health",
    number: 2041,
};
pub const GUARD: ComponentName = ComponentName(links::EGRESS_GUARD);
/// No port, so that no certificate leads into the tunnel.
const SOCKET: &str = "/tmp/konnectivity.socket";
const GUARD_SOCKET: &str = "/tmp/egress-guard.socket";
/// Parts of the names of the API server's flags whose files name a server.
const NAMING_SERVERS: [&str; 3] = ["authorization-config", "tracing-config", "webhook-config"];
const EGRESS_CONFIG_MAP: &str = "kas-egress-selector-config";
const EGRESS_ENTRY: &str = "config.yaml";
/// Longer than the API server goes on taking requests.
const LINGER_SECONDS: i64 = 15;

pub fn attach(
    config: &Config,
    observed: &Observed,
    api_server: &mut Workload,
    component: &mut Component,
) {
    let has_our_certificates = !config.annotations.user_manages_pki;
    // What a port for clients takes, as OpenShift has one.
    component
        .unwanted
        .push(kinds::SERVICE.named("konnectivity-server-local"));
    component.unwanted.extend(
        [TUNNEL_SERVER.id(), TUNNEL_CLIENT.id()]
            .into_iter()
            .filter(|_| has_our_certificates),
    );
    if config.tunnel.is_none() {
        component
            .unwanted
            .push(kinds::CONFIG_MAP.named(EGRESS_CONFIG_MAP));
        let own = [TUNNEL_CLUSTER.id(), TUNNEL_AGENT.id(), TUNNEL_BUNDLE.id()];
        component
            .unwanted
            .extend(own.into_iter().filter(|_| has_our_certificates));
        return;
    }
    if has_our_certificates {
        add_certificates(config, observed, component);
    }
    let guard = guard(config);
    let egress = egress_selector(if guard.is_some() {
        GUARD_SOCKET
    } else {
        SOCKET
    });
    api_server.flags.fix(
        "egress-selector-config-file",
        api_server.files.read_once(&egress.id, EGRESS_ENTRY),
    );
    component.add(egress);
    api_server
        .sidecars
        .push(server(config, observed, api_server.replicas(config)));
    api_server.sidecars.extend(guard);
}

fn add_certificates(config: &Config, observed: &Observed, component: &mut Component) {
    let mut outside = service::names(SERVER.0, &config.namespace);
    outside.extend(Entrance::Tunnel.hosts(component, observed));
    component.add(x509::bundle(TUNNEL_BUNDLE));
    component.add(crate::recipes::leaf(config, TUNNEL_CLUSTER, outside));
    component.add(crate::recipes::leaf(config, TUNNEL_AGENT, Vec::new()));
}

/// `cluster` is what the API server dials by a Service or a Node. `controlplane` is what it dials by a URL,
/// which any administrator of the guest can choose.
fn egress_selector(for_urls: &'static str) -> Manifest {
    let through = |name, uds_name| Selection {
        name,
        connection: Connection {
            proxy_protocol: "HTTPConnect",
            transport: Transport::Uds { uds_name },
        },
    };
    let selector = EgressSelector {
        api_version: "apiserver.k8s.io/v1beta1",
        kind: "EgressSelectorConfiguration",
        egress_selections: [
            through("cluster", SOCKET),
            through("controlplane", for_urls),
        ],
    };
    config_map(
        EGRESS_CONFIG_MAP,
        EGRESS_ENTRY,
        to_json(&selector).to_string(),
    )
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct EgressSelector {
    api_version: &'static str,
    kind: &'static str,
    egress_selections: [Selection; 2],
}

#[derive(Serialize)]
struct Selection {
    name: &'static str,
    connection: Connection,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Connection {
    proxy_protocol: &'static str,
    transport: Transport,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
enum Transport {
    Uds { uds_name: &'static str },
}

/// Every flag that upstream's server can get here is also one of its own.
fn server(config: &Config, observed: &Observed, replicas: i32) -> Sidecar {
    let (image, command, is_ours) = if config.images.is_overridden(Image::KonnectivityServer) {
        (Image::KonnectivityServer, Vec::new(), false)
    } else if config.images.is_overridden(Image::NetworkProxy) {
        (
            Image::NetworkProxy,
            vec!["/usr/bin/proxy-server".into()],
            false,
        )
    } else {
        (Image::KonnectivityServer, vec![links::path(SERVER.0)], true)
    };
    let (mut flags, mut files) = (Flags::default(), Files::default());
    flags.fix_pair(["cluster-cert", "cluster-key"], files.pair(TUNNEL_CLUSTER));
    flags.fix("cluster-ca-cert", files.trust(TUNNEL_BUNDLE));
    if !is_ours {
        // Upstream's does not reload.
        files.read_once(&TUNNEL_CLUSTER.id(), TLS.certificate);
    }
    flags.fix("uds-name", SOCKET);
    flags.fix("delete-existing-uds-file", true);
    flags.fix("mode", "http-connect");
    flags.fix("server-port", 0);
    flags.fix("agent-port", AGENT_PORT.number);
    flags.fix("health-port", HEALTH_PORT.number);
    let (_, is_routed) = observed.routed(config);
    if config
        .api_server_proxy()
        .or(config.proxy_if(is_routed))
        .is_some()
    {
        flags.fix("apiserver-port", config.network.port);
    }
    flags.fix("server-count", replicas.max(1));
    // With destHost, a worker would get the dials of any address that it names.
    flags.prefer("proxy-strategies", "defaultRoute");
    flags.prefer("keepalive-time", "30s");
    flags.prefer("frontend-keepalive-time", "30s");
    Sidecar {
        name: SERVER,
        image,
        command,
        flags,
        files,
        ports: vec![AGENT_PORT, HEALTH_PORT],
        alive: Some(Check::Http(HEALTH_PORT, "/healthz")),
        linger_seconds: Some(LINGER_SECONDS),
        shares_tmp: true,
    }
}

/// Only where a file may name a server that must be reached without a worker, such as an audit receiver.
fn guard(config: &Config) -> Option<Sidecar> {
    // Only an administrator can set such a flag, and anybody can mount a file.
    let flags = config
        .annotations
        .flags
        .get(&api_server::NAME)
        .into_iter()
        .flatten();
    let names_servers = flags
        .map(ExtraFlag::name)
        .any(|name| NAMING_SERVERS.iter().any(|part| name.contains(part)));
    let further = config
        .annotations
        .files
        .get(&api_server::NAME)
        .filter(|_| names_servers)
        .into_iter()
        .flatten()
        .cloned();
    let sources: Vec<_> = further.chain(config.audit_webhook()).collect();
    let (mut flags, mut files) = (Flags::default(), Files::default());
    flags.fix("socket", GUARD_SOCKET);
    flags.fix("konnectivity-socket", SOCKET);
    sources
        .iter()
        .for_each(|source| flags.fix("direct-servers-in", files.whole(source)));
    (!sources.is_empty()).then(|| Sidecar {
        name: GUARD,
        image: Image::EgressGuard,
        command: vec![links::path(links::CONTROL_PLANE_OPERATOR), GUARD.0.into()],
        flags,
        files,
        ports: Vec::new(),
        alive: None,
        linger_seconds: Some(LINGER_SECONDS),
        shares_tmp: true,
    })
}
