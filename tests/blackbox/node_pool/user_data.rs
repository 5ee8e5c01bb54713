//! Pools whose machines the user boots.

use base64::prelude::{BASE64_STANDARD, Engine};
use hostplane_api::node_pool::CURRENT_CONFIG_VERSION;
use hostplane_api::workers::token::{EXPIRES_AT, IS_TOKEN, REACHED};
use jiff::Timestamp;

use super::*;
use crate::support::process::tool;
use crate::support::{assert_contains, stdout_of};

fn bearer(token: &str) -> String {
    format!("Bearer {}", BASE64_STANDARD.encode(token))
}

#[test]
fn a_pool_gets_user_data_for_its_clusters_endpoint_and_goes_with_the_cluster() {
    let fleet = Fleet::new();
    let (plane, operator) = (fleet.inside(NAME), fleet.start_operator());
    let scene = Scene {
        fleet,
        plane,
        operator,
    };
    let Scene { fleet, plane, .. } = &scene;
    let taints = json!([{ "key": "gpu", "effect": "NoSchedule" }]);
    scene.create_pool(
        &json!({ "spec": { "arch": "arm64", "nodeLabels": { "tier": "web" }, "taints": taints } }),
    );
    fleet.create_cluster(NAME, &json!({}));
    let cluster = fleet.roll_out(NAME);

    let hash = scene.offered();
    scene.expect("Ready", "False/Waiting", "waiting for ignition-server");
    assert_eq!(
        plane
            .expect(kinds::SECRET, &token(&hash))
            .annotation(IS_TOKEN),
        Some("true")
    );
    let entry = |key| plane.secret_text(&token(&hash), key);
    assert_eq!(
        [entry("arch"), entry("release")],
        ["arm64", cluster["spec"]["release"]["image"].text()]
    );

    let text = plane.secret_text(&user_data(&hash), "value");
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, &text).unwrap();
    stdout_of(tool("ignition-validate").arg(file.path()));
    assert_contains(
        &text,
        &BASE64_STANDARD.encode(plane.secret_text("ignition-server-ca-cert", "tls.crt")),
    );
    let source = json!([{
        "source": format!("https://{}/ignition", cluster["status"]["ignitionEndpoint"].text()),
        "httpHeaders": [
            { "name": "Authorization", "value": bearer(&entry("token")) },
            { "name": "NodePool", "value": scene.key() },
            { "name": "TargetConfigVersionHash", "value": hash },
        ],
    }]);
    assert_eq!(
        text.parse::<Value>().unwrap()["ignition"]["config"]["merge"],
        source
    );
    assert_eq!(
        plane.secret_text(&user_data(&hash), "disableTemplating"),
        "dHJ1ZQ=="
    );

    let settings = plane.expect(kinds::CONFIG_MAP, "nodepool-example");
    assert_eq!(settings.label(NODE_POOL), Some(NAME));
    let settings: Value = settings["data"]["settings.json"].text().parse().unwrap();
    assert_eq!(
        settings,
        json!({ "labels": { "tier": "web" }, "taints": taints })
    );

    scene.generate_payload();
    scene.expect("Ready", "True/AsExpected", "");
    let pool = scene.pool();
    assert_eq!(pool["status"]["version"], "1.34.3");
    assert_eq!(pool["metadata"]["ownerReferences"][0]["uid"], cluster.uid());
    let conditions: Vec<_> = pool["status"]["conditions"]
        .items()
        .iter()
        .map(|one| one["type"].text())
        .collect();
    let expected = "AutoscalingEnabled UpdateManagementEnabled ValidReleaseImage ValidArchPlatform ReconciliationActive \
        SupportedVersionSkew ValidMachineConfig ValidTuningConfig UpdatingConfig UpdatingVersion ValidGeneratedPayload \
        ReachedIgnitionEndpoint ValidPlatformConfig Ready ReconciliationSucceeded";
    assert_eq!(conditions.join(" "), expected);

    fleet.delete_cluster(NAME);
    wait_until("the pool to go", || {
        fleet.get(kinds::NODE_POOL, NAME).is_none()
    });
}

#[test]
fn secrets_follow_the_config_and_the_old_ones_are_retired() {
    let scene = Scene::new(&json!({}));
    let Scene { fleet, plane, .. } = &scene;
    put_config(fleet, "a", &machine_config("a", "one"));
    put_config(fleet, "b", &machine_config("b", "one"));
    scene.create_pool(&json!({ "spec": { "config": [{ "name": "a" }, { "name": "b" }] } }));
    let first = scene.generate_payload();
    scene.expect("Ready", "True", "");
    assert_contains(
        hostplane_ignition::decode(plane.secret_text(&token(&first), "config")).unwrap(),
        "/etc/b",
    );

    // Neither the order of ConfigMaps nor a label is part of the config.
    scene.change(
        &json!({ "config": [{ "name": "b" }, { "name": "a" }], "nodeLabels": { "a": "" } }),
    );
    scene.assert_settled();
    assert_eq!(
        scene.names(kinds::SECRET),
        [token(&first), user_data(&first)]
    );

    // A config whose payload fails leaves the old one on offer.
    put_config(fleet, "a", &machine_config("a", "two"));
    let second = scene.new_token();
    scene.report_payload(&second, "InvalidConfig", "no such kubelet");
    scene.expect(
        "ValidGeneratedPayload",
        "False/InvalidConfig",
        "no such kubelet",
    );
    scene.expect("UpdatingConfig", "True", &second);
    scene.expect("Ready", "True", "");
    assert_eq!(scene.offered(), first);
    let expiry = |hash| {
        plane
            .expect(kinds::SECRET, &token(hash))
            .annotation(EXPIRES_AT)
            .map(String::from)
    };
    assert_eq!(expiry(&first), None);

    scene.report_payload(&second, "AsExpected", "");
    scene.expect("UpdatingConfig", "False/AsExpected", "");
    assert_eq!(scene.offered(), second);
    scene.expect_gone(kinds::SECRET, &user_data(&first));
    let left = expiry(&first)
        .unwrap()
        .parse::<Timestamp>()
        .unwrap()
        .duration_since(Timestamp::now());
    assert!((100..=120).contains(&left.as_mins()), "{left:?}");
    let sooner = json!({ "metadata": { "annotations": { EXPIRES_AT: "2000-01-01T00:00:00Z" } } });
    plane.patch(kinds::SECRET, &token(&first), &sooner);
    scene.assert_settled();
    assert_eq!(expiry(&first).unwrap(), "2000-01-01T00:00:00Z");

    // Going back revives the old token.
    put_config(fleet, "a", &machine_config("a", "one"));
    wait_until("the first config", || {
        scene.pool().annotation(CURRENT_CONFIG_VERSION) == Some(&first)
    });
    assert_eq!(expiry(&first), None);
    wait_until("the other to expire", || expiry(&second).is_some());

    // After a restore, the nodes will not ask again.
    let restored = json!({ "metadata": { "annotations": { "hypershift.openshift.io/restored-from-backup": "" } } });
    fleet.patch(kinds::HOSTED_CLUSTER, NAME, &restored);
    scene.pass();
    plane.delete(kinds::SECRET, &token(&first));
    assert!(
        plane
            .expect(kinds::SECRET, &token(&scene.generate_payload()))
            .annotation(REACHED)
            .is_some()
    );

    // A proxy is in the user data, and is a new config although the version stays.
    let proxy = json!({ "httpsProxy": "http://127.0.0.1:3128", "noProxy": ".test" });
    fleet.patch(
        kinds::HOSTED_CLUSTER,
        NAME,
        &json!({ "spec": { "configuration": { "proxy": proxy } } }),
    );
    let third = scene.new_token();
    scene.expect("UpdatingConfig", "True", &third);
    let config: Value = plane
        .secret_text(&user_data(&third), "value")
        .parse()
        .unwrap();
    assert_eq!(
        config["ignition"]["proxy"]["httpsProxy"],
        proxy["httpsProxy"]
    );
    assert!(
        config["ignition"]["proxy"]["noProxy"]
            .items()
            .contains(&".test".into())
    );

    // The user data follows a rotation even while the spec is invalid.
    fleet.delete(kinds::CONFIG_MAP, "a");
    scene.expect("ValidMachineConfig", "False", "ConfigMap a is missing");
    plane.put_secret(&token(&first), &[("token", b"rotated")]);
    wait_until("the new token", || {
        plane
            .secret_text(&user_data(&first), "value")
            .contains(&bearer("rotated"))
    });
}

#[test]
fn a_pool_without_machines_shows_its_nodes_and_names_what_it_cannot_do() {
    let scene = Scene::new(&json!({}));
    scene.create_pool(&json!({}));
    scene.generate_payload();
    scene.expect("Ready", "True", "");
    let report = |health: Value, versions: &str| {
        let annotations = json!({ "hostplane.dev/nodes": health.to_string(), "hostplane.dev/kubelet-versions": versions });
        scene.plane.patch(
            kinds::CONFIG_MAP,
            &format!("nodepool-{NAME}"),
            &json!({ "metadata": { "annotations": annotations } }),
        );
    };
    report(
        json!({ "total": 2, "ready": 1, "cause": "b: it is off" }),
        "v1.33.4,v1.33.10",
    );
    scene.expect(
        "Ready",
        "False/NodesNotReady",
        "1 of 2 Nodes are Ready; b: it is off",
    );
    let status = scene.pool()["status"].take();
    assert_eq!(
        (&status["replicas"], &status["version"]),
        (&json!(1), &json!("1.33.4"))
    );
    report(json!({ "total": 2, "ready": 2 }), "v1.34.3");
    scene.expect("AllNodesHealthy", "True", "");
    assert_eq!(scene.pool()["status"]["version"], "1.34.3");

    scene.change(&json!({ "replicas": 3 }));
    scene.expect(
        "AllSettingsApplied",
        "False",
        "spec.replicas: you boot this pool's machines yourself",
    );
}

#[test]
fn another_format_is_a_new_config_that_waits_for_a_server_which_has_it() {
    let scene = Scene::new(&json!({}));
    let Scene { fleet, plane, .. } = &scene;
    scene.create_pool(&json!({}));
    let first = scene.generate_payload();
    scene.expect("Ready", "True", "");
    let printed = |format: &[&str]| {
        let mut command = crate::support::hostplane();
        command.env("KUBECONFIG", &fleet.server.admin_kubeconfig);
        stdout_of(
            command
                .args(["user-data", NAME, "-n", &fleet.namespace])
                .args(format),
        )
    };
    let of_hash = |hash: &str| bearer(&plane.secret_text(&token(hash), "token"));
    let script = printed(&["--format", "script"]);
    assert!(script.starts_with("#!/bin/sh\n") && script.contains(&of_hash(&first)));
    assert!(plane.expect(kinds::SECRET, &user_data(&first))["data"]["format"].is_null());

    scene.set_format("cloud-init");
    let second = scene.generate_payload();
    scene.expect(
        "ValidGeneratedPayload",
        "False/UpdateWaits",
        "hostplane repin",
    );
    assert_eq!(scene.offered(), first);
    plane.put_secret(
        &token(&second),
        &[("served-format", b"cloud-init"), ("token", b"rotated")],
    );
    wait_until("the owner's copy", || {
        printed(&["--format", "ignition"]).contains(&bearer("rotated"))
    });
    assert_eq!(
        plane.secret_text(&user_data(&second), "format"),
        "cloud-config"
    );
    let value = plane.secret_text(&user_data(&second), "value");
    assert_eq!(printed(&[]), value);
    // EC2 takes 16 KiB.
    assert!(value.starts_with("#cloud-config\n") && value.len() < 8 << 10);
    let config = hostplane_runtime::yaml::documents(&value)
        .unwrap()
        .remove(0);
    let file = &config["write_files"][0];
    assert_eq!(config["runcmd"][0][1], file["path"]);
    assert_eq!(
        hostplane_ignition::decode(file["content"].text()).unwrap(),
        printed(&["--format", "script"])
    );

    let arguments = json!({
        "apiVersion": "machineconfiguration.openshift.io/v1", "kind": "MachineConfig",
        "metadata": { "name": "m" }, "spec": { "kernelArguments": ["quiet"] },
    });
    put_config(fleet, "a", &arguments.to_string());
    scene.change(&json!({ "config": [{ "name": "a" }] }));
    scene.expect(
        "ValidMachineConfig",
        "False",
        "MachineConfig m: spec.kernelArguments: only Ignition",
    );
    scene.change(&json!({ "config": null }));
    scene.set_format(Value::Null);
    wait_until("the first config", || scene.offered() == first);
}
