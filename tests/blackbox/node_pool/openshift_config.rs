//! What only an OpenShift pool has: the nodes' way to the API server, and tuning.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use hostplane_api::hypershift;
use hostplane_api::node_pool::CURRENT_CONFIG_VERSION;
use hostplane_engine::hash;
use hostplane_runtime::yaml;
use tempfile::TempDir;

use super::openshift::{CORE, DECODES, openshift, put_core_config};
use super::*;
use crate::support::process::{Process, tool};
use crate::support::registry::{Pushed, REGISTRY};
use crate::support::{assert_contains, documents, stdout_of};

const SKIPS_HAPROXY: (&str, &str) = (
    "io.openshift.hypershift.control-plane-operator-skips-haproxy",
    "true",
);
const OLD_CONFIG: &str = "ignition-config-apiserver-haproxy";
const MAP: &Kind = kinds::CONFIG_MAP;

/// A pool that makes the MachineConfig itself, for an API server at 192.0.2.10:30443.
fn forwarding(networking: &Value) -> (Scene, Pushed) {
    let pushed = REGISTRY.release("4.21.0", &[SKIPS_HAPROXY, DECODES], &json!({}));
    let release = json!({ "image": pushed.image });
    let scene = Scene::new(&json!({ "spec": { "release": release, "networking": networking } }));
    scene.fleet.patch_status(
        kinds::HOSTED_CLUSTER,
        NAME,
        &json!({ "payloadArch": "AMD64" }),
    );
    let kubeconfig = scene
        .fleet
        .secret_text("kubeconfig", "kubeconfig")
        .replace("127.0.0.1:6443", "192.0.2.10:30443");
    scene
        .fleet
        .put_secret("kubeconfig", &[("kubeconfig", kubeconfig.as_bytes())]);
    [CORE[0], CORE[1], OLD_CONFIG]
        .iter()
        .for_each(|name| put_core_config(&scene, name, "one"));
    scene.create_pool(&json!({ "spec": { "release": release } }));
    (scene, pushed)
}

fn config_of(scene: &Scene, hash: &str) -> String {
    hostplane_ignition::decode(scene.plane.secret_text(&token(hash), "config")).unwrap()
}

/// The MachineConfig's files, side by side, once Ignition has accepted it.
fn unpack(config: &str) -> TempDir {
    let all = yaml::documents(config).unwrap();
    let generated = all
        .iter()
        .find(|document| document.name() == "20-apiserver-haproxy")
        .unwrap();
    assert_eq!(
        generated.label("machineconfiguration.openshift.io/role"),
        Some("worker")
    );
    let (ignition, folder) = (&generated["spec"]["config"], tempfile::tempdir().unwrap());
    fs::write(folder.path().join("config.ign"), ignition.to_string()).unwrap();
    assert_eq!(
        stdout_of(
            tool("ignition-validate")
                .arg("config.ign")
                .current_dir(&folder)
        ),
        ""
    );
    for file in ignition["storage"]["files"].items() {
        let path = folder
            .path()
            .join(Path::new(file["path"].text()).file_name().unwrap());
        let (_, encoded) = file["contents"]["source"].text().split_once(',').unwrap();
        fs::write(&path, BASE64_STANDARD.decode(encoded).unwrap()).unwrap();
        fs::set_permissions(
            path,
            fs::Permissions::from_mode(file["mode"].count().try_into().unwrap()),
        )
        .unwrap();
    }
    folder
}

/// The static pod's container, as a real API server accepts it.
fn container(scene: &Scene, folder: &TempDir) -> Value {
    let pod = documents(&folder.path().join("kube-apiserver-proxy.yaml")).remove(0);
    let path = "/api/v1/namespaces/kube-system/pods?dryRun=All&fieldValidation=Strict";
    scene.fleet.api.create(path, &pod)["spec"]["containers"][0].take()
}

#[test]
fn haproxy_forwards_the_local_address_in_either_family() {
    // In a network namespace of its own, where a second HAProxy stands for the API server.
    const NODE: &str = r#"
        set -eu
        ip link set lo up
        ip address add 192.0.2.10/32 dev lo
        state() { ip -brief address show dev lo; ip -4 route; ip -6 route; }
        before=$(state)
        ./setup-apiserver-ip.sh
        ./setup-apiserver-ip.sh
        "$1" -c -f haproxy.cfg
        "$1" -D -f server.cfg
        "$1" -D -f haproxy.cfg
        curl -qfsS --noproxy '*' "$2"
        ./teardown-apiserver-ip.sh
        ./teardown-apiserver-ip.sh
        [ "$(state)" = "$before" ]
    "#;
    const SERVER: &str = "frontend api\n mode http\n timeout client 1m\n bind 192.0.2.10:30443\n http-request return content-type text/plain string reached\n";
    let ipv6 = json!({ "serviceNetwork": [{ "cidr": "fd02::/112" }], "clusterNetwork": [{ "cidr": "fd01::/48" }] });
    for (networking, url) in [
        (json!({}), "http://172.20.0.1:6443"),
        (ipv6, "http://[fd00::1]:6443"),
    ] {
        let (scene, release) = forwarding(&networking);
        let config = config_of(&scene, &scene.offered());
        assert!(!config.contains(OLD_CONFIG));
        scene.expect_gone(MAP, OLD_CONFIG);
        scene.assert_settled();

        let folder = unpack(&config);
        assert_eq!(
            container(&scene, &folder)["image"],
            release.components["haproxy-router"]
        );
        stdout_of(
            tool("shellcheck")
                .args(["setup-apiserver-ip.sh", "teardown-apiserver-ip.sh"])
                .current_dir(&folder),
        );
        fs::write(folder.path().join("server.cfg"), SERVER).unwrap();
        let mut command = tool("unshare");
        command.args([
            "--map-root-user",
            "--net",
            "--pid",
            "--kill-child",
            "sh",
            "-c",
            NODE,
            "sh",
        ]);
        command
            .arg(tool("haproxy").get_program())
            .arg(url)
            .env("PATH", "/usr/sbin:/usr/bin:/sbin:/bin");
        let mut node = Process::start(command.current_dir(&folder));
        assert!(node.wait().success());
        assert_contains(node.output(), "reached");
    }
}

#[test]
fn a_foreign_spelling_is_kept_and_another_image_or_a_proxy_is_rolled_out() {
    let (scene, release) = forwarding(&json!({}));
    let ours = scene.offered();
    let config = config_of(&scene, &ours);
    let encoded =
        BASE64_STANDARD.encode(fs::read(unpack(&config).path().join("haproxy.cfg")).unwrap());
    let reworded = "frontend in\n  bind 172.20.0.1:6443\n  default_backend out\nbackend out\n  server one 192.0.2.10:30443\n";
    let config = config.replace(&encoded, &BASE64_STANDARD.encode(reworded));
    let global = |spec| {
        format!(
            r#"{{"metadata":{{"name":"cluster","creationTimestamp":null}},"spec":{spec},"status":{{}}}}"#
        )
    };
    let (proxy, image) = (
        global(r#"{"trustedCA":{"name":""}}"#),
        global(r#"{"additionalTrustedCA":{"name":""},"registrySources":{}}"#),
    );
    let theirs = hash::of_text(format!(
        "{config}4.21.0example-pull-secret{proxy}\n{image}\n"
    ));
    assert_ne!(theirs, ours);
    scene.assert_settled();
    scene.plane.put_secret(
        &token(&theirs),
        &[
            ("token", b"theirs"),
            ("config", hostplane_ignition::encode(&config).as_bytes()),
        ],
    );
    scene.pass();
    let annotate = |annotations: Value| {
        scene.fleet.patch(
            kinds::NODE_POOL,
            NAME,
            &json!({ "metadata": { "annotations": annotations } }),
        )
    };
    annotate(json!({ USER_DATA: null, CURRENT_CONFIG_VERSION: theirs }));
    scene.assert_settled();
    assert_eq!(scene.offered(), theirs);

    let after = |change: &dyn Fn() -> Value| {
        let before = scene.offered();
        change();
        let hash = wait_for("other user data", || {
            Some(scene.offered()).filter(|hash| *hash != before)
        });
        container(&scene, &unpack(&config_of(&scene, &hash)))
    };
    assert_eq!(
        after(&|| annotate(json!({ hypershift!("haproxy-image"): "images.example/own" })))["image"],
        "images.example/own"
    );
    let set_proxy = |no_proxy| {
        let proxy = json!({ "httpsProxy": "http://proxy.example", "noProxy": no_proxy });
        scene.fleet.patch(
            kinds::HOSTED_CLUSTER,
            NAME,
            &json!({ "spec": { "configuration": { "proxy": proxy } } }),
        )
    };
    let proxied = after(&|| set_proxy("192.0.2.100"));
    assert_eq!(proxied["image"], release.components["hypershift"]);
    let flags = [
        "--listen-addr=172.20.0.1:6443",
        "--proxy-addr=proxy.example:80",
        "--apiserver-addr=192.0.2.10:30443",
    ];
    assert_eq!(proxied["command"].items()[2..], flags);
    assert_eq!(after(&|| set_proxy("192.0.2.0/24"))["name"], "haproxy");
}

fn tuned(name: &str) -> Value {
    let spec = json!({ "profile": [{ "name": name, "data": "[sysctl]\nvm.dirty_ratio=55\n" }], "recommend": [{ "profile": name, "priority": 20 }] });
    json!({ "apiVersion": "tuned.openshift.io/v1", "kind": "Tuned", "metadata": { "name": name }, "spec": spec })
}

fn profile(isolated: &str) -> Value {
    let spec = json!({ "cpu": { "reserved": "0", "isolated": isolated }, "nodeSelector": { "node-role.kubernetes.io/worker": "" } });
    json!({ "apiVersion": "performance.openshift.io/v2", "kind": "PerformanceProfile", "metadata": { "name": "fast" }, "spec": spec })
}

fn references(names: &[&str]) -> Value {
    names.iter().map(|name| json!({ "name": name })).collect()
}

fn scene_with_pool() -> Scene {
    let release = json!({ "image": REGISTRY.release("4.21.0", &[], &json!({})).image });
    let scene = openshift(&release);
    CORE.iter()
        .for_each(|name| put_core_config(&scene, name, "one"));
    scene.create_pool(&json!({ "spec": { "release": release } }));
    scene
}

#[test]
fn tuning_reaches_the_control_plane_and_its_status_the_pool() {
    const DEGRADED: &str = "performance.operator.openshift.io/Degraded";
    let scene = scene_with_pool();
    let Scene { fleet, plane, .. } = &scene;
    let hash = scene.offered();
    for (name, manifest) in [
        ("b", tuned("b")),
        ("a", tuned("a")),
        ("fast", profile("1-3")),
        ("bad", profile("0-3")),
    ] {
        fleet.create(
            MAP,
            &json!({ "metadata": { "name": name }, "data": { "tuning": manifest.to_string() } }),
        );
    }
    let copy = |name, label| {
        let copy = plane.expect(MAP, name);
        assert_eq!(
            [copy.label(label), copy.label(NODE_POOL)],
            [Some("true"), Some(NAME)]
        );
        yaml::documents(copy["data"]["tuning"].text()).unwrap()
    };
    scene.change(&json!({ "tuningConfig": references(&["b", "fast", "a"]) }));
    assert_eq!(
        copy("tuned-example", hypershift!("tuned-config")),
        [tuned("a"), tuned("b")]
    );
    assert_eq!(
        copy("fast-example", hypershift!("performanceprofile-config")),
        [profile("1-3")]
    );

    // As the Node Tuning Operator answers. A change must show without a change of the pool.
    let data = |status| json!({ "status": json!({ "conditions": [condition("Degraded", status, "Tuned", "why")] }).to_string() });
    let labels =
        json!({ hypershift!("nto-generated-performance-profile-status"): "true", NODE_POOL: NAME });
    plane.create(
        MAP,
        &json!({ "metadata": { "name": "status", "labels": labels }, "data": data("False") }),
    );
    scene.expect(DEGRADED, "False", "");
    plane.patch(MAP, "status", &json!({ "data": data("True") }));
    scene.expect(DEGRADED, "True/Tuned", "why");
    let labels = json!({ hypershift!("tuned-config"): "true", NODE_POOL: NAME });
    plane.create(
        MAP,
        &json!({ "metadata": { "name": "tuned-fast-example", "labels": labels } }),
    );
    scene.assert_settled();
    plane.delete(MAP, "tuned-fast-example");

    let before = fleet.changes();
    for (names, message) in [
        (
            &["bad"][..],
            "ConfigMap bad: PerformanceProfile fast: spec.cpu",
        ),
        (&["absent"], "ConfigMap absent is missing"),
        (&["fast", "fast"], "one PerformanceProfile"),
    ] {
        scene.change(&json!({ "tuningConfig": references(names) }));
        scene.expect("ValidTuningConfig", "False/ValidationFailed", message);
    }
    scene.change(&json!({ "tuningConfig": references(&["a"]), "pausedUntil": "true" }));
    scene.expect("ValidTuningConfig", "True", "");
    scene.pass();
    assert_eq!(fleet.changes(), before);

    scene.change(&json!({ "pausedUntil": null }));
    scene.expect_gone(MAP, "fast-example");
    scene.assert_settled();
    assert_eq!(
        copy("tuned-example", hypershift!("tuned-config")),
        [tuned("a")]
    );
    assert_eq!(
        (scene.pool().condition(DEGRADED), scene.offered()),
        (None, hash)
    );
}

#[test]
fn kubelet_and_runtime_configs_are_mirrored_over_nothing_else() {
    let scene = scene_with_pool();
    let Scene { fleet, plane, .. } = &scene;
    let manifest = |kind| {
        format!(
            "apiVersion: machineconfiguration.openshift.io/v1\nkind: {kind}\nmetadata: {{name: one}}\n"
        )
    };
    for (name, kind) in [
        ("kubelet", "KubeletConfig"),
        ("second", "KubeletConfig"),
        ("runtime", "ContainerRuntimeConfig"),
        ("taken", "ContainerRuntimeConfig"),
    ] {
        put_config(fleet, name, &manifest(kind));
    }
    // As an older HyperShift left it.
    let labels = json!({ hypershift!("mirrored-config"): "true", NODE_POOL: NAME });
    scene.change(&json!({ "pausedUntil": "true" }));
    scene.expect("ReconciliationActive", "False", "");
    plane.create(MAP, &json!({ "metadata": { "name": "kubelet-example", "labels": labels }, "immutable": true, "data": { "config": "old" } }));
    scene.change(&json!({ "config": references(&["kubelet", "runtime"]), "pausedUntil": null }));
    for (name, kind, label) in [
        (
            "kubelet-example",
            "KubeletConfig",
            hypershift!("kubeletconfig-config"),
        ),
        (
            "runtime-example",
            "ContainerRuntimeConfig",
            hypershift!("containerruntimeconfig-config"),
        ),
    ] {
        let mirror = scene.expect_at(MAP, name, &["data", "config"], manifest(kind));
        assert_eq!(
            (mirror.label(label), &mirror["immutable"]),
            (Some("true"), &Value::Null)
        );
    }
    scene.assert_settled();

    let foreign = plane.create(MAP, &json!({ "metadata": { "name": "taken-example" } }));
    for (names, message) in [
        (["kubelet", "second"], "ConfigMaps kubelet, second"),
        (["kubelet", "taken"], "taken-example is taken"),
    ] {
        scene.change(&json!({ "config": references(&names) }));
        scene.expect("ValidMachineConfig", "False/ValidationFailed", message);
        scene.assert_settled();
    }
    scene.change(&json!({ "config": references(&["kubelet"]) }));
    scene.expect_gone(MAP, "runtime-example");
    assert_eq!(plane.expect(MAP, "taken-example"), foreign);
}
