//! Records the revision that `--version` prints, and says how a release is linked.

use std::process::Command;

fn main() {
    // A build without the repository, as in the Containerfile, can pass the revision in.
    println!("cargo::rerun-if-env-changed=HOSTPLANE_REVISION");
    if let Some(log) = git(&["rev-parse", "--git-path", "logs/HEAD"]) {
        println!("cargo::rerun-if-changed={log}");
    }
    let revision = std::env::var("HOSTPLANE_REVISION")
        .ok()
        .filter(|revision| !revision.is_empty())
        .or_else(|| git(&["rev-parse", "HEAD"]))
        .unwrap_or_else(|| env!("CARGO_PKG_VERSION").to_owned());
    println!("cargo::rustc-env=HOSTPLANE_REVISION={revision}");

    // At a fixed address, all processes share the tables that each would otherwise relocate in a copy of its own.
    let is = |variable, value| std::env::var(variable).is_ok_and(|set| set == value);
    println!("cargo::rerun-if-env-changed=HOSTPLANE_PIE");
    if is("PROFILE", "release") && is("CARGO_CFG_TARGET_ENV", "gnu") && !is("HOSTPLANE_PIE", "1") {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
}

fn git(arguments: &[&str]) -> Option<String> {
    let output = Command::new("git").args(arguments).output().ok()?;
    output
        .status
        .success()
        .then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
}
