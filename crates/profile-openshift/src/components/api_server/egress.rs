//! Where the API server's own connections go.

use hostplane_api::control_plane::PlatformKind;
use hostplane_api::hypershift;
use hostplane_engine::{Live, Manifest, kinds};
use hostplane_objects::{Container, Volume};
use hostplane_runtime::links::EGRESS_GUARD;
use serde_json::{Value, json};

use super::folders::{TOKEN_WEBHOOK, TUNNEL_CA, TUNNEL_CLIENT};
use super::{TUNNEL_PORT, TUNNEL_SERVICE, sidecars};
use crate::components::audit;
use crate::context::Context;
use crate::objects::config_map;
use crate::workload::ContainerExt;

/// The ConfigMap with the names of the Services that a guest's webhook may call.
pub const DIRECT_HOSTS: &str = "kas-direct-hosts";
const HOSTS_ENTRY: &str = "hosts";
const HOSTS_FOLDER: &str = "/etc/kubernetes/direct-hosts";
const ALLOWED: &str = hypershift!("allow-guest-webhooks");
/// In the folder that all of the pod's containers share.
const GUARD_SOCKET: &str = "/tmp/egress-guard.socket";

/// What is meant for nodes, pods and Services goes through the tunnel, and what has a URL to the guard.
pub fn selection() -> Value {
    json!({
        "apiVersion": "apiserver.k8s.io/v1beta1",
        "kind": "EgressSelectorConfiguration",
        "egressSelections": [
            { "name": "controlplane", "connection": {
                "proxyProtocol": "HTTPConnect",
                "transport": { "uds": { "udsName": GUARD_SOCKET } },
            }},
            { "name": "etcd", "connection": { "proxyProtocol": "Direct" } },
            { "name": "cluster", "connection": {
                "proxyProtocol": "HTTPConnect",
                "transport": { "tcp": {
                    "url": format!("https://{TUNNEL_SERVICE}:{TUNNEL_PORT}"),
                    "tlsConfig": {
                        "caBundle": TUNNEL_CA.path(),
                        "clientCert": TUNNEL_CLIENT.path(),
                        "clientKey": TUNNEL_CLIENT.key_path(),
                    },
                }},
            }},
        ],
    })
}

pub fn direct_hosts(cx: &Context) -> Manifest {
    let services = cx.live.list(kinds::SERVICE);
    let names = |service: &Live| {
        let (name, namespace) = (service.name(), cx.namespace);
        format!(
            "{name} {name}.{namespace} {name}.{namespace}.svc {name}.{namespace}.svc.cluster.local\n"
        )
    };
    let hosts: String = services
        .iter()
        .filter(|service: &&Live| service.label(ALLOWED).is_some())
        .map(names)
        .collect();
    config_map(DIRECT_HOSTS, &[(HOSTS_ENTRY, &hosts)])
}

pub fn guard(cx: &Context) -> Container {
    let folder_of = |path: String| path.rsplit_once('/').unwrap_or_default().0.to_owned();
    let in_this_pod = [
        (cx.is(PlatformKind::Aws), 4443),
        (cx.is(PlatformKind::Azure), 9443),
        (sidecars::portieris(cx).is_some(), 8000),
    ];
    let ports = in_this_pod
        .into_iter()
        .filter_map(|(runs, port)| runs.then_some(port));
    let guard = Container::new(EGRESS_GUARD, cx.own_image())
        .own_command(EGRESS_GUARD)
        .flag("socket", GUARD_SOCKET)
        .flag("ca-cert-path", TUNNEL_CA.path())
        .flag("tls-cert-path", TUNNEL_CLIENT.path())
        .flag("tls-key-path", TUNNEL_CLIENT.key_path())
        .flag(
            "direct-hosts-file",
            format_args!("{HOSTS_FOLDER}/{HOSTS_ENTRY}"),
        )
        .flag("direct-servers-in", folder_of(TOKEN_WEBHOOK.path()))
        .with(audit::webhook_secret(cx), |guard, _| {
            guard.flag("direct-servers-in", audit::WEBHOOK_FOLDER)
        })
        .with(ports, |guard, port| {
            guard.arg_list(["127.0.0.1", "localhost"].map(|host| format!("--direct={host}:{port}")))
        })
        .env_list(cx.management_proxy(&[]))
        // It must outlast the API server's delay before shutdown.
        .sleep_before_stop(70)
        .requests("5m", "10Mi")
        .mount(Volume::config_map(DIRECT_HOSTS), HOSTS_FOLDER);
    let guard = [TUNNEL_CA, TUNNEL_CLIENT, TOKEN_WEBHOOK]
        .iter()
        .fold(guard, |guard, folder| folder.mount(guard));
    audit::mount_webhook(cx, guard, "kas-audit-webhook")
}
