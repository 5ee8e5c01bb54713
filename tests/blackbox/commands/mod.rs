//! The commands for people, against a real API server and the operator.

mod input;
mod lifecycle;
mod output;

use std::fs;
use std::io::Write;
use std::process::{Command, Stdio};

use hostplane_engine::kinds::{CONTROL_PLANE, HOSTED_CLUSTER, NODE_POOL, SECRET};
use hostplane_engine::object::Fields;
use hostplane_runtime::yaml;
use serde_json::{Value, json};

use crate::create_files::SSH_KEY;
use crate::support::fleet::Fleet;
use crate::support::hosted::Hosted;
use crate::support::process::{Process, free_port, tool};
use crate::support::server::BARE;
use crate::support::{
    HOSTPLANE, assert_contains, documents, error_of, hostplane, stdout_of, wait_for, wait_until,
};

fn offline(line: &str) -> Command {
    let mut command = hostplane();
    command.env("HOME", "/nonexistent").args(line.split(' '));
    command
}

/// As the administrator, in the test's namespace.
fn command(home: &Hosted, line: &str) -> Command {
    let mut command = offline(&format!("-n {} {line}", home.namespace));
    command.env("KUBECONFIG", &home.server.admin_kubeconfig);
    command
}

/// In the test's scope, which no other test's operator takes.
fn create(home: &Hosted, line: &str) -> Command {
    command(
        home,
        &format!(
            "create cluster {line} --scope={} --release-image=registry.k8s.io/kube-apiserver:v1.34.3",
            home.namespace
        ),
    )
}

fn json_of(command: &mut Command) -> Value {
    serde_json::from_str(&stdout_of(command.args(["-o", "json"]))).unwrap()
}

/// With one space between the cells.
fn rows_of(command: &mut Command) -> String {
    stdout_of(command)
        .lines()
        .map(|row| row.split_whitespace().collect::<Vec<_>>().join(" ") + "\n")
        .collect()
}

fn condition(name: &str, status: &str, message: &str) -> Value {
    json!({ "type": name, "status": status, "reason": "Test", "message": message, "lastTransitionTime": "2020-01-01T00:00:00Z" })
}
