//! A running cluster and its workers move to other addresses.

use hostplane_api::upkeep::{ADDRESSES, ADDRESSES_MOVED};
use hostplane_engine::object::Fields;

use super::super::workloads::{ACCOUNT, start_pod};
use super::succession::{POD, last_readiness, on, the_pod_is_served, worker};
use super::traefik::{DOMAIN, Traefik};
use super::{Patient, Toll, faults};
use crate::support::assert_contains;

pub const NODE_PORTS: &str = "--address=10.250.0.1";

pub fn server(patient: &Patient) -> String {
    (patient.hosted).run("config view --output=jsonpath={.clusters[0].cluster.server}")
}

/// The writer gets the new kubeconfig while the former address is still served.
pub fn republish(patient: &Patient, flags: &str) {
    let (former, kubeconfig) = (server(patient), patient.kubeconfig.with_extension("former"));
    std::fs::copy(&patient.kubeconfig, &kubeconfig).unwrap();
    let earlier = patient.local.kubectl_with(kubeconfig, "default");
    let said = patient.manage(&format!("republish NAME {flags} --overlap=1h"));
    patient.fetch_kubeconfig();
    assert_ne!(server(patient), former, "{said}");
    assert_contains(
        patient.condition(ADDRESSES_MOVED)["message"].text(),
        &former,
    );
    earlier.eventually("served both", || earlier.succeeds("get --raw=/readyz"));

    patient.manage("republish NAME --overlap=0s");
    patient.inside.eventually("dropped the former address", || {
        let control_plane = patient
            .inside
            .get(&format!("hostedcontrolplane {}", patient.name));
        !control_plane
            .annotation(ADDRESSES)
            .unwrap()
            .contains("former")
    });
}

/// No kubelet has another server than the kubeconfig's, however it joined.
pub fn every_kubelet_has_moved(patient: &Patient) {
    for node in patient.hosted.list("nodes") {
        let line = "grep --recursive server: /var/lib/kubelet /etc/kubernetes --exclude-dir=pods --include=kubeconfig --include=kubelet.conf";
        let found = on(patient, node.name(), line);
        assert!(
            !found.is_empty() && found.lines().all(|line| line.ends_with(&server(patient))),
            "{found}"
        );
    }
}

/// First to an address that leads nowhere, then from node ports behind a Gateway, and back.
pub fn it_moves_behind_a_gateway_and_back(patient: &Patient) -> Toll {
    let (traefik, worker) = (Traefik::start(patient.local), worker(patient));
    traefik.admit_control_planes();
    start_pod(&patient.hosted, POD, &worker);
    let is_served = || {
        every_kubelet_has_moved(patient);
        the_pod_is_served(patient, &format!("{ACCOUNT}/ca.crt"));
    };
    let ready = || last_readiness(patient, &worker);
    let ready_since = ready();
    let toll = patient.endure(|_| {
        patient.manage("republish NAME --address=nowhere.invalid --no-wait");
        patient.inside.eventually("said why the Node stays", || {
            patient
                .manage("status NAME")
                .contains("cannot reach nowhere.invalid")
        });
        is_served();
        faults::kill_the_operator(patient);

        republish(patient, &format!("--gateway=edge/fleet --domain={DOMAIN}"));
        patient.inside.eventually("had no node port", || {
            let services = patient.inside.list("services");
            services
                .iter()
                .all(|service| service["spec"]["type"] == "ClusterIP")
        });
        is_served();

        republish(patient, NODE_PORTS);
        patient.inside.eventually("had no route", || {
            patient.inside.list("tlsroutes").is_empty()
        });
        is_served();
    });
    assert_eq!(ready(), ready_since);
    patient.hosted.run(&format!("delete pod {POD}"));
    toll
}
