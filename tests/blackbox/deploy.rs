//! The manifests in `deploy/`, before a real API server.

use std::fs;

use hostplane_engine::kinds;
use hostplane_engine::object::Fields;
use http::Method;
use serde_json::json;

use crate::support::hosted::Hosted;
use crate::support::server::{PLAIN, WITH_ADD_ONS};
use crate::support::{assert_contains, hostplane, project_file, stdout_of};

#[test]
fn the_crds_are_those_of_the_types() {
    for (line, file) in [
        ("crds", "crds/crds.yaml"),
        ("crds --cluster-api", "cluster-api/crds.yaml"),
        ("crds --own", "operator/crds.yaml"),
        ("crds --annotations", "operator/annotations.yaml"),
    ] {
        let stored = fs::read_to_string(project_file("deploy").join(file)).unwrap();
        assert!(
            stored == stdout_of(hostplane().args(line.split(' '))),
            "run `cargo run -- {line} > deploy/{file}`"
        );
    }
}

#[test]
fn every_example_and_all_that_it_leads_to_is_accepted_as_restricted() {
    // The namespace warns of any pod template that is not `restricted`.
    let apply = |arguments: &[&str], path| {
        let mut kubectl = WITH_ADD_ONS.kubectl();
        stdout_of(
            kubectl
                .args(["apply", "--validate=strict", "--warnings-as-errors"])
                .args(arguments)
                .arg(path),
        )
    };
    apply(&["-k"], project_file("deploy/operator"));
    apply(&["-k"], project_file("deploy/standalone"));
    apply(&["-f"], project_file("deploy/examples/cluster.yaml"));
    let folder = tempfile::tempdir().unwrap();
    let examples: Vec<_> = fs::read_dir(project_file("deploy/examples"))
        .unwrap()
        .map(|e| e.unwrap().path())
        .collect();
    assert!(examples.len() >= 3);
    for example in examples
        .into_iter()
        .filter(|example| !example.ends_with("cluster.yaml"))
    {
        let rendered = folder.path().join("rendered.yaml");
        fs::write(
            &rendered,
            stdout_of(hostplane().arg("render").arg(&example)),
        )
        .unwrap();
        assert_contains(
            apply(&["--dry-run=server", "-f"], example),
            "hostedcontrolplane.hypershift.openshift.io/",
        );
        assert_contains(
            apply(&["--dry-run=server", "-f"], rendered),
            "deployment.apps/kube-apiserver",
        );
    }
}

#[test]
fn the_crd_fills_in_defaults_and_keeps_immutable_fields() {
    let hosted = Hosted::on(&PLAIN);
    let volume = |class, size| json!({ "managed": { "storage": { "persistentVolume": { "storageClassName": class, "size": size } } } });
    let networking = json!({ "apiServer": { "port": 6443, "advertiseAddress": "172.20.0.1" } });
    let spec = json!({ "controllerAvailabilityPolicy": null, "networking": networking, "etcd": volume("a", None) });
    hosted.create_control_plane(&json!({ "spec": spec }));
    let spec = hosted.control_plane()["spec"].take();
    assert_eq!(spec["controllerAvailabilityPolicy"], "HighlyAvailable");
    assert_eq!(
        spec["networking"]["clusterNetwork"],
        json!([{ "cidr": "10.132.0.0/14" }])
    );
    assert_eq!(
        spec["networking"]["serviceNetwork"],
        json!([{ "cidr": "172.31.0.0/16" }])
    );
    assert_eq!(
        spec["etcd"]["managed"]["storage"]["persistentVolume"]["size"].text(),
        "8Gi"
    );

    let changes = [
        json!({ "controllerAvailabilityPolicy": "SingleReplica" }),
        json!({ "platform": { "type": "Agent" } }),
        json!({ "dns": { "baseDomain": "other.example" } }),
        json!({ "networking": { "clusterNetwork": [{ "cidr": "10.0.0.0/14" }] } }),
        json!({ "networking": { "serviceNetwork": [{ "cidr": "10.9.0.0/16" }] } }),
        json!({ "networking": { "apiServer": { "port": 7443 } } }),
        json!({ "networking": { "apiServer": { "advertiseAddress": "172.20.0.2" } } }),
        json!({ "etcd": super::controller::unmanaged_etcd("https://a.example")["spec"]["etcd"] }),
        json!({ "etcd": volume("a", Some("9Gi")) }),
        json!({ "etcd": volume("b", None) }),
    ];
    for change in changes {
        let answer = hosted.api.send(
            Method::PATCH,
            &hosted.path(kinds::CONTROL_PLANE, "example"),
            &json!({ "spec": change }),
        );
        let refusal = answer.expect_err(&change.to_string());
        assert_eq!(refusal.code, 422);
        assert_contains(refusal.message, "immutable");
    }
    hosted.change(&json!({ "spec": { "channel": "stable-4.21" } }));
    assert!(hosted.control_plane()["spec"]["channel"].is_string());
}
