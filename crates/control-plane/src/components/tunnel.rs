//! The konnectivity server in the API server's pods, through which that reaches nodes and webhooks.

use hostplane_reconcile::{Component, ComponentName, Plain, kinds};
use hostplane_release::Image;
use hostplane_runtime::links;
use serde_json::json;

use super::infrastructure::Entrance;
use super::{Observed, api_server};
use crate::Config;
use crate::certificates::{TLS, TUNNEL_AGENT, TUNNEL_BUNDLE, TUNNEL_CLIENT, TUNNEL_CLUSTER, TUNNEL_SERVER};
use crate::recipes::x509;
use crate::workload::{Check, Files, Flags, Port, Sidecar, Workload, service};

pub const SERVER: ComponentName = ComponentName("konnectivity-server");
pub const AGENT_PORT: Port = Port { name: "agents", number: crate::TUNNEL_PORT };
const CLIENT_PORT: Port = Port { name: "tunnel", number: 8090 };
const HEALTH_PORT: Port = Port { name: "tunnel-health", number: 2041 };
/// For the proxies in other pods of the control plane.
const LOCAL_SERVICE: &str = "konnectivity-server-local";
const EGRESS_CONFIG_MAP: &str = "kas-egress-selector-config";
const EGRESS_ENTRY: &str = "config.yaml";
/// Longer than the API server goes on taking requests.
const LINGER_SECONDS: i64 = 15;

pub fn attach(config: &Config, observed: &Observed, api_server: &mut Workload, component: &mut Component) {
    let has_our_certificates = !config.annotations.user_manages_pki;
    if config.tunnel.is_none() {
        component
            .unwanted
            .extend([kinds::SERVICE.named(LOCAL_SERVICE), kinds::CONFIG_MAP.named(EGRESS_CONFIG_MAP)]);
        let leaves = [TUNNEL_SERVER, TUNNEL_CLUSTER, TUNNEL_CLIENT, TUNNEL_AGENT].map(|leaf| leaf.id());
        component
            .unwanted
            .extend(leaves.into_iter().chain([TUNNEL_BUNDLE.id()]).filter(|_| has_our_certificates));
        return;
    }
    if has_our_certificates {
        add_certificates(config, observed, component);
    }
    component.add(service::object(LOCAL_SERVICE, &service::spec(api_server::NAME, &[CLIENT_PORT])));
    let egress = egress_selector(&mut api_server.files);
    api_server.flags.fix("egress-selector-config-file", api_server.files.read_once(&egress.id, EGRESS_ENTRY));
    component.add(egress);
    api_server.sidecars.push(server(config, api_server.replicas(config)));
}

fn add_certificates(config: &Config, observed: &Observed, component: &mut Component) {
    let mut inside = service::names(LOCAL_SERVICE, &config.namespace);
    inside.extend(["localhost", "127.0.0.1"].map(String::from));
    let mut outside = service::names(SERVER.0, &config.namespace);
    outside.push(Entrance::Tunnel.awaited_by(component, observed).host);
    component.add(x509::bundle(TUNNEL_BUNDLE));
    component.add(x509::leaf(config, TUNNEL_SERVER, inside));
    component.add(x509::leaf(config, TUNNEL_CLUSTER, outside));
    component.add(x509::leaf(config, TUNNEL_CLIENT, Vec::new()));
    component.add(x509::leaf(config, TUNNEL_AGENT, Vec::new()));
}

/// Only traffic to the cluster goes through the tunnel. The API server reads these files once.
fn egress_selector(files: &mut Files) -> Plain {
    let tls = json!({
        "caBundle": files.trust(TUNNEL_BUNDLE),
        "clientCert": files.read_once(&TUNNEL_CLIENT.id(), TLS.certificate),
        "clientKey": files.read_once(&TUNNEL_CLIENT.id(), TLS.key),
    });
    let tcp = json!({ "url": format!("https://127.0.0.1:{}", CLIENT_PORT.number), "tlsConfig": tls });
    let connection = json!({ "proxyProtocol": "HTTPConnect", "transport": { "tcp": tcp } });
    let selector = json!({
        "apiVersion": "apiserver.k8s.io/v1beta1",
        "kind": "EgressSelectorConfiguration",
        "egressSelections": [{ "name": "cluster", "connection": connection }],
    });
    Plain::new(
        kinds::CONFIG_MAP,
        EGRESS_CONFIG_MAP,
        json!({ "data": { EGRESS_ENTRY: selector.to_string() } }),
    )
}

/// Every flag here is also one of upstream's server.
fn server(config: &Config, replicas: i32) -> Sidecar {
    let (image, command, is_ours) = if config.images.is_overridden(Image::KonnectivityServer) {
        (Image::KonnectivityServer, None, false)
    } else if config.images.is_overridden(Image::NetworkProxy) {
        (Image::NetworkProxy, Some("/usr/bin/proxy-server".into()), false)
    } else {
        (Image::KonnectivityServer, Some(links::path(SERVER.0)), true)
    };
    let (mut flags, mut files) = (Flags::default(), Files::default());
    let sides = [
        (["server-cert", "server-key"], "server-ca-cert", TUNNEL_SERVER),
        (["cluster-cert", "cluster-key"], "cluster-ca-cert", TUNNEL_CLUSTER),
    ];
    for (pair, trusted, certificate) in sides {
        flags.fix_pair(pair, files.pair(certificate));
        flags.fix(trusted, files.trust(TUNNEL_BUNDLE));
        if !is_ours {
            // Upstream's does not reload.
            files.read_once(&certificate.id(), TLS.certificate);
        }
    }
    flags.fix("mode", "http-connect");
    flags.fix("server-port", CLIENT_PORT.number);
    flags.fix("agent-port", AGENT_PORT.number);
    flags.fix("health-port", HEALTH_PORT.number);
    flags.fix("server-count", replicas.max(1));
    flags.prefer("proxy-strategies", "destHost,defaultRoute");
    flags.prefer("keepalive-time", "30s");
    flags.prefer("frontend-keepalive-time", "30s");
    Sidecar {
        name: SERVER,
        image,
        command,
        flags,
        files,
        ports: vec![CLIENT_PORT, AGENT_PORT, HEALTH_PORT],
        alive: Some(Check::Http(HEALTH_PORT, "/healthz")),
        linger_seconds: Some(LINGER_SECONDS),
    }
}
