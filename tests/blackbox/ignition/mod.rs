//! ignition-server, against a real kube-apiserver, curl and `ignition-validate`.

mod http;
mod kubernetes;
mod openshift;
mod script;
mod tokens;
mod validation;

use std::process::Output;

use serde_json::{Value, json};

use crate::support::process::tool;

fn manifest(kind: &str, name: &str, spec: &Value) -> String {
    let api_version = "machineconfiguration.openshift.io/v1";
    json!({ "apiVersion": api_version, "kind": kind, "metadata": { "name": name }, "spec": spec })
        .to_string()
}

fn machine_config(name: &str, mut config: Value) -> String {
    config["ignition"]["version"] = "3.2.0".into();
    manifest("MachineConfig", name, &json!({ "config": config }))
}

fn ignition_validate(payload: &[u8]) -> Output {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, payload).unwrap();
    tool("ignition-validate").arg(file.path()).output().unwrap()
}

/// Not even a warning is allowed.
#[track_caller]
fn validated(payload: &str) -> Value {
    let Output {
        status,
        stdout,
        stderr,
    } = ignition_validate(payload.as_bytes());
    let said = String::from_utf8([stdout, stderr].concat()).unwrap();
    assert!(status.success() && said.trim().is_empty(), "{said}");
    serde_json::from_str(payload).unwrap()
}
