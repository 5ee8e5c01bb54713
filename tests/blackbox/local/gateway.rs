//! Two clusters behind one port of a real Traefik.

use std::fs;

use hostplane_engine::object::Fields;
use hostplane_engine::{Kind, kinds};
use serde_json::{Value, json};

use super::chaos::{Patient, continuous, release};
use super::cluster::{Cluster, Kubectl};
use super::{machines, workers, workloads};
use crate::support::api::Api;
use crate::support::process::{Process, tool};
use crate::support::server::real_crd;
use crate::support::{assert_contains, needs_root, stdout_of};

/// The local cluster leads every name below it to the management node.
const DOMAIN: &str = "hostplane.test";
/// Among the node ports, which the host can reach, and in the part that Kubernetes hands out last.
const PORT: u16 = 30043;
const ACCOUNT: &str = "/var/run/secrets/kubernetes.io/serviceaccount";
/// curl's exit code for a certificate that it does not trust.
const UNTRUSTED: Option<i32> = Some(60);

/// Traefik starts only once it can list them all.
const FURTHER_KINDS: [(&str, &str, &str); 5] = [
    ("GatewayClass", "v1", "gatewayclasses"),
    ("HTTPRoute", "v1", "httproutes"),
    ("GRPCRoute", "v1", "grpcroutes"),
    ("ReferenceGrant", "v1beta1", "referencegrants"),
    ("BackendTLSPolicy", "v1", "backendtlspolicies"),
];

/// Beside the scenario, which is the longest test already.
#[test]
fn two_clusters_share_one_address_and_port() {
    needs_root!();
    let local = &Cluster::new();
    local.succeeds(&["up"]);
    let edge = local.kubectl("management", "edge");
    install_gateway_api(local, &edge);
    let _traefik = start_traefik(local);
    edge.run("create namespace edge");
    let class = json!({ "controllerName": "traefik.io/gateway-controller" });
    edge.apply(&object("GatewayClass", "traefik", class));
    edge.apply(&gateway(json!({ "from": "Same" })));

    let clusters = ["red", "blue"].map(|name| Patient::named(local, name));
    let flags = format!("--publish=gateway --gateway=edge/fleet --domain={DOMAIN} --no-wait");
    for one in &clusters {
        one.manage(&format!(
            "create cluster NAME --release-image={} {flags}",
            release(local)
        ));
    }
    let [red, blue] = &clusters;
    red.clusters.eventually("repeated Traefik's refusal", || {
        let status = red.clusters.get("hostedcluster red")["status"].to_string();
        status.contains("is not accepted: NotAllowedByListeners")
    });
    let ours = json!({ "matchLabels": { "hypershift.openshift.io/hosted-control-plane": "true" } });
    edge.apply(&gateway(json!({ "from": "Selector", "selector": ours })));

    for (one, ways) in [(red, "ignition,script"), (blue, "cloud-init,kubeadm")] {
        one.settle();
        workers::wait_for_user_data(&one.clusters, one.name);
        one.fetch_kubeconfig();
        assert_contains(
            fs::read_to_string(&one.kubeconfig).unwrap(),
            &format!("https://api.{}.clusters.{DOMAIN}:{PORT}", one.name),
        );
        let services = one.inside.list("services");
        assert!(
            services
                .iter()
                .all(|service| service["spec"]["type"] == "ClusterIP")
        );
        local.succeeds(&["add-node", one.name, "--by", ways]);
    }
    let nodes = |one: &Patient| {
        Vec::from_iter(
            one.hosted
                .list("nodes")
                .iter()
                .map(|node| node.name().to_owned()),
        )
    };
    for one in &clusters {
        assert_eq!(nodes(one).len(), 2);
        for node in nodes(one) {
            workloads::create_pod(&one.hosted, &node, &node);
        }
    }
    for (one, other) in [(red, blue), (blue, red)] {
        for node in nodes(one) {
            a_pod_reaches_only_its_own_api_server(one, &node, other);
        }
        assert_eq!(one.condition("Available")["status"], "True");
        assert_eq!(one.condition("GuestConfigured")["status"], "True");
    }

    // These need a cluster with a worker, and the scenario has no time for them.
    blue.manage("delete cluster NAME --yes --no-wait");
    continuous::a_copy_has_the_data_and_takes_no_credential_of_the_original(red);
    assert_eq!(continuous::every_volume_is_wiped(red).lost, 0);
}

/// The pod has its node's name. Each request is a `kubectl exec`, through the Gateway both ways.
fn a_pod_reaches_only_its_own_api_server(own: &Patient, pod: &str, other: &Patient) {
    let hosted = &own.hosted;
    workloads::wait_for_pod(hosted, pod);
    let address = hosted.run("get service kubernetes --output=jsonpath={.spec.clusterIP}");
    let token = stdout_of(&mut workloads::curl_in(
        hosted,
        pod,
        &format!("file://{ACCOUNT}/token"),
    ));
    let ask = |flags: &str, server: &str| {
        let url = format!("https://{server}/api");
        workloads::curl_in(
            hosted,
            pod,
            &format!("--oauth2-bearer {token} {flags} {url}"),
        )
    };
    let trusting = format!("--cacert {ACCOUNT}/ca.crt");
    // The first sends no name, and the second one that every cluster has.
    for server in [&address, "kubernetes.default.svc"] {
        hosted.eventually("reached the API server", || {
            let answer = ask(&trusting, server).output().unwrap().stdout;
            String::from_utf8_lossy(&answer).contains("APIVersions")
        });
    }
    // So do pods on the host's network, such as those of most network plug-ins.
    let from_the_node = format!("curl --silent --insecure --max-time 20 https://{address}/livez");
    assert_eq!(
        stdout_of(&mut machines::inside(own.local.pid(pod), &from_the_node)),
        "ok"
    );

    // The other's name takes the Service nowhere else: the answer is to our own token.
    let theirs = format!("api.{}.clusters.{DOMAIN}:{PORT}", other.name);
    let by_the_service = format!("--insecure --connect-to {theirs}:{address}:443");
    assert_contains(stdout_of(&mut ask(&by_the_service, &theirs)), "APIVersions");
    // At its public name, the other is a stranger.
    assert_eq!(
        ask(&trusting, &theirs).output().unwrap().status.code(),
        UNTRUSTED
    );
    assert_contains(stdout_of(&mut ask("--insecure", &theirs)), "Unauthorized");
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
