use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use hostplane_engine::kinds::{
    CLUSTER_ROLE_BINDING, CONFIG_MAP, CONTROL_PLANE, DAEMON_SET, ENDPOINT_SLICE, ENDPOINTS, POD,
};
use hostplane_engine::object::Fields;
use hostplane_runtime::tls::{self, Identity};
use http::Method;
use serde_json::{Value, json};

use super::{API_ADDRESS, CONFIGURED, Pair, path};
use crate::support::tunnel::Pki;
use crate::support::wait_until;

const DATA_PLANE: &str = "DataPlaneConnectionAvailable";

fn may(pair: &Pair, user: &str, group: &str, verb: &str, resource: &str) -> bool {
    let (resource, subresource) = resource.split_once('/').unwrap_or((resource, ""));
    let (resource, api_group) = resource.split_once('.').unwrap_or((resource, ""));
    let attributes = json!({ "verb": verb, "group": api_group, "resource": resource, "subresource": subresource });
    let review =
        json!({ "spec": { "user": user, "groups": [group], "resourceAttributes": attributes } });
    pair.guest.create(
        "/apis/authorization.k8s.io/v1/subjectaccessreviews",
        &review,
    )["status"]["allowed"]
        == true
}

fn expect_endpoint(pair: &Pair, address: &str) {
    let ports = json!([{ "name": "https", "port": 30443, "protocol": "TCP" }]);
    let subsets = json!([{ "addresses": [{ "ip": address }], "ports": ports }]);
    pair.expect(ENDPOINTS, "kubernetes", |object| {
        object["subsets"] == subsets
    });
    pair.expect(ENDPOINT_SLICE, "kubernetes", |slice| {
        slice["endpoints"][0]["addresses"] == json!([address]) && slice["ports"] == ports
    });
}

#[test]
fn the_guest_is_configured_kept_so_and_then_left_alone() {
    let pair = Pair::new();
    let others = json!({ "type": "Other", "status": "True", "reason": "A", "message": "", "lastTransitionTime": "2020-01-01T00:00:00Z" });
    pair.hosted.patch_status(
        CONTROL_PLANE,
        "example",
        &json!({ "ready": false, "initialized": true, "conditions": [others] }),
    );
    let operator = pair.start("resources,nodecount,node,kubelet-serving");
    pair.hosted
        .expect_condition(CONFIGURED, "False/Waiting", "ConfigMap worker-settings");
    pair.put_config_map("worker-settings", "settings.json", "{");
    pair.hosted.expect_condition(
        CONFIGURED,
        "False/ReconciliationError",
        "invalid settings.json",
    );
    pair.put_settings(&json!({}));
    pair.hosted
        .expect_condition(CONFIGURED, "False/Waiting", "Secret konnectivity-agent");
    expect_endpoint(&pair, API_ADDRESS);
    pair.put_agent_files("key");
    pair.hosted
        .expect_condition(CONFIGURED, "True/AsExpected", "coredns waits for its pods");
    pair.hosted
        .expect_condition(DATA_PLANE, "Unknown/NoWorkerNodesAvailable", "");
    assert_eq!(
        pair.hosted.control_plane().condition("Other"),
        Some(&others)
    );

    let requests = "certificatesigningrequests.certificates.k8s.io";
    let account = |name| format!("system:serviceaccount:kube-system:{name}");
    for (user, group, verb, resource) in [
        ("new", "system:bootstrappers", "create", requests),
        (
            "system:node:a",
            "system:nodes",
            "create",
            &format!("{requests}/selfnodeclient"),
        ),
        ("system:kube-apiserver", "", "get", "nodes/proxy"),
        (
            &account("kube-proxy"),
            "",
            "watch",
            "endpointslices.discovery.k8s.io",
        ),
        (
            &account("coredns"),
            "",
            "watch",
            "endpointslices.discovery.k8s.io",
        ),
    ] {
        wait_until(&format!("{user} to have {resource}"), || {
            may(&pair, user, group, verb, resource)
        });
    }
    for group in ["system:nodes", "system:bootstrappers"] {
        assert!(!may(
            &pair,
            "system:node:a",
            group,
            "create",
            &format!("{requests}/nodeclient")
        ));
    }

    // Edits, additions, a deletion, and the loss of the label by which the cache finds an object.
    let pod = |object: &Value| object["spec"]["template"]["spec"].clone();
    let planned = pod(&pair.get(DAEMON_SET, "kube-proxy").unwrap());
    let edit =
        json!({ "spec": { "template": { "spec": { "hostPID": true, "hostNetwork": false } } } });
    pair.guest.patch(&path(DAEMON_SET, "kube-proxy"), &edit);
    let unlabelled = json!({ "labels": { "hypershift.openshift.io/managed": null } });
    pair.guest.patch(
        &path(CONFIG_MAP, "coredns"),
        &json!({ "metadata": unlabelled, "data": { "more": "x" } }),
    );
    pair.guest
        .patch(&path(ENDPOINTS, "kubernetes"), &json!({ "subsets": [] }));
    pair.guest
        .send(
            Method::DELETE,
            &path(CLUSTER_ROLE_BINDING, "hostplane:kubelet-api"),
            &Value::Null,
        )
        .unwrap();
    pair.expect(DAEMON_SET, "kube-proxy", |object| pod(object) == planned);
    pair.expect(CONFIG_MAP, "coredns", |object| {
        object["data"]["more"].is_null()
    });
    pair.expect(CLUSTER_ROLE_BINDING, "hostplane:kubelet-api", |_| true);
    expect_endpoint(&pair, API_ADDRESS);

    pair.pass(&operator, "resources");
    let settled = pair.guest_writes();
    pair.pass(&operator, "resources");
    drop(operator);
    let operator = pair.start("resources,nodecount,node,kubelet-serving");
    pair.pass(&operator, "resources");
    assert_eq!(pair.guest_writes(), settled);

    // Without a change of the spec, the status is left alone too.
    let generation = pair.hosted.control_plane()["metadata"]["generation"].take();
    wait_until("the status", || {
        pair.hosted.control_plane().condition(CONFIGURED).unwrap()["observedGeneration"]
            == generation
    });
    let version = || pair.hosted.control_plane()["metadata"]["resourceVersion"].take();
    let before = (
        version(),
        operator.metric("hostplane_writes_total{kind=\"HostedControlPlane\""),
    );
    let passes = || operator.metric("controller_runtime_reconcile_total{controller=\"resources\"");
    for round in ["a", "b"] {
        let earlier = passes();
        pair.hosted.patch(
            CONFIG_MAP,
            "worker-settings",
            &json!({ "data": { "poke": round } }),
        );
        wait_until("another pass", || passes() > earlier);
    }
    assert_eq!(
        (
            version(),
            operator.metric("hostplane_writes_total{kind=\"HostedControlPlane\"")
        ),
        before
    );

    pair.hosted
        .change(&json!({ "spec": { "pausedUntil": "true" } }));
    pair.pass(&operator, "resources");
    pair.put_settings(&json!({ "apiServer": { "host": "192.0.2.11" } }));
    pair.pass(&operator, "resources");
    assert_eq!(pair.guest_writes(), settled);
    pair.hosted
        .change(&json!({ "spec": { "pausedUntil": null } }));
    expect_endpoint(&pair, "192.0.2.11");
}

#[test]
fn the_endpoints_follow_a_host_name_and_an_unusable_address_holds_up_nothing_else() {
    let pair = Pair::new();
    let publish = |host: &str, is_routed: bool| {
        pair.put_settings(
            &json!({ "apiServer": { "host": host }, "apiServerIsRouted": is_routed }),
        );
    };
    pair.put_agent_files("key");
    // Only the resolver reads this as 192.0.2.20, and it needs no name server for that.
    publish("192.0.532", false);
    let _operator = pair.start("resources");
    expect_endpoint(&pair, "192.0.2.20");
    publish("missing.invalid", false);
    pair.hosted
        .expect_condition(CONFIGURED, "False/Waiting", "missing.invalid to resolve");
    expect_endpoint(&pair, "192.0.2.20");

    for (host, is_routed, cause) in [
        ("localhost", false, "loopback"),
        ("2001:db8::1", false, "no IPv4"),
        ("api.invalid", true, "TLS handshake"),
    ] {
        publish(host, is_routed);
        pair.hosted
            .expect_condition(CONFIGURED, "False/UnusableAPIServerAddress", cause);
        assert_eq!(pair.get(ENDPOINT_SLICE, "kubernetes"), None);
        assert!(
            pair.get(CONFIG_MAP, "kube-proxy").unwrap()["data"]["kubeconfig"]
                .text()
                .contains(host)
        );
    }
}

/// Answers every request with a log.
fn serve_as_kubelet(listener: TcpListener) {
    let pki = Pki::new();
    let identity = Identity {
        certificate: pki.path("server.crt"),
        key: pki.path("server.key"),
    };
    let config = tls::server(identity, None, &[], tls::provider())
        .unwrap()
        .current();
    std::thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            let mut stream = rustls::StreamOwned::new(
                rustls::ServerConnection::new(config.clone()).unwrap(),
                socket,
            );
            BufReader::new(&mut stream)
                .lines()
                .map_while(Result::ok)
                .find(String::is_empty);
            let _ = stream.write_all(
                b"HTTP/1.1 200 OK\r\nContent-Length: 1\r\nConnection: close\r\n\r\n\xc3",
            );
        }
    });
}

#[test]
fn the_status_counts_nodes_and_says_whether_a_log_can_be_read() {
    let pair = Pair::new();
    pair.put_settings(&json!({}));
    let port = crate::support::process::free_port();
    let addresses = json!([{ "type": "InternalIP", "address": "127.0.0.1" }]);
    let status = json!({ "addresses": addresses, "daemonEndpoints": { "kubeletEndpoint": { "Port": port } } });
    pair.add_node("a", &json!({ "status": status }));
    let operator = pair.start("resources,nodecount");
    pair.hosted
        .expect_condition(DATA_PLANE, "False/KonnectivityAgentPodsNotFound", "");
    pair.add_node("b", &json!({}));
    wait_until("two nodes", || {
        pair.hosted.control_plane()["status"]["nodeCount"] == 2
    });

    let metadata = json!({ "name": "agent", "labels": { "k8s-app": "konnectivity-agent" } });
    let spec = json!({ "nodeName": "a", "containers": [{ "name": "a", "image": "a" }] });
    pair.guest.create(
        &path(POD, ""),
        &json!({ "metadata": metadata, "spec": spec }),
    );
    pair.guest.patch(
        &path(POD, "agent/status"),
        &json!({ "status": { "phase": "Running" } }),
    );
    pair.pass(&operator, "dataplane");
    pair.hosted
        .expect_condition(DATA_PLANE, "False/LogsAccessFailed", "on node a");
    serve_as_kubelet(TcpListener::bind(("127.0.0.1", port)).unwrap());
    pair.pass(&operator, "dataplane");
    pair.hosted
        .expect_condition(DATA_PLANE, "True/AsExpected", "");
}
