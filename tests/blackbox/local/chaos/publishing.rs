//! One load balancer for a whole cluster. The test is the cloud, and kube-proxy the balancer.

use std::fs;
use std::process::Command;

use hostplane_engine::kinds;
use hostplane_engine::object::{self, Fields};
use serde_json::json;

use super::super::cluster::Cluster;
use super::{Patient, release};
use crate::support::process::{Process, tool};
use crate::support::{HOSTPLANE, assert_contains, stdout_of};

/// It exists only inside the management node.
const ADDRESS: &str = "10.251.0.1";

pub fn all_traffic_passes_through_one_load_balancer(local: &Cluster) -> Patient<'_> {
    let patient = Patient::named(local, "front");
    let flags = "--publish=load-balancer --no-wait";
    patient.manage(&format!(
        "create cluster NAME --release-image={} {flags}",
        release(local)
    ));
    patient.clusters.eventually("had the Service", || {
        patient.inside.succeeds("get service front-loadbalancer")
    });
    let status = json!({ "status": { "loadBalancer": { "ingress": [{ "ip": ADDRESS }] } } });
    patient.inside.run(&format!(
        "patch service front-loadbalancer --subresource=status --type=merge --patch={status}"
    ));
    patient.settle();
    let outward = patient
        .inside
        .list("services")
        .into_iter()
        .filter(|service| service["spec"]["type"] != "ClusterIP");
    assert_eq!(
        outward
            .map(|service| service.name().to_owned())
            .collect::<Vec<_>>(),
        ["front-loadbalancer"]
    );

    let file = |secret: &str, entry: &str| {
        let path = local.scratch.path().join(format!("{secret}-{entry}"));
        fs::write(
            &path,
            &object::data(
                kinds::SECRET,
                &patient.inside.get(&format!("secret {secret}")),
            )[entry],
        )
        .unwrap();
        path
    };
    let in_the_node = |program: &Command| {
        let mut command = tool("nsenter");
        command
            .env_clear()
            .args(["--net", "--target", &local.pid("management").to_string()])
            .arg(program.get_program());
        command
    };
    let kubectl = |words: &str| {
        let mut command = in_the_node(&tool("kubectl"));
        command
            .env("KUBECONFIG", file("admin-kubeconfig", "kubeconfig"))
            .env("KUBECACHEDIR", local.scratch.path());
        command.arg("--request-timeout=10s").args(words.split(' '));
        command
    };
    assert_contains(
        stdout_of(&mut kubectl("config view")),
        &format!("https://{ADDRESS}:6443"),
    );
    assert_eq!(stdout_of(&mut kubectl("get --raw=/readyz")), "ok");

    let cluster = patient.clusters.get("hostedcluster front");
    assert_eq!(cluster["status"]["ignitionEndpoint"], ADDRESS);
    let mut curl = in_the_node(&tool("curl"));
    curl.args(["--silent", "--show-error", "--fail", "--cacert"])
        .arg(file("ignition-server-ca-cert", "tls.crt"));
    stdout_of(curl.arg(format!("https://{ADDRESS}/healthz")));

    // The API server reaches a Node only through an agent, and this one knows only the balancer.
    let node = json!({ "apiVersion": "v1", "kind": "Node", "metadata": { "name": "far" }, "status": { "addresses": [{ "type": "InternalIP", "address": "10.250.0.1" }] } });
    fs::write(local.scratch.path().join("node.json"), node.to_string()).unwrap();
    stdout_of(kubectl("create --filename").arg(local.scratch.path().join("node.json")));
    let reaches = || {
        kubectl("get --raw=/api/v1/nodes/http:far:5000/proxy/v2/")
            .output()
            .unwrap()
            .status
            .success()
    };
    assert!(!reaches());
    let mut agent = in_the_node(&Command::new(HOSTPLANE));
    agent.args([
        "konnectivity-agent",
        "--proxy-server-host",
        ADDRESS,
        "--proxy-server-port=8091",
        "--agent-identifiers=default-route=true",
    ]);
    for (flag, entry) in [
        ("--ca-cert", "ca.crt"),
        ("--agent-cert", "tls.crt"),
        ("--agent-key", "tls.key"),
    ] {
        agent.arg(flag).arg(file("konnectivity-agent", entry));
    }
    let _agent = Process::start(&mut agent);
    patient
        .inside
        .eventually("reached the node through the tunnel", reaches);
    patient
}
