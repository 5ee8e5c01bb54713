//! One cluster from `up` to `down --purge`. A start is too slow to repeat, so the steps share it.

use std::collections::BTreeMap;
use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use serde_json::{Value, json};

use super::cluster::{Cluster, Kubectl, names_in};
use super::host::{self, Footprint};
use crate::support::needs_root;
use crate::support::process::tool;
use crate::support::{assert_contains, error_of, stdout_of};

const NAMESPACE: &str = "clusters-example";
const SECRET_VALUE: &str = "known-only-to-the-api-server";

#[test]
fn a_hosted_cluster_lives_from_up_to_purge() {
    needs_root!();
    let untouched = host::settings();
    let cluster = Cluster::new();
    let (management, hosted) =
        (cluster.kubectl("management", NAMESPACE), cluster.kubectl("example", "default"));

    assert_contains(cluster.succeeds(&["up"]), "Both clusters are ready");
    status_shows_both_clusters(&cluster);
    the_hosted_controller_manager_makes_pods(&hosted, "first");
    a_hosted_secret_is_encrypted_on_the_volume(&cluster, &management, &hosted);
    the_api_server_reaches_a_node_only_through_the_tunnel(&management, &hosted);
    no_image_has_a_shell(&management);
    the_node_has_no_way_out(&cluster);
    assert_eq!(host::settings(), untouched);
    a_second_up_restarts_nothing(&cluster, &management);
    down_and_up_keep_data_and_keys(&cluster, &management, &hosted);
    three_members_become_available(&cluster);

    let footprint = Footprint::of(&cluster);
    cluster.succeeds(&["down", "--purge"]);
    footprint.assert_gone();
    assert!(!cluster.dir.exists());
    assert_eq!(host::settings(), untouched);
}

fn status_shows_both_clusters(cluster: &Cluster) {
    let status = cluster.succeeds(&["status"]);
    for part in ["Cluster management: ready", "Cluster example: ready", "https://127.0.0.1:", "kubelet"] {
        assert_contains(&status, part);
    }
}

fn the_hosted_controller_manager_makes_pods(hosted: &Kubectl, name: &str) {
    hosted.run(&format!("create deployment {name} --image=registry.invalid/never-pulled --replicas=2"));
    hosted.eventually("got two pods", || hosted.list(&format!("pods --selector=app={name}")).len() == 2);
}

fn a_hosted_secret_is_encrypted_on_the_volume(cluster: &Cluster, management: &Kubectl, hosted: &Kubectl) {
    hosted.run(&format!("create secret generic sealed --from-literal=value={SECRET_VALUE}"));
    hosted.run("create configmap open --from-literal=value=stored-in-the-clear");

    let claim = management.get("persistentvolumeclaim data-etcd-0");
    let volume = cluster.dir.join("volumes").join(claim["spec"]["volumeName"].as_str().unwrap());
    let holds = |pattern: &str| {
        let mut grep = Command::new("grep");
        grep.env("LC_ALL", "C").args(["--quiet", "--recursive", "--null-data", "--perl-regexp", pattern]);
        grep.arg(&volume).status().unwrap().success()
    };
    assert!(holds("stored-in-the-clear"), "this is not etcd's volume");
    assert!(holds("(?s)/secrets/default/sealed.{1,32}k8s:enc:aescbc:v1:"));
    assert!(!holds(SECRET_VALUE));
}

/// An agent in a pod stands in for a worker, and the operator's health port for its kubelet.
fn the_api_server_reaches_a_node_only_through_the_tunnel(management: &Kubectl, hosted: &Kubectl) {
    let operator = management.list("pods --selector=app=control-plane-operator").remove(0);
    let addresses = json!([{ "type": "InternalIP", "address": operator["status"]["podIP"] }]);
    let mut node = json!({ "apiVersion": "v1", "kind": "Node", "metadata": { "name": "worker" } });
    hosted.apply(&node);
    node["status"] = json!({ "addresses": addresses });
    hosted.run(&format!("patch node worker --subresource=status --type=merge --patch={node}"));
    let health = || hosted.command("get --raw /api/v1/nodes/http:worker:6060/proxy/healthz");
    assert_contains(error_of(&mut health()), "proxy error from 127.0.0.1:8090");

    let container = &operator["spec"]["containers"][0];
    management.apply(&json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": { "name": "agent" },
        "spec": {
            "securityContext": operator["spec"]["securityContext"],
            "volumes": [{ "name": "tls", "secret": { "secretName": "konnectivity-agent" } }],
            "containers": [{
                "name": "agent",
                "image": container["image"],
                "securityContext": container["securityContext"],
                "volumeMounts": [{ "name": "tls", "mountPath": "/tls" }],
                "command": [
                    "/usr/bin/konnectivity-agent",
                    "--proxy-server-host=konnectivity-server",
                    "--agent-identifiers=default-route=true",
                    "--ca-cert=/tls/ca.crt",
                    "--agent-cert=/tls/tls.crt",
                    "--agent-key=/tls/tls.key",
                ],
            }],
        },
    }));
    management.eventually("reached the node", || health().output().unwrap().stdout == b"ok");
    management.run("delete pod agent");
    hosted.run("delete node worker");
}

/// With the sidecar's own flags, files and names, but at once and whatever the size.
fn the_sidecar_defragments_every_member(management: &Kubectl) {
    let sidecar = management.get("pod etcd-0")["spec"]["containers"][1].take();
    let mut once = management.command("exec etcd-0 --container=etcd-defrag -- etcd-defrag");
    once.args(sidecar["args"].as_array().unwrap().iter().map(|flag| flag.as_str().unwrap()));
    once.args(["--once", "--min-db-bytes=0", "--min-fragmented-percent=0", "--settle-time=1s"]);
    let output = once.output().unwrap();
    let log = String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.success() && ["etcd-0", "etcd-1", "etcd-2"].iter().all(|name| log.contains(name)),
        "{log}"
    );
}

fn no_image_has_a_shell(management: &Kubectl) {
    let pods = management.list("pods");
    assert!(pods.len() >= 5, "the operator and four components should run");
    for pod in pods {
        let name = pod["metadata"]["name"].as_str().unwrap();
        for (shell, complaint) in [("sh", "executable file not found"), ("/bin/sh", "no such file")] {
            assert_contains(error_of(&mut management.command(&format!("exec {name} -- {shell}"))), complaint);
        }
    }
}

fn the_node_has_no_way_out(cluster: &Cluster) {
    let mut ip = tool("nsenter");
    ip.args(["--net", "--target", &cluster.pid().to_string()])
        .arg(tool("ip").get_program())
        .args(["-json", "link"]);
    let links: Vec<Value> = serde_json::from_str(&stdout_of(&mut ip)).unwrap();
    let is_up = |link: &&Value| link["flags"].as_array().unwrap().contains(&json!("UP"));
    // The host has no new interface, so every veth ends in a pod.
    for name in links.iter().filter(is_up).map(|link| link["ifname"].as_str().unwrap()) {
        assert!(["lo", "nodes"].contains(&name) || name.starts_with("veth"), "the node has {name}");
    }
}

fn a_second_up_restarts_nothing(cluster: &Cluster, management: &Kubectl) {
    let state = || {
        let workloads = "get deployments,statefulsets --output=jsonpath={.items[*].metadata.generation}";
        (cluster.pid(), management.run(workloads), management.run("get pods --output=name"))
    };
    let before = state();
    cluster.succeeds(&["up"]);
    assert_eq!(state(), before);
}

fn down_and_up_keep_data_and_keys(cluster: &Cluster, management: &Kubectl, hosted: &Kubectl) {
    let key_record = || {
        management.get("hostedcontrolplane example")["metadata"]["annotations"]["hostplane.dev/keys"].clone()
    };
    let (keys, record) = (private_files(cluster), key_record());
    let server =
        |kubectl: &Kubectl| kubectl.run("config view --output=jsonpath={.clusters[0].cluster.server}");
    let servers = (server(management), server(hosted));

    let footprint = Footprint::of(cluster);
    cluster.succeeds(&["down"]);
    footprint.assert_gone();
    cluster.fails(&["status"], "is stopped");

    let (authority, aside) = (cluster.dir.join("pki/ca.key"), cluster.scratch.path().join("ca.key"));
    fs::rename(&authority, &aside).unwrap();
    cluster.fails(&["up"], "ca.key is missing");
    fs::rename(&aside, &authority).unwrap();

    let _squatter = TcpListener::bind(servers.1.trim_start_matches("https://")).unwrap();
    cluster.succeeds(&["up"]);
    assert_eq!(server(management), servers.0, "a free port is used again");
    assert_ne!(server(hosted), servers.1, "a port that is taken is replaced");
    assert!(private_files(cluster) == keys, "a key was made again");
    assert!(record.is_string() && key_record() == record);
    let stored = hosted.run("get secret sealed --output=go-template={{.data.value|base64decode}}");
    assert_eq!(stored, SECRET_VALUE);
    the_hosted_controller_manager_makes_pods(hosted, "second");
}

/// The content of `pki/`, after checking that it and the kubeconfigs are closed to others.
fn private_files(cluster: &Cluster) -> BTreeMap<String, Vec<u8>> {
    let keys: Vec<_> = names_in(&cluster.dir.join("pki")).iter().map(|name| format!("pki/{name}")).collect();
    for name in keys.iter().map(String::as_str).chain(["management.kubeconfig", "example.kubeconfig"]) {
        assert_eq!(
            fs::metadata(cluster.dir.join(name)).unwrap().permissions().mode() & 0o777,
            0o600,
            "{name}"
        );
    }
    keys.into_iter().map(|name| (name.clone(), fs::read(cluster.dir.join(name)).unwrap())).collect()
}

fn three_members_become_available(cluster: &Cluster) {
    let namespace = "clusters-three";
    let management = cluster.kubectl("management", namespace);

    let overlay = cluster.dir.join("manifests/three");
    fs::create_dir(&overlay).unwrap();
    let kustomization = json!({ "namespace": namespace, "resources": ["../operator"] });
    fs::write(overlay.join("kustomization.yaml"), kustomization.to_string()).unwrap();
    stdout_of(management.command("apply --server-side --kustomize=.").current_dir(overlay));

    let example = fs::read_to_string(cluster.dir.join("manifests/example.json")).unwrap();
    let mut objects: Value =
        serde_json::from_str(&example.replace(NAMESPACE, namespace).replace("30443", "30444")).unwrap();
    let mut items = objects["items"].as_array_mut().unwrap().iter_mut();
    let control_plane = items.find(|object| object["kind"] == "HostedControlPlane").unwrap();
    control_plane["spec"]["controllerAvailabilityPolicy"] = "HighlyAvailable".into();
    control_plane["metadata"]["annotations"]["hostplane.dev/spread"] = "preferred".into();
    management.apply(&objects);

    management.eventually("became available with three etcd members", || {
        management.get("hostedcontrolplane example")["status"]["ready"] == true
            && management.get("statefulset etcd")["status"]["readyReplicas"] == 3
    });
    the_sidecar_defragments_every_member(&management);
}
