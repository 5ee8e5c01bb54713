use std::fs;
use std::net::UdpSocket;
use std::time::Duration;

use hostplane_engine::kinds::{
    self, CLUSTER_ROLE, CONFIG_MAP, DAEMON_SET, DEPLOYMENT, DISRUPTION_BUDGET, SECRET, SERVICE,
    SERVICE_ACCOUNT,
};
use hostplane_engine::object::{self, Fields};
use http::Method;
use serde_json::{Value, json};

use super::{CONFIGURED, GUEST, Pair, path};
use crate::support::api::Api;
use crate::support::process::{Process, free_port, tool};
use crate::support::wait_until;

const AGENT: &str = "konnectivity-agent";

fn container(workload: &Value) -> &Value {
    &workload["spec"]["template"]["spec"]["containers"][0]
}

#[test]
fn add_ons_follow_the_settings_and_only_our_own_are_removed() {
    let pair = Pair::new();
    pair.put_agent_files("first");
    pair.put_settings(&json!({ "highlyAvailable": true }));
    let operator = pair.start("resources");
    pair.hosted.expect_condition(CONFIGURED, "True", "");
    assert_eq!(
        pair.get(DEPLOYMENT, "coredns").unwrap()["spec"]["replicas"],
        2
    );
    assert!(pair.get(DISRUPTION_BUDGET, "coredns").is_some());
    assert_eq!(
        pair.get(SERVICE, "kube-dns").unwrap()["spec"]["clusterIP"],
        "127.80.0.10"
    );

    // Our agent takes up a new key, and upstream's has to be restarted for it.
    let agent = || pair.get(DAEMON_SET, AGENT).unwrap();
    let restarts_for = |key: &str| {
        let before = agent()["spec"].take();
        pair.put_agent_files(key);
        pair.expect(SECRET, AGENT, |copy| {
            object::data(SECRET, copy)["tls.key"] == key.as_bytes()
        });
        pair.pass(&operator, "resources");
        agent()["spec"] != before
    };
    assert_eq!(
        container(&agent())["command"],
        json!(["/usr/bin/konnectivity-agent"])
    );
    assert!(!restarts_for("second"));
    pair.put_settings(&json!({ "tunnelAgentIsOverridden": true }));
    pair.expect(DAEMON_SET, AGENT, |agent| {
        container(agent)["command"].is_null()
    });
    assert!(restarts_for("third"));
    assert_eq!(pair.get(DISRUPTION_BUDGET, "coredns"), None);

    pair.put_settings(
        &json!({ "addOns": { "coredns": null, "kube-proxy": null }, "tunnel": null }),
    );
    let made = [
        (DEPLOYMENT, "coredns"),
        (SERVICE, "kube-dns"),
        (CLUSTER_ROLE, "hostplane:coredns"),
        (DAEMON_SET, "kube-proxy"),
        (SERVICE_ACCOUNT, "kube-proxy"),
        (DAEMON_SET, AGENT),
        (SECRET, AGENT),
    ];
    wait_until("the add-ons to go", || {
        made.iter()
            .all(|(kind, name)| pair.get(kind, name).is_none())
    });
    let metadata =
        json!({ "name": "coredns", "labels": { "hypershift.openshift.io/managed": "true" } });
    pair.guest
        .create(&path(CONFIG_MAP, ""), &json!({ "metadata": metadata }));
    pair.pass(&operator, "resources");
    assert!(pair.get(CONFIG_MAP, "coredns").is_some());
}

/// A client with the token that flannel's pod on `node` would have.
fn flannel_on(pair: &Pair, node: &str) -> Api {
    let containers = json!([{ "name": "a", "image": "a" }]);
    let spec =
        json!({ "nodeName": node, "serviceAccountName": "flannel", "containers": containers });
    let pod = json!({ "metadata": { "generateName": "flannel-" }, "spec": spec });
    let pod = pair.guest.create(&path(kinds::POD, ""), &pod);
    let bound = json!({ "spec": { "boundObjectRef": { "apiVersion": "v1", "kind": "Pod", "name": pod.name() } } });
    let answer = pair
        .guest
        .create(&path(SERVICE_ACCOUNT, "flannel/token"), &bound);
    let text = fs::read_to_string(&pair.guest_kubeconfig).unwrap();
    let mut kubeconfig = hostplane_runtime::yaml::documents(&text).unwrap().remove(0);
    kubeconfig["users"][0]["user"] = json!({ "token": answer["status"]["token"] });
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, kubeconfig.to_string()).unwrap();
    Api::new(file.path())
}

#[test]
fn flannel_changes_only_its_own_node_and_the_metrics_api_exists_only_while_it_is_served() {
    const METRICS: &str = "metrics-server";
    const API: &str = "v1beta1.metrics.k8s.io";
    let pair = Pair::new();
    pair.put_agent_files("key");
    let files = [
        ("tls.crt", &b"crt"[..]),
        ("tls.key", b"key"),
        ("ca.crt", b"ca"),
    ];
    pair.hosted
        .put_secret("metrics-server-serving-cert", &files);
    let flannel = json!({ "daemon": "a.test/flannel", "cni": "a.test/own" });
    pair.put_settings(&json!({ "flannel": flannel, "metricsServer": "a.test/metrics" }));
    pair.add_node("own", &json!({}));
    pair.add_node("other", &json!({}));
    let operator = pair.start("resources");
    pair.hosted.expect_condition(CONFIGURED, "True", "");
    pair.hosted.expect_condition(
        "AddOnsAvailable",
        "False/PodsNotReady",
        "metrics-server has 0 of 1",
    );
    pair.pass(&operator, "resources");
    let settled = pair.guest_writes();
    drop(operator);
    let operator = pair.start("resources");
    pair.pass(&operator, "resources");
    assert_eq!(pair.guest_writes(), settled);

    let flannel = flannel_on(&pair, "own");
    let may_set = |node: &str, metadata: Value| {
        let status = path(kinds::NODE, &format!("{node}/status"));
        flannel
            .send(Method::PATCH, &status, &json!({ "metadata": metadata }))
            .is_ok()
    };
    let annotation = || json!({ "annotations": { "a": "b" } });
    wait_until("the policy", || {
        !may_set("other", annotation()) && may_set("own", annotation())
    });
    assert!(!may_set("own", json!({ "labels": { "a": "b" } })));
    let owner = json!({ "apiVersion": "v1", "kind": "Node", "name": "a", "uid": "a" });
    assert!(!may_set("own", json!({ "ownerReferences": [owner] })));

    let report_ready = |count: u8| {
        let status = json!({ "status": { "replicas": 1, "readyReplicas": count } });
        pair.guest
            .patch(&path(DEPLOYMENT, &format!("{METRICS}/status")), &status);
    };
    assert_eq!(pair.get(kinds::API_SERVICE, API), None);
    report_ready(1);
    pair.expect(kinds::API_SERVICE, API, |api| {
        api["spec"]["caBundle"] == "Y2E="
    });
    report_ready(0);
    wait_until("the API to go", || {
        pair.get(kinds::API_SERVICE, API).is_none()
    });

    pair.put_settings(&json!({}));
    let made = [
        (DAEMON_SET, "flannel"),
        (kinds::ADMISSION_POLICY, "hostplane-flannel"),
        (SECRET, "metrics-server-serving-cert"),
        (kinds::ROLE_BINDING, "hostplane:metrics-server"),
        (CLUSTER_ROLE, "hostplane:metrics-server"),
    ];
    wait_until("the add-ons to go", || {
        made.iter()
            .all(|(kind, name)| pair.get(kind, name).is_none())
    });
}

/// The address in the answer's last record.
fn look_up(port: u16, name: &str) -> Option<[u8; 4]> {
    let mut query = b"\0\x01\x01\0\0\x01\0\0\0\0\0\0".to_vec();
    for label in name.split('.') {
        query.push(label.len().try_into().unwrap());
        query.extend(label.bytes());
    }
    query.extend(b"\0\0\x01\0\x01");
    let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
    socket
        .set_read_timeout(Some(Duration::from_millis(500)))
        .unwrap();
    socket.send_to(&query, ("127.0.0.1", port)).unwrap();
    let mut answer = [0; 512];
    let length = socket.recv(&mut answer).ok()?;
    answer[..length].last_chunk().copied()
}

#[test]
fn coredns_serves_the_cluster_and_a_users_additions_with_our_corefile_and_rights() {
    let pair = Pair::new();
    pair.put_agent_files("key");
    pair.put_settings(&json!({}));
    let _operator = pair.start("resources");
    pair.hosted.expect_condition(CONFIGURED, "True", "");

    // Only the places change: no pod is around it, and it must stay on loopback.
    let (folder, port) = (tempfile::tempdir().unwrap(), free_port());
    let kubeconfig = GUEST.kubeconfig("system:serviceaccount:kube-system:coredns", "none");
    let mut corefile = pair.get(CONFIG_MAP, "coredns").unwrap()["data"]["Corefile"]
        .text()
        .to_owned();
    for (in_pod, here) in [
        ("/etc/coredns-custom", folder.path().display().to_string()),
        ("/etc/resolv.conf", format!("127.0.0.1:{}", free_port())),
        (
            "pods insecure",
            format!("pods insecure\nkubeconfig {}", kubeconfig.display()),
        ),
        (":9153", format!("127.0.0.1:{}", free_port())),
        (":8181", format!("127.0.0.1:{}", free_port())),
        (":8080", format!("127.0.0.1:{}", free_port())),
    ] {
        assert!(corefile.contains(in_pod), "{in_pod}");
        corefile = corefile.replace(in_pod, &here);
    }
    let write = |name, text: &str| fs::write(folder.path().join(name), text).unwrap();
    write("Corefile", &corefile);
    write(
        "a.override",
        "bind 127.0.0.1\nhosts {\n192.0.2.5 extra.test\nfallthrough\n}\n",
    );
    write(
        "b.server",
        "zone.test {\nbind 127.0.0.1\nhosts {\n192.0.2.6 a.zone.test\n}\n}\n",
    );
    let _coredns = Process::start(
        tool("coredns")
            .current_dir(&folder)
            .arg(format!("-dns.port={port}")),
    );
    for (name, address) in [
        ("kube-dns.kube-system.svc.cluster.local", [127, 80, 0, 10]),
        ("extra.test", [192, 0, 2, 5]),
        ("a.zone.test", [192, 0, 2, 6]),
    ] {
        wait_until(name, || look_up(port, name) == Some(address));
    }
}
