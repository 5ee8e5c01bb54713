//! HyperShift's own parent operator creates a cluster on our image, takes it back, hands it over and deletes it.

use std::collections::BTreeSet;
use std::path::Path;

use hostplane_engine::object::Fields;
use serde_json::Value;

use super::site::{NAME, Site, holds};
use crate::local::chaos::manage;
use crate::support::openshift::VERSION;
use crate::support::process::tool;
use crate::support::programs::hypershift_manifests;
use crate::support::{assert_contains, error_of, stdout_of};

const KEYS: &str = "root-ca cluster-signer-ca etcd-signer sa-signing-key ignition-server-ca-cert";

pub fn run(site: &Site, folder: &Path) {
    install(site, folder);
    site.create_cluster();
    site.settle();
    let cluster = site.cluster();
    for condition in [
        "EtcdAvailable",
        "InfrastructureReady",
        "KubeAPIServerAvailable",
        "IgnitionEndpointAvailable",
        "ValidHostedControlPlaneConfiguration",
        "ValidReleaseInfo",
    ] {
        assert!(
            holds(&cluster, condition),
            "{condition}: {}",
            cluster["status"]
        );
    }
    let token = people_log_in(site);
    the_guest_is_openshift(site);
    assert_contains(
        error_of(&mut site.manage(&format!("check-takeover {NAME}"))),
        "already",
    );
    assert_contains(
        error_of(&mut site.manage(&format!("hibernate {NAME}"))),
        "not under Hostplane's operator",
    );

    // Only new pods of an ignition server make the payload anew.
    let lasting = || {
        let keys = site.inside.run(&format!(
            "get secrets {KEYS} --output=jsonpath={{.items[*].data}}"
        ));
        assert_eq!(site.whose(&token), "alice");
        (site.user_data(), hostplane_engine::hash::of_text(keys))
    };
    let (before, ours) = (lasting(), site.payload());
    let returned = site.hand_to(&site.release.original);
    assert_eq!(lasting(), before);
    assert_same_payload(site, &site.payload(), &ours);

    let forecast = stdout_of(&mut site.manage(&format!("check-takeover {NAME}")));
    println!("{forecast}");
    assert_contains(&forecast, "Refused settings: none");
    assert_contains(&forecast, "Nodes that would be replaced: none");
    let lines = forecast
        .lines()
        .filter_map(|line| line.split_once(", its only pod"));
    let expected =
        BTreeSet::from_iter(lines.map(|(id, _)| id.rsplit(' ').next().unwrap().to_owned()));
    let taken = site.hand_to(&site.release.overlay);
    assert_eq!(taken, expected);
    assert_eq!(lasting(), before);
    assert_same_payload(site, &site.payload(), &ours);
    println!(
        "Of {} pods, the return restarted {} and the takeover {}",
        site.pods().len(),
        returned.len(),
        taken.len()
    );

    site.clusters
        .run(&format!("delete hostedcluster {NAME} --wait=false"));
    site.clusters.patiently("lost the cluster", || {
        site.clusters.list("hostedclusters,nodepools").is_empty()
            && !site
                .clusters
                .succeeds(&format!("get namespace clusters-{NAME}"))
    });
}

/// In the place of our own, with its CRDs.
fn install(site: &Site, folder: &Path) {
    stdout_of(&mut manage(&site.local, "uninstall"));
    site.clusters.run(
        "delete priorityclasses hypershift-control-plane hypershift-etcd hypershift-api-critical",
    );
    for object in hypershift_manifests(folder, &site.release.original) {
        site.local
            .kubectl("management", object.namespace())
            .apply(&object);
    }
    site.clusters
        .run("wait crd --all --for=condition=Established --timeout=180s");
}

/// Returns the token of the user `alice`.
fn people_log_in(site: &Site) -> String {
    let token = site.log_in("kubeadmin", &site.entry("kubeadmin-password", "password"));
    assert_eq!(site.whose(&token), "kube:admin");
    let hash = stdout_of(tool("openssl").args(["passwd", "-apr1", "wonderland"]));
    site.add_user("alice", hash.trim());
    let token = site.log_in("alice", "wonderland");
    site.settle();
    token
}

fn the_guest_is_openshift(site: &Site) {
    let ask = |words: &str| site.output_at_last(words, &mut site.guest(words));
    assert_contains(
        ask("get projects.project.openshift.io --output=name"),
        "/openshift-config\n",
    );
    assert_contains(ask("get users.user.openshift.io --output=name"), "/alice\n");
    site.inside
        .patiently("had the version operator's report", || {
            site.cluster()["status"]["version"]["history"][0]["version"] == VERSION
        });
    site.inside.patiently("had all of the guest's objects", || {
        let control_plane = site.inside.get(&format!("hostedcontrolplane {NAME}"));
        holds(&control_plane, "GuestConfigured")
    });
    // control-plane-pki-operator makes it.
    let break_glass = "customer-system-admin-client-cert-key";
    site.inside.patiently("had a break-glass certificate", || {
        site.inside.succeeds(&format!("get secret {break_glass}"))
    });
}

#[track_caller]
fn assert_same_payload(site: &Site, found: &Value, expected: &Value) {
    site.file("found.json", &format!("{found:#}"));
    site.file("expected.json", &format!("{expected:#}"));
    let parts = |payload: &Value| {
        let lists = [
            &payload["storage"]["files"],
            &payload["systemd"]["units"],
            &payload["passwd"]["users"],
        ];
        Vec::from_iter(lists.into_iter().flat_map(Fields::items).cloned())
    };
    let (ours, theirs) = (parts(found), parts(expected));
    let differing = ours.iter().filter(|part| !theirs.contains(part));
    let differing = Vec::from_iter(differing.map(|part| part.get("path").unwrap_or(&part["name"])));
    assert!(found == expected, "the payloads differ in {differing:?}");
    assert!(ours.iter().any(|unit| unit["name"] == "kubelet.service"));
}
