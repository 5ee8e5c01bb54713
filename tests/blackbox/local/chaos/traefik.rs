//! A real Traefik in the management cluster, with the Gateway `edge/fleet`.

use std::fs;

use hostplane_engine::{Kind, kinds};
use serde_json::{Value, json};

use super::super::cluster::{Cluster, Kubectl};
use crate::support::api::Api;
use crate::support::process::{Process, tool};
use crate::support::server::real_crd;
use crate::support::stdout_of;

/// The local cluster leads every name below it to the management node.
pub const DOMAIN: &str = "hostplane.test";
/// Among the node ports, which the host can reach, and in the part that Kubernetes hands out last.
pub const PORT: u16 = 30043;

/// Traefik starts only once it can list them all.
const FURTHER_KINDS: [(&str, &str, &str); 5] = [
    ("GatewayClass", "v1", "gatewayclasses"),
    ("HTTPRoute", "v1", "httproutes"),
    ("GRPCRoute", "v1", "grpcroutes"),
    ("ReferenceGrant", "v1beta1", "referencegrants"),
    ("BackendTLSPolicy", "v1", "backendtlspolicies"),
];

pub struct Traefik {
    edge: Kubectl,
    _process: Process,
}

impl Traefik {
    /// Its listener takes no route of another namespace yet.
    pub fn start(local: &Cluster) -> Self {
        let edge = local.kubectl("management", "edge");
        if !edge.succeeds("get namespace edge") {
            install_gateway_api(local, &edge);
            edge.run("create namespace edge");
        }
        let class = json!({ "controllerName": "traefik.io/gateway-controller" });
        edge.apply(&object("GatewayClass", "traefik", class));
        edge.apply(&gateway(json!({ "from": "Same" })));
        Self {
            edge,
            _process: start_traefik(local),
        }
    }

    pub fn admit_control_planes(&self) {
        let ours =
            json!({ "matchLabels": { "hypershift.openshift.io/hosted-control-plane": "true" } });
        self.edge
            .apply(&gateway(json!({ "from": "Selector", "selector": ours })));
    }
}

fn install_gateway_api(local: &Cluster, edge: &Kubectl) {
    let api = Api::new(&local.dir.join("management.kubeconfig"));
    let further = FURTHER_KINDS.map(|(name, version, plural)| Kind {
        name,
        version,
        plural,
        is_namespaced: name != "GatewayClass",
        ..*kinds::GATEWAY
    });
    for kind in further.iter().chain([kinds::GATEWAY, kinds::TLS_ROUTE]) {
        match real_crd(kind) {
            Some(file) => _ = stdout_of(edge.command("create --filename").arg(file)),
            None => api.define_without_schema(kind),
        }
    }
    edge.run("wait crd --all --for=condition=Established");
}

/// In the management node's network, from which there is no way out.
fn start_traefik(local: &Cluster) -> Process {
    let kubeconfig = local.scratch.path().join("traefik.kubeconfig");
    fs::copy(local.dir.join("management.kubeconfig"), &kubeconfig).unwrap();
    let inside = local.kubectl_with(kubeconfig.clone(), "edge");
    let cluster = inside.run("config view --output=jsonpath={.clusters[0].name}");
    inside.run(&format!(
        "config set-cluster {cluster} --server=https://10.250.0.1:6443"
    ));
    let mut command = tool("nsenter");
    command
        .env_clear()
        .env("KUBECONFIG", kubeconfig)
        .args(["--net", "--target", &local.pid("management").to_string()])
        .arg(tool("traefik").get_program())
        .args([
            "--global.checkNewVersion=false",
            "--global.sendAnonymousUsage=false",
            "--providers.kubernetesGateway=true",
            &format!("--entryPoints.tls.address=:{PORT}"),
        ]);
    Process::start(&mut command)
}

fn object(kind: &str, name: &str, spec: Value) -> Value {
    json!({ "apiVersion": kinds::GATEWAY.api_version(), "kind": kind, "metadata": { "name": name }, "spec": spec })
}

fn gateway(namespaces: Value) -> Value {
    let listener = json!({
        "name": "tls",
        "protocol": "TLS",
        "port": PORT,
        "hostname": format!("*.{DOMAIN}"),
        "tls": { "mode": "Passthrough" },
        "allowedRoutes": { "namespaces": namespaces },
    });
    object(
        "Gateway",
        "fleet",
        json!({ "gatewayClassName": "traefik", "listeners": [listener] }),
    )
}
