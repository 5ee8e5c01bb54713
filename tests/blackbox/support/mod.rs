//! Real API servers, and the operator running against them.

pub mod api;
pub mod etcd;
pub mod fleet;
pub mod following;
mod guest;
pub mod helm;
pub mod hosted;
pub mod ignition;
pub mod issuer;
pub mod kubeadm;
pub mod openshift;
pub mod operator;
pub mod process;
pub mod programs;
pub mod registry;
pub mod root;
pub mod s3;
pub mod server;
pub mod tunnel;

use std::net::{Shutdown, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::time::{Duration, Instant};

pub(crate) use root::needs_root;
use serde_json::Value;

pub const HOSTPLANE: &str = env!("CARGO_BIN_EXE_hostplane");

/// Only there to end a test that hangs. It measures nothing.
pub const DEADLINE: Duration = Duration::from_secs(180);

/// The binary, with none of the developer's variables, and a resolver that asks no name server.
pub fn hostplane() -> Command {
    let mut command = Command::new(HOSTPLANE);
    command.env_clear().env("RES_OPTIONS", "attempts:0");
    command
}

pub fn project_file(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

pub fn documents(path: &Path) -> Vec<Value> {
    hostplane_runtime::yaml::documents(&std::fs::read_to_string(path).unwrap()).unwrap()
}

/// The HostedControlPlane of a file in `deploy/examples`.
pub fn example(name: &str) -> Value {
    documents(&project_file(&format!("deploy/examples/{name}.yaml")))
        .pop()
        .unwrap()
}

#[track_caller]
pub fn stdout_of(command: &mut Command) -> String {
    let Output {
        status,
        stdout,
        stderr,
    } = command.output().unwrap();
    assert!(
        status.success(),
        "{command:?}: {status}: {}",
        String::from_utf8_lossy(&stderr)
    );
    String::from_utf8(stdout).unwrap()
}

/// What a command says as it fails with exit code 1.
#[track_caller]
pub fn error_of(command: &mut Command) -> String {
    let Output { status, stderr, .. } = command.output().unwrap();
    let stderr = String::from_utf8_lossy(&stderr).into_owned();
    assert_eq!(status.code(), Some(1), "{command:?}: {stderr}");
    stderr
}

#[track_caller]
pub fn assert_contains(text: impl AsRef<str>, part: &str) {
    assert!(
        text.as_ref().contains(part),
        "{part:?} is not in: {}",
        text.as_ref()
    );
}

#[track_caller]
pub fn wait_for<T>(what: &str, mut attempt: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(found) = attempt() {
            return found;
        }
        assert!(started.elapsed() < DEADLINE, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(50));
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    wait_for(what, || holds().then_some(()));
}

/// Copies both ways in the background, and passes each end of stream on.
pub fn splice(a: &TcpStream, b: &TcpStream) {
    for (from, to) in [(a, b), (b, a)] {
        let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
        std::thread::spawn(move || {
            std::io::copy(&mut from, &mut to).and_then(|_| to.shutdown(Shutdown::Write))
        });
    }
}

/// The reference by which `owner` controls other objects.
pub fn controller_reference(
    kind: &'static hostplane_engine::Kind,
    owner: &serde_json::Value,
) -> serde_json::Value {
    let owner: hostplane_engine::Live = hostplane_engine::Live::new(kind, owner.clone());
    hostplane_engine::to_json(&owner.as_controller())
}
