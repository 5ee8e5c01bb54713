//! NodePort, LoadBalancer and Route.

use std::net::{TcpListener, TcpStream};
use std::thread;

use base64::prelude::{BASE64_STANDARD, Engine};
use hostplane_engine::kinds;
use hostplane_engine::object::Fields;
use serde_json::json;

use crate::support::hosted::{Hosted, WORKLOADS, published_by};
use crate::support::server::{PLAIN, WITH_ADD_ONS};
use crate::support::{assert_contains, splice, wait_until};

#[test]
fn a_node_port_on_an_ipv6_address_is_bracketed() {
    let strategy =
        json!({ "type": "NodePort", "nodePort": { "address": "fd00::10", "port": 30001 } });
    let (hosted, _operator) = Hosted::available(&published_by(&strategy));
    assert_eq!(
        hosted.control_plane()["status"]["controlPlaneEndpoint"],
        json!({ "host": "fd00::10", "port": 30001 })
    );
    assert_contains(
        hosted.secret_text("admin-kubeconfig", "kubeconfig"),
        "https://[fd00::10]:30001",
    );

    let rival = Hosted::on(&PLAIN);
    rival.create_control_plane(&published_by(&strategy));
    let _operator = rival.start_operator();
    rival.expect_condition(
        "InfrastructureReady",
        "Unknown/InfraStatusFailure",
        "port is already allocated",
    );
}

#[test]
fn a_load_balancer_is_awaited_and_then_probed() {
    // A loopback address of this run alone, since the port is fixed.
    let [_, _, high, low] = std::process::id().to_be_bytes();
    let address = format!("127.77.{high}.{low}");
    let balancer = TcpListener::bind((address.as_str(), 6443)).unwrap();
    let (connect, connected) = std::sync::mpsc::channel();
    thread::spawn(move || {
        let mut backend = None;
        for client in balancer.incoming().flatten() {
            backend = backend.or(connected.try_recv().ok());
            backend.inspect(|port| {
                splice(&client, &TcpStream::connect(("127.0.0.1", *port)).unwrap())
            });
        }
    });

    let hosted = Hosted::on(&PLAIN);
    hosted.create_control_plane(&published_by(&json!({ "type": "LoadBalancer" })));
    let operator = hosted.start_operator();
    hosted.publish_event(
        &hosted.expect(kinds::SERVICE, "kube-apiserver"),
        "quota exceeded",
    );
    hosted.pass(&operator);
    hosted.expect_condition(
        "Available",
        "False/WaitingOnInfrastructureReady",
        "has no load balancer: quota exceeded",
    );
    // etcd does not need the address.
    hosted.expect(kinds::STATEFUL_SET, "etcd");

    hosted.patch_status(
        kinds::SERVICE,
        "kube-apiserver",
        &json!({ "loadBalancer": { "ingress": [{ "ip": address }] } }),
    );
    for (kind, name) in WORKLOADS {
        wait_until(name, || hosted.report_ready(kind, name));
    }
    hosted.expect_condition("Available", "False/KASLoadBalancerNotReachable", &address);
    connect.send(PLAIN.port).unwrap();
    hosted.roll_out(&operator);
    assert_contains(
        hosted.secret_text("admin-kubeconfig", "kubeconfig"),
        &format!("https://{address}:6443"),
    );
}

#[test]
fn a_route_is_awaited_until_admitted_and_pruned_when_the_strategy_changes() {
    let hostname = "api.example.com";
    let hosted = Hosted::on(&WITH_ADD_ONS);
    hosted.create_control_plane(&published_by(
        &json!({ "type": "Route", "route": { "hostname": hostname } }),
    ));
    let operator = hosted.start_operator();
    hosted.expect_condition(
        "InfrastructureReady",
        "False",
        "Route kube-apiserver is admitted by no router",
    );
    assert_eq!(
        hosted.expect(kinds::ROUTE, "kube-apiserver")["spec"]["tls"]["termination"],
        "passthrough"
    );

    let router =
        json!({ "host": hostname, "conditions": [{ "type": "Admitted", "status": "True" }] });
    hosted.patch_status(
        kinds::ROUTE,
        "kube-apiserver",
        &json!({ "ingress": [router] }),
    );
    hosted.roll_out(&operator);
    hosted.expect_condition(
        "ExternalDNSReachable",
        "False/ExternalDNSHostNotReachable",
        hostname,
    );
    assert_eq!(
        hosted.control_plane()["status"]["controlPlaneEndpoint"],
        json!({ "host": hostname, "port": 443 })
    );

    hosted.change(&published_by(
        &json!({ "type": "NodePort", "nodePort": { "address": "127.0.0.2" } }),
    ));
    hosted.annotate("hostplane.dev/move-overlap", Some("0s"));
    hosted.finish_move();
    hosted.roll_out(&operator);
    assert_eq!(hosted.get(kinds::ROUTE, "kube-apiserver"), None);
    assert_contains(
        hosted.secret_text("admin-kubeconfig", "kubeconfig"),
        "https://127.0.0.2:3",
    );
}

#[test]
fn the_tunnel_is_published_like_the_api_server_and_leaves_with_its_entry() {
    let hosted = Hosted::on(&WITH_ADD_ONS);
    let tunnel_by = |strategy| {
        let mut patch =
            published_by(&json!({ "type": "NodePort", "nodePort": { "address": "127.0.0.1" } }));
        patch["spec"]["services"][1]["servicePublishingStrategy"] = strategy;
        patch
    };
    let sidecar = || hosted.pod("kube-apiserver")["spec"]["containers"][1].take();
    hosted.create_control_plane(&tunnel_by(json!({ "type": "Route" })));
    let operator = hosted.start_operator();
    hosted.expect_condition(
        "InfrastructureReady",
        "False",
        "Route konnectivity-server is admitted by no router",
    );
    let router = json!({ "host": "made-up.example.com", "conditions": [{ "type": "Admitted", "status": "True" }] });
    hosted.patch_status(
        kinds::ROUTE,
        "konnectivity-server",
        &json!({ "ingress": [router] }),
    );
    hosted.roll_out(&operator);
    assert_eq!(
        sidecar()["command"],
        json!(["/usr/bin/konnectivity-server"])
    );
    let certificate = hosted.secret_text("konnectivity-cluster", "tls.crt");
    let der = BASE64_STANDARD.decode(
        certificate
            .lines()
            .filter(|line| !line.contains('-'))
            .collect::<String>(),
    );
    assert_contains(
        String::from_utf8_lossy(&der.unwrap()),
        "made-up.example.com",
    );

    let upstream = "registry.k8s.io/kas-network-proxy/proxy-server:v0.34.0";
    hosted.annotate(
        "hostplane.dev/image-overrides",
        Some(&format!("konnectivity-server={upstream}")),
    );
    hosted.roll_out(&operator);
    assert!(sidecar()["image"] == upstream && sidecar()["command"].is_null());

    hosted.change(&tunnel_by(json!({ "type": "None" })));
    hosted.roll_out(&operator);
    assert!(
        !hosted
            .pod("kube-apiserver")
            .to_string()
            .contains("konnectivity")
    );
    let all = [
        kinds::ROUTE,
        kinds::SERVICE,
        kinds::CONFIG_MAP,
        kinds::SECRET,
    ]
    .map(|kind| hosted.list(kind))
    .concat();
    let left = all
        .iter()
        .map(Fields::name)
        .filter(|name| name.contains("konnectivity") || name.contains("egress"));
    assert_eq!(left.collect::<Vec<_>>(), ["konnectivity-signer"]);
}
