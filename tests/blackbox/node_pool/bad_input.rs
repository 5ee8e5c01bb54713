use http::Method;

use super::replace::{agents, roll_out};
use super::*;

#[test]
fn bad_input_is_named_and_changes_nothing_that_runs() {
    let scene = Scene::new(&json!({}));
    let fleet = &scene.fleet;
    put_config(fleet, "pod", "apiVersion: v1\nkind: Pod\n");
    put_config(fleet, "torn", "kind: [MachineConfig\n");
    put_config(
        fleet,
        "relative",
        &machine_config("a", "x").replace("/etc/a", "etc/a"),
    );
    put_config(
        fleet,
        "mirrors",
        "apiVersion: config.openshift.io/v1\nkind: ImageDigestMirrorSet\n",
    );
    fleet.create(
        kinds::CONFIG_MAP,
        &json!({ "metadata": { "name": "misspelt" }, "data": { "konfig": "" } }),
    );
    scene.create_pool(&agents());
    scene.generate_payload();
    roll_out(&scene);
    scene.assert_settled();
    let (good, before) = (scene.pool()["spec"].take(), fleet.changes());

    let config = |name| json!({ "config": [{ "name": name }] });
    let release = |image: &str| json!({ "release": { "image": format!("127.0.0.1:1/{image}") } });
    let surge = json!({ "management": { "replace": { "rollingUpdate": { "maxSurge": "many" } } } });
    for (mut change, condition, message) in [
        (
            config("absent"),
            "ValidMachineConfig",
            "ConfigMap absent is missing",
        ),
        (
            config("misspelt"),
            "ValidMachineConfig",
            "ConfigMap misspelt has no entry config",
        ),
        (
            config("pod"),
            "ValidMachineConfig",
            "ConfigMap pod: document 1: kind \"Pod\"",
        ),
        (
            config("torn"),
            "ValidMachineConfig",
            "ConfigMap torn: document 1",
        ),
        (
            config("relative"),
            "ValidMachineConfig",
            "ConfigMap relative: MachineConfig",
        ),
        (
            config("mirrors"),
            "ValidMachineConfig",
            "takes only MachineConfigs and KubeletConfigs",
        ),
        (
            json!({ "nodeLabels": { "a": "b c" } }),
            "ValidMachineConfig",
            "spec.nodeLabels",
        ),
        (
            json!({ "tuningConfig": [{ "name": "pod" }] }),
            "ValidTuningConfig",
            "needs OpenShift",
        ),
        (
            json!({ "nodeDrainTimeout": "10" }),
            "UpdateManagementEnabled",
            "spec.nodeDrainTimeout",
        ),
        (surge, "UpdateManagementEnabled", "maxSurge"),
        (
            release("kube-apiserver:v1.35.0"),
            "ValidReleaseImage",
            "newer than the control plane's 1.34",
        ),
        (
            release("kube-apiserver:v1.30.9"),
            "ValidReleaseImage",
            "more than 3 minor versions older",
        ),
        (
            release("release:4.21.0"),
            "ValidReleaseImage",
            "expected REPOSITORY/kube-apiserver",
        ),
    ] {
        // What is right in the same edit must wait too.
        change["replicas"] = 9.into();
        scene.change(&change);
        scene.expect(condition, "False/ValidationFailed", message);
        fleet.expect_warning(message);
        let undo = change
            .as_object()
            .unwrap()
            .keys()
            .map(|key| (key, good[key].clone()));
        scene.change(&undo.collect());
        scene.expect("ReconciliationSucceeded", "True", "");
    }
    assert_eq!(fleet.changes(), before);
    scene.expect("Ready", "True", "");

    let in_place = json!({ "metadata": { "name": "in-place" }, "spec": { "management": { "upgradeType": "InPlace" } } });
    scene.create_pool(&in_place);
    fleet.expect_condition_of(
        kinds::NODE_POOL,
        "in-place",
        "UpdateManagementEnabled",
        "False",
        "InPlace needs OpenShift",
    );

    // These never get past the CRD.
    for spec in [
        json!({ "autoScaling": { "min": 1, "max": 2 } }),
        json!({ "replicas": null, "autoScaling": { "min": 3, "max": 2 } }),
        json!({ "replicas": null, "autoScaling": { "min": 0, "max": 2 } }),
        json!({ "replicas": -1 }),
        json!({ "clusterName": "other" }),
        json!({ "arch": "ppc64le" }),
        json!({ "platform": { "type": "None" } }),
        json!({ "management": { "upgradeType": "InPlace" } }),
    ] {
        let answer = fleet.api.send(
            Method::PATCH,
            &fleet.path(kinds::NODE_POOL, NAME),
            &json!({ "spec": spec }),
        );
        assert_eq!(
            answer.err().map(|refusal| refusal.code),
            Some(422),
            "{spec}"
        );
    }
}
