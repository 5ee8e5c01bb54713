//! Two clusters behind one port of a real Traefik.

use std::fs;

use hostplane_engine::object::Fields;

use super::chaos::traefik::{DOMAIN, PORT, Traefik};
use super::chaos::{Patient, continuous, release};
use super::cluster::Cluster;
use super::workloads::ACCOUNT;
use super::{machines, workers, workloads};
use crate::support::{assert_contains, needs_root, stdout_of};

/// curl's exit code for a certificate that it does not trust.
const UNTRUSTED: Option<i32> = Some(60);

/// Beside the scenario, which is the longest test already.
#[test]
fn two_clusters_share_one_address_and_port() {
    needs_root!();
    let local = &Cluster::new();
    local.succeeds(&["up"]);
    let traefik = Traefik::start(local);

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
    traefik.admit_control_planes();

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
