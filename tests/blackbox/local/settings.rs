//! `spec.configuration` and the status of Nodes, on real pods.

use std::fs::{self, File};
use std::net::TcpListener;
use std::os::fd::AsFd;
use std::sync::Arc;
use std::time::Duration;

use hostplane_engine::object::Fields;
use hostplane_pki::{Authority, Leaf, Usage};
use jiff::Timestamp;
use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};
use serde_json::{Value, json};

use super::chaos::Patient;
use super::cluster::{Cluster, names_in};
use crate::support::issuer::{AUDIENCE, Issuer};
use crate::support::process::tool;
use crate::support::{assert_contains, error_of};

const GATE: &str = "HPAScaleToZero";
const REGISTRY: &str = "10.250.0.1:5000";

/// An issuer on the management node, and a patch for a HostedCluster that trusts it. The cluster's own
/// certificate has the name by which pods and kube-proxy know the API server, so every test of a worker tries that too.
pub fn prepare(cluster: &Cluster) -> (Arc<Issuer>, Value) {
    let network = File::open(format!("/proc/{}/ns/net", cluster.pid("management"))).unwrap();
    let listener = std::thread::spawn(move || {
        move_into_link_name_space(network.as_fd(), Some(LinkNameSpaceType::Network)).unwrap();
        TcpListener::bind("10.250.0.1:0").unwrap()
    });
    let (issuer, now) = (
        Issuer::start(listener.join().unwrap(), ""),
        Timestamp::now(),
    );
    let leaf = Leaf::new("own", "test", Usage::Server)
        .for_hosts(["api.example.test", "kubernetes.default.svc"]);
    let own = Authority::generate("own", "test", now)
        .unwrap()
        .issue(&leaf, Duration::from_hours(24), now)
        .unwrap();
    let clusters = cluster.kubectl("management", "clusters");
    for (kind, name, field, entries) in [
        (
            "ConfigMap",
            "issuer",
            "data",
            json!({ "ca-bundle.crt": issuer.authority }),
        ),
        (
            "Secret",
            "own",
            "stringData",
            json!({ "tls.crt": own.certificate, "tls.key": own.key }),
        ),
    ] {
        clusters.apply(
            &json!({ "apiVersion": "v1", "kind": kind, "metadata": { "name": name }, field: entries }),
        );
    }
    let configuration = json!({
        "apiServer": {
            "servingCerts": { "namedCertificates": [{ "servingCertificate": { "name": "own" } }] },
            "tlsSecurityProfile": { "type": "Modern", "modern": {} },
        },
        "authentication": issuer.in_spec("issuer"),
        "featureGate": { "featureSet": "CustomNoUpgrade", "customNoUpgrade": { "enabled": [GATE] } },
        "image": { "registrySources": { "insecureRegistries": [REGISTRY], "blockedRegistries": ["blocked.example.test"] } },
    });
    let mirrors = json!([{ "source": "mirrored.example.test", "mirrors": [REGISTRY] }]);
    (
        issuer,
        json!({ "spec": { "configuration": configuration, "imageContentSources": mirrors } }),
    )
}

pub fn the_api_server_follows_the_spec(patient: &Patient, issuer: &Issuer) {
    let hosted = &patient.hosted;
    let [server, proxy] = ["server", "proxy-url"].map(|field| {
        hosted.run(&format!(
            "config view --output=jsonpath={{.clusters[0].cluster.{field}}}"
        ))
    });
    let stranger = patient.local.kubectl_with("/dev/null".into(), "default");
    let who = |audience| {
        let token = issuer.token("ada", audience, 600);
        let mut kubectl = stranger.command("auth whoami --insecure-skip-tls-verify");
        kubectl
            .args(["--server", &server, "--token", &token])
            .env("HTTPS_PROXY", &proxy);
        kubectl
    };
    hosted.eventually("knew the token", || {
        String::from_utf8_lossy(&who(AUDIENCE).output().unwrap().stdout).contains("staff:ada")
    });
    assert_contains(error_of(&mut who("another")), "Unauthorized");

    let connects = |most: &str| {
        let mut curl = tool("curl");
        curl.env_clear()
            .args([
                "--disable",
                "--silent",
                "--insecure",
                "--proxy",
                &proxy,
                "--tls-max",
                most,
            ])
            .arg(format!("{server}/livez"));
        curl.output().unwrap().status.success()
    };
    assert_eq!([connects("1.2"), connects("1.3")], [false, true]);

    // Without the gate, the API server refuses a minimum of zero.
    let metric = json!({ "type": "External", "external": { "metric": { "name": "a" }, "target": { "type": "Value", "value": "1" } } });
    let target = json!({ "apiVersion": "apps/v1", "kind": "Deployment", "name": "a" });
    let spec = json!({ "scaleTargetRef": target, "minReplicas": 0, "maxReplicas": 1, "metrics": [metric] });
    hosted.apply(&json!({ "apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler", "metadata": { "name": "a" }, "spec": spec }));
    hosted.run("delete horizontalpodautoscaler a");
}

pub fn a_worker_pulls_through_a_mirror(patient: &Patient, worker: &str) {
    let hosted = &patient.hosted;
    for name in ["mirrored", "blocked"] {
        hosted.run(&format!(
            "run {name} --image={name}.example.test/hello --image-pull-policy=Always"
        ));
    }
    hosted.eventually("ran the pod", || {
        hosted.get("pod mirrored")["status"]["phase"] == "Running"
    });
    hosted.eventually("refused the other", || {
        hosted
            .run("events --for=pod/blocked")
            .contains("blocked-by-the-cluster")
    });
    hosted.run("delete pods mirrored blocked --wait=false");
    let settings = hosted.run(&format!("get --raw=/api/v1/nodes/{worker}/proxy/configz"));
    assert_contains(settings, &format!("\"{GATE}\":true"));
}

pub fn a_node_without_a_pod_network_is_shown_with_that_cause(patient: &Patient, worker: &str) {
    let available = || {
        patient.clusters.get(&format!("nodepool {}", patient.name))["status"]["replicas"].count()
    };
    patient
        .clusters
        .eventually("counted the Node", || available() == 1);
    let folder = std::path::PathBuf::from(format!(
        "/proc/{}/root/run/cni/net.d",
        patient.local.pid(worker)
    ));
    let file = folder.join(&names_in(&folder)[0]);
    let network = fs::read(&file).unwrap();
    fs::remove_file(&file).unwrap();
    let cause = format!("0 of 1 Nodes are Ready; {worker}: it has no pod network");
    patient.clusters.eventually(
        "named the cause for the cluster, its nodes and its pool",
        || {
            let status = patient.manage("status NAME");
            ["cluster", "nodes", "pool"].iter().all(|part| {
                status
                    .lines()
                    .any(|line| line.contains(part) && line.contains(&cause))
            })
        },
    );
    assert_eq!(available(), 0);
    // It comes through the control plane's own message, which takes one more pass.
    patient.clusters.eventually("showed it to kubectl", || {
        patient.clusters.run("get hostedclusters").contains(&cause)
    });

    fs::write(&file, network).unwrap();
    patient
        .clusters
        .eventually("counted the Node again", || available() == 1);
}
