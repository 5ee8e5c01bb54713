//! kas-bootstrap and sync-fg-configmap, against a real API server.

use std::fs;
use std::path::Path;

use hostplane_engine::kinds;
use hostplane_engine::object::Fields;
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::hosted::Hosted;
use crate::support::process::Process;
use crate::support::server::{BARE, PLAIN};
use crate::support::{assert_contains, error_of, hostplane, stdout_of};

const CONFIG: &str = "/apis/config.openshift.io/v1";

fn put(folder: &Path, name: &str, object: &Value) {
    let path = folder.join(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, hostplane_runtime::yaml::to_string(object).unwrap()).unwrap();
}

fn definition(kind: &str) -> Value {
    let plural = format!("{}s", kind.to_lowercase());
    let schema = json!({ "openAPIV3Schema": { "type": "object", "x-kubernetes-preserve-unknown-fields": true } });
    let version = json!({ "name": "v1", "served": true, "storage": true, "schema": schema, "subresources": { "status": {} } });
    let names = json!({ "kind": kind, "plural": plural });
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": { "name": format!("{plural}.config.openshift.io") },
        "spec": { "group": "config.openshift.io", "scope": "Cluster", "names": names, "versions": [version] },
    })
}

fn singleton(kind: &str, name: &str, spec: &Value, status: &Value) -> Value {
    json!({ "apiVersion": "config.openshift.io/v1", "kind": kind, "metadata": { "name": name }, "spec": spec, "status": status })
}

#[test]
fn kas_bootstrap_creates_what_is_missing_and_keeps_the_gates_of_versions_in_use() {
    let (folder, api) = (tempfile::tempdir().unwrap(), BARE.api());
    let folder = folder.path();
    let command = || {
        let mut command = hostplane();
        command
            .arg("kas-bootstrap")
            .arg("--resources-path")
            .arg(folder)
            .env("KUBECONFIG", &BARE.admin_kubeconfig);
        command
    };
    let render = |gates: Value| {
        let spec = json!({ "rendered": gates.to_string() });
        put(
            folder,
            "99_feature-gate.yaml",
            &singleton(
                "FeatureGate",
                "cluster",
                &spec,
                &json!({ "featureGates": gates }),
            ),
        );
    };
    let start_version = |version: &str| {
        render(json!([{ "version": version, "enabled": [{ "name": "A" }], "disabled": null }]));
        let mut process = Process::start(&mut command());
        process.wait_for_output("staying");
        assert!(process.is_running() && process.end(Signal::TERM).success());
        api.get(&format!("{CONFIG}/featuregates/cluster")).unwrap()
    };
    let versions = |gate: &Value| {
        gate["status"]["featureGates"]
            .items()
            .iter()
            .map(|entry| entry["version"].text())
            .collect::<Vec<_>>()
            .join(" ")
    };
    put(folder, "00/gates.yaml", &definition("FeatureGate"));
    put(folder, "00/versions.yaml", &definition("ClusterVersion"));
    put(folder, "ignored.json", &json!(1));

    let first = start_version("1");
    assert_eq!(
        start_version("1")["metadata"]["resourceVersion"],
        first["metadata"]["resourceVersion"]
    );
    start_version("2");
    assert_eq!(versions(&start_version("3")), "3 2 1");

    let update = |version, state| json!({ "version": version, "state": state });
    let history = [
        update("3", "Partial"),
        update("2", "Completed"),
        update("1", "Completed"),
    ];
    api.create(
        &format!("{CONFIG}/clusterversions"),
        &singleton("ClusterVersion", "version", &json!({}), &json!({})),
    );
    api.patch(
        &format!("{CONFIG}/clusterversions/version/status"),
        &json!({ "status": { "history": history } }),
    );
    let last = start_version("4");
    assert_eq!(
        (versions(&last).as_str(), &last["spec"]),
        ("4 3 2", &first["spec"])
    );

    render(json!([]));
    assert_contains(error_of(&mut command()), "status.featureGates is empty");
    put(
        folder,
        "50_pod.yaml",
        &json!({ "apiVersion": "v1", "kind": "Pod" }),
    );
    assert_contains(error_of(&mut command()), "50_pod.yaml: apiVersion");
}

#[test]
fn sync_fg_configmap_replaces_the_data_keeps_the_metadata_and_writes_only_a_change() {
    let (hosted, file) = (Hosted::on(&PLAIN), tempfile::NamedTempFile::new().unwrap());
    let command = |text: &str| {
        fs::write(&file, text).unwrap();
        let rules = json!([{ "apiGroups": [""], "resources": ["configmaps"], "verbs": ["get", "create", "update"] }]);
        let mut command = hosted.command_with_role("gates", &rules);
        command
            .arg("sync-fg-configmap")
            .arg("--file")
            .arg(file.path())
            .env("NAMESPACE", &hosted.namespace)
            .env("PAYLOAD_VERSION", "4.21.7");
        command.env("FAKE_CLIENT", "true");
        command
    };
    stdout_of(&mut command("one"));
    let more = json!({ "metadata": { "labels": { "team": "a" } }, "data": { "other": "entry" } });
    hosted.patch(kinds::CONFIG_MAP, "feature-gate", &more);
    stdout_of(&mut command("two"));
    stdout_of(&mut command("two"));

    let written = hosted.expect(kinds::CONFIG_MAP, "feature-gate");
    assert_eq!(written["data"], json!({ "feature-gate.yaml": "two" }));
    assert_eq!(
        written.annotation("hypershift.openshift.io/payload-version"),
        Some("4.21.7")
    );
    assert_eq!(written.label("team"), Some("a"));
    assert_eq!(
        hosted
            .server
            .writes_of(&format!("system:serviceaccount:{}:gates", hosted.namespace))
            .len(),
        2
    );
    assert_contains(
        error_of(command("two").env("NAMESPACE", "")),
        "is not a namespace",
    );
}
