//! `join-command`, and the real kubeadm against the planned API server and controller manager.

use std::fs;
use std::path::Path;
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use hostplane_engine::kinds::{self, CONTROL_PLANE, HOSTED_CLUSTER, NODE_POOL};
use hostplane_engine::object::Fields;
use hostplane_pki::Credential;
use hostplane_runtime::yaml;
use http::Method;
use rcgen::{CertificateParams, DistinguishedName, DnType, KeyPair};
use serde_json::{Value, json};

use super::programs::{as_process, external_etcd};
use super::unmanaged_etcd;
use crate::support::api::Api;
use crate::support::fleet::{Fleet, example_of};
use crate::support::hosted::merge;
use crate::support::operator::Operator;
use crate::support::process::{Process, tool};
use crate::support::{
    assert_contains, error_of, hostplane, needs_root, stdout_of, wait_for, wait_until,
};

const READY: &str = "KubeadmReady";
const REQUESTS: &str = "/apis/certificates.k8s.io/v1/certificatesigningrequests";
const CONFIG_MAPS: &str = "/api/v1/namespaces/kube-system/configmaps";
const CLIENT: (&str, &str) = ("kube-apiserver-client-kubelet", "client auth");
const SERVER: (&str, &str) = ("kubelet-serving", "server auth");

#[test]
fn a_machine_joins_with_the_printed_command_until_a_rotation() {
    needs_root!();
    let (fleet, folder) = (Fleet::new(), tempfile::tempdir().unwrap());
    let (inside, folder) = (fleet.inside("a"), folder.path());
    let (_etcd, etcd_url) = external_etcd(&fleet, folder);
    fleet.create_cluster("a", &unmanaged_etcd(&etcd_url));
    let mut pool = example_of(NODE_POOL);
    pool["metadata"] = json!({ "name": "gpu.1" });
    let taints = json!([{ "key": "gpu", "effect": "NoSchedule" }]);
    let spec = json!({ "clusterName": "a", "nodeLabels": { "tier": "gold" }, "taints": taints });
    merge(&mut pool, &json!({ "spec": spec }));
    fleet.create(NODE_POOL, &pool);

    let owner = format!("owner-of-{}", fleet.namespace);
    let subjects = json!([{ "kind": "User", "name": owner }]);
    let role = json!({ "kind": "ClusterRole", "name": "hostplane-owner" });
    let binding = json!({ "metadata": { "name": "owner" }, "roleRef": role, "subjects": subjects });
    fleet.create(kinds::ROLE_BINDING, &binding);
    let owner = fleet.server.kubeconfig(&owner, "owners");
    let as_owner = |line: &str| {
        let mut command = hostplane();
        command.args(["-n", &fleet.namespace]).args(line.split(' '));
        command.env("KUBECONFIG", &owner);
        command
    };
    let refusal = |line: &str| error_of(&mut as_owner(line));
    let _operator = fleet.start_operator();
    inside.expect(CONTROL_PLANE, "a");
    assert_contains(refusal("join-command a"), "is not Available");
    let port = fleet.roll_out("a")["status"]["controlPlaneEndpoint"]["port"].take();
    assert_contains(refusal("join-command a --pool=none"), "not found");

    let address = format!("127.0.0.1:{port}");
    let here = |text: &str| {
        text.replace("kube-apiserver:6443", &address)
            .replace("/etc/hostplane", "etc/hostplane")
    };
    let start = |name: &str, port: &Value| {
        let mut command = as_process(&inside, name, folder, &here);
        Process::start(command.args(["--bind-address=127.0.0.1", &format!("--secure-port={port}")]))
    };
    let write = |name: &str, text: &str| {
        fs::write(folder.join(name), text).unwrap();
        folder.join(name)
    };
    let _api_server = start("kube-apiserver", &port);
    let admin = write("admin", &stdout_of(&mut as_owner("kubeconfig a")));
    let guest = Api::new(&admin);
    wait_until("the hosted API server", || guest.is_ready());
    let _controllers = start("kube-controller-manager", &json!(0));

    let own = json!({ "metadata": { "name": "kubelet-config" }, "data": { "kubelet": "own" } });
    let own = guest.create(CONFIG_MAPS, &own);
    let mut command = hostplane();
    command.args(["hosted-cluster-config-operator", "--platform-type=None"]);
    command.args(["--namespace", &inside.namespace, "--target-kubeconfig"]);
    command.arg(&admin).env("POD_NAME", "guest-config");
    command.env("KUBECONFIG", &fleet.server.admin_kubeconfig);
    let _guest_config = Operator::start(&mut command).started();
    let expect = |state, text| fleet.expect_condition_of(HOSTED_CLUSTER, "a", READY, state, text);
    expect("False/ForeignConfigMaps", "kube-system/kubelet-config;");
    let path = format!("{CONFIG_MAPS}/kubelet-config");
    assert_eq!(guest.get(&path), Some(own));
    guest.send(Method::DELETE, &path, &Value::Null).unwrap();

    // Two at once each get their own token.
    let (line, other) = std::thread::scope(|scope| {
        let mut other = as_owner("join-command a -o json");
        let other = scope.spawn(move || stdout_of(&mut other));
        let line = stdout_of(&mut as_owner("join-command a --pool=gpu.1 --ttl=30m"));
        (line, other.join().unwrap())
    });
    expect("True", "");
    let words: Vec<_> = line.strip_suffix('\n').unwrap().split(' ').collect();
    assert_eq!(words[..4], ["kubeadm", "join", &address, "--token"]);
    let other: Value = serde_json::from_str(&other).unwrap();
    assert_ne!(other["token"], words[4]);
    assert_eq!(other["caCertHash"], words[6]);
    let secret_of = |token: &str| {
        let id = &token[..6];
        guest.get(&format!(
            "/api/v1/namespaces/kube-system/secrets/bootstrap-token-{id}"
        ))
    };
    assert!(secret_of(other["token"].text()).is_some());

    let machine = folder.join("machine");
    let join = ["join", "phase", "kubelet-start", "--node-name=worker"];
    let socket = ["--cri-socket=unix:///run/none.sock"];
    kubeadm(&machine, &[&join, &socket[..], &words[2..]].concat());
    let read = |path: &str| fs::read_to_string(machine.join(path)).unwrap();
    let settings = || {
        yaml::documents(&read("var/lib/kubelet/config.yaml"))
            .unwrap()
            .remove(0)
    };
    let first = settings();
    assert_eq!(first["serverTLSBootstrap"], true);
    assert_eq!(first["failSwapOn"], false);
    assert_eq!(first["shutdownGracePeriod"], "45s");
    let client_ca = &first["authentication"]["x509"]["clientCAFile"];
    let client_ca = machine.join(&client_ca.text()[1..]);
    let verifies = |authorities: &Path, purpose: &str, certificate: &str| {
        let mut command = tool("openssl");
        command.args(["verify", "-purpose", purpose, "-CAfile"]);
        command.arg(authorities).arg(write("leaf.crt", certificate));
        command.output().unwrap().status.success()
    };
    let is_client = |certificate: &str| verifies(&client_ca, "sslclient", certificate);
    assert!(is_client(
        &inside.secret_text("kas-kubelet-client-crt", "tls.crt")
    ));
    assert!(!is_client(&inside.secret_text("kas-server-crt", "tls.crt")));

    // From here on the test does what the kubelet would.
    let newcomer = Api::new(&machine.join("etc/kubernetes/bootstrap-kubelet.conf"));
    let credential = certificate(&newcomer, CLIENT, &[]).unwrap();
    assert!(!is_client(&credential.certificate));
    let (server, trusted) = (
        format!("https://{address}"),
        read("etc/kubernetes/pki/ca.crt"),
    );
    let kubeconfig = hostplane_pki::kubeconfig(&server, &trusted, &credential).unwrap();
    let node = Api::new(&write("machine/etc/kubernetes/kubelet.conf", &kubeconfig));
    let names = ["worker", "api.a.hypershift.local", "172.20.0.1"];
    let addresses = names.map(|name| json!({ "type": "Hostname", "address": name }));
    let annotations = json!({ "kubeadm.alpha.kubernetes.io/cri-socket": "unix:///run/none.sock" });
    let metadata = json!({ "name": "worker", "annotations": annotations });
    node.create(
        "/api/v1/nodes",
        &json!({ "metadata": metadata, "status": { "addresses": addresses } }),
    );
    let member = wait_for("the pool's labels", || {
        guest
            .get("/api/v1/nodes/worker")
            .filter(|node| node.label("tier") == Some("gold"))
    });
    assert!(member["spec"]["taints"].items().contains(&taints[0]));

    let for_pods = wait_for("the pods' authorities", || {
        guest.get(&format!("{CONFIG_MAPS}/kube-root-ca.crt"))
    });
    let for_pods = write("pods.crt", for_pods["data"]["ca.crt"].text());
    let serving = certificate(&node, SERVER, &names[..1]).unwrap().certificate;
    assert!(verifies(&for_pods, "sslserver", &serving));
    assert!(!verifies(&client_ca, "sslserver", &serving));
    for name in &names[1..] {
        let denial = certificate(&node, SERVER, &[name]).err().unwrap();
        assert_eq!(denial, format!("{name} is the API server's"));
    }

    // A node may read the ConfigMaps of its pods, and kubeadm then looks into kube-proxy's.
    let volumes = json!([{ "name": "a", "configMap": { "name": "kube-proxy" } }]);
    let containers = json!([{ "name": "a", "image": "a" }]);
    let spec = json!({ "nodeName": "worker", "serviceAccountName": "kube-proxy", "containers": containers, "volumes": volumes });
    guest.create(
        "/api/v1/namespaces/kube-system/pods",
        &json!({ "metadata": { "name": "a" }, "spec": spec }),
    );
    wait_until("the right to read it", || {
        node.send(
            Method::GET,
            &format!("{CONFIG_MAPS}/kube-proxy"),
            &Value::Null,
        )
        .is_ok()
    });
    kubeadm(&machine, &["upgrade", "node"]);
    assert_eq!(settings(), first);

    stdout_of(&mut as_owner("rotate a join --no-wait"));
    wait_until("the tokens to go", || {
        secret_of(words[4])
            .or(secret_of(other["token"].text()))
            .is_none()
    });
    let later = stdout_of(&mut as_owner("join-command a"));
    assert!(secret_of(later.split(' ').nth(4).unwrap()).is_some());
    assert!(secret_of(words[4]).is_none());
    stdout_of(&mut as_owner("hibernate a --no-wait"));
    assert_contains(refusal("join-command a"), "run hostplane wake a");
}

/// With `machine`'s folders in place of the system's, and without `systemctl` or any other program.
fn kubeadm(machine: &Path, arguments: &[&str]) {
    let script = r#"for folder in etc run var; do
            mkdir -p "$0/$folder" && mount -n --bind "$0/$folder" "/$folder" || exit
        done
        PATH=/none exec "$@""#;
    let mut command = Command::new("unshare");
    command.args(["--mount", "sh", "-c", script]).arg(machine);
    command.arg(tool("kubeadm").get_program()).args(arguments);
    stdout_of(command.env_clear().env("PATH", "/usr/bin:/bin"));
}

/// For the node `worker`. The error is the message of a denial.
fn certificate(
    requester: &Api,
    (signer, usage): (&str, &str),
    names: &[&str],
) -> Result<Credential, String> {
    let names: Vec<_> = names.iter().map(ToString::to_string).collect();
    let (mut params, key) = (
        CertificateParams::new(names).unwrap(),
        KeyPair::generate().unwrap(),
    );
    params.distinguished_name = DistinguishedName::new();
    let subject = &mut params.distinguished_name;
    subject.push(DnType::OrganizationName, "system:nodes");
    subject.push(DnType::CommonName, "system:node:worker");
    let request = params.serialize_request(&key).unwrap().pem().unwrap();
    let spec = json!({
        "signerName": format!("kubernetes.io/{signer}"),
        "usages": ["digital signature", usage],
        "request": BASE64_STANDARD.encode(request),
    });
    let object = json!({ "metadata": { "generateName": "csr-" }, "spec": spec });
    let path = format!("{REQUESTS}/{}", requester.create(REQUESTS, &object).name());
    wait_for("a decision", || {
        let object = requester.get(&path)?;
        if let Some(denial) = object.condition("Denied") {
            return Some(Err(denial["message"].text().into()));
        }
        let encoded = object["status"]["certificate"].as_str()?;
        Some(Ok(Credential {
            certificate: String::from_utf8(BASE64_STANDARD.decode(encoded).unwrap()).unwrap(),
            key: key.serialize_pem(),
        }))
    })
}
