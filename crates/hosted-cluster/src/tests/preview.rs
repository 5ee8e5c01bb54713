use hostplane_api::control_plane::Spec;
use serde_json::{Value, json};

use super::{cluster, elsewhere};
use crate::preview;

#[test]
fn a_preview_is_a_whole_control_plane_with_defaults_and_fixed_ids() {
    let planned = preview(&cluster(json!({ "spec": { "infraID": null } }))).unwrap();
    hostplane_api::parse::<Spec>(&planned, "spec").unwrap();
    for (path, expected) in [
        ("/apiVersion", "hypershift.openshift.io/v1beta1"),
        ("/kind", "HostedControlPlane"),
        ("/metadata/name", "demo"),
        ("/metadata/namespace", "clusters-demo"),
        ("/spec/infraID", "demo-00000"),
        ("/spec/clusterID", "00000000-0000-0000-0000-000000000000"),
        ("/spec/pullSecret/name", "pull-secret"),
        ("/spec/networking/serviceNetwork/0/cidr", "172.31.0.0/16"),
        ("/spec/etcd/managed/storage/persistentVolume/size", "8Gi"),
    ] {
        assert_eq!(planned.pointer(path), Some(&expected.into()), "{path}");
    }
}

#[test]
fn a_preview_names_the_faulty_field() {
    for (change, field) in [
        (json!({ "metadata": { "name": null } }), "metadata.name"),
        (
            json!({ "metadata": { "name": "a".repeat(60) } }),
            "metadata.name",
        ),
        (
            json!({ "metadata": { "labels": { "a": 1 } } }),
            "metadata.labels.a",
        ),
        (json!({ "spec": [] }), "spec"),
        (json!({ "spec": { "infraID": 1 } }), "spec.infraID"),
        (
            json!({ "spec": { "platform": { "type": "Moon" } } }),
            "spec.platform.type",
        ),
        (
            json!({ "spec": { "sshkey": { "name": "a" } } }),
            "spec.sshkey",
        ),
    ] {
        let invalid = preview(&cluster(change)).unwrap_err();
        assert_eq!(invalid.fields[0].field, field, "{invalid}");
    }
}

#[test]
fn no_value_of_the_wrong_type_makes_a_preview_panic() {
    let paths = [
        "",
        "/metadata",
        "/spec",
        "/spec/release",
        "/spec/platform",
        "/spec/platform/kubevirt/credentials",
        "/spec/services/0",
    ];
    for path in paths {
        for value in [json!("text"), json!([7])] {
            let mut hosted: Value = elsewhere();
            *hosted.pointer_mut(path).unwrap() = value;
            assert!(!preview(&hosted).unwrap_err().fields.is_empty(), "{path}");
        }
    }
}
