//! A NodePool whose machines Cluster API makes.

use hostplane_engine::object::Fields;
use serde_json::{Value, json};

use super::infrastructure::Infrastructure;
use super::{Management, has_workers, holds};
use crate::local::chaos::Patient;

fn release(version: &str) -> Value {
    json!({ "image": format!("10.250.0.1:5000/kube-apiserver:{version}") })
}

pub fn run(management: &Management) {
    let Management { earlier, later, .. } = management;
    let guest = Patient::named(&management.local, "pooled");
    let infrastructure = Infrastructure::new(&guest, &guest.inside, "ignition");
    let change = |spec: Value| {
        let patch = json!({ "spec": spec });
        let words = format!("patch nodepool pooled --type=merge --patch={patch}");
        guest.clusters.run(&words);
    };
    let settle = |what, count: usize, version: &str| {
        infrastructure.run_until(what, || {
            let pool = guest.clusters.get("nodepool pooled");
            pool["status"]["replicas"] == count
                && pool["status"]["version"] == version[1..]
                && holds(&pool, "Ready")
                && !holds(&pool, "UpdatingVersion")
                && guest.inside.list("machines").len() == count
                && has_workers(&guest, count, version)
        });
    };

    create(&guest, later, earlier);
    settle("had a worker", 1, earlier);
    guest.clusters.run("scale nodepool pooled --replicas=2");
    settle("scaled up", 2, earlier);
    for node in guest.hosted.list("nodes") {
        assert_eq!(node.label("tier"), Some("web"));
    }
    change(json!({ "release": release(later) }));
    settle("rolled to the new version", 2, later);
    change(json!({ "replicas": 1 }));
    settle("scaled down", 1, later);
    assert_eq!(infrastructure.drained.get(), 3);

    guest.manage("delete cluster NAME --yes --no-wait");
    infrastructure.run_until("was deleted", || {
        !guest.clusters.succeeds("get hostedcluster pooled")
    });
    assert_eq!(management.local.pids().len(), 1, "a worker is left");
}

/// The example's cluster and pool, on the platform Agent and on other ports.
fn create(guest: &Patient, control_plane: &str, workers: &str) {
    let copy = |kind: &str, fields: &[&str], mut spec: Value| {
        let example = guest.clusters.get(&format!("{kind} example"));
        for field in fields {
            spec[field] = example["spec"][field].clone();
        }
        guest.clusters.apply(&json!({
            "apiVersion": example["apiVersion"],
            "kind": example["kind"],
            "metadata": { "name": guest.name },
            "spec": spec,
        }));
    };
    let on_a_port = json!({ "type": "NodePort", "nodePort": { "address": "10.250.0.1" } });
    let services = ["APIServer", "Konnectivity", "Ignition"]
        .map(|service| json!({ "service": service, "servicePublishingStrategy": on_a_port }));
    let platform = json!({ "type": "Agent", "agent": { "agentNamespace": "clusters" } });
    copy(
        "hostedcluster",
        &["pullSecret", "controllerAvailabilityPolicy"],
        json!({ "release": release(control_plane), "platform": platform, "services": services }),
    );
    let pool = json!({
        "clusterName": guest.name,
        "release": release(workers),
        "platform": { "type": "Agent", "agent": {} },
        "replicas": 1,
        "nodeLabels": { "tier": "web" },
        "management": { "upgradeType": "Replace", "autoRepair": true },
    });
    copy("nodepool", &[], pool);
}
