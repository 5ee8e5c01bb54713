//! resolve-dns, against the C library's resolver and a real name server.

use std::fs;
use std::process::Command;

use rustix::process::Signal;

use crate::support::process::{Process, tool};
use crate::support::{HOSTPLANE, assert_contains, error_of, hostplane, stdout_of};

fn resolve(name: &str) -> Command {
    let mut command = hostplane();
    command.args(["resolve-dns", name]);
    command
}

#[test]
fn a_known_name_takes_one_try() {
    assert_eq!(
        stdout_of(resolve("localhost").arg("stray")).lines().count(),
        1
    );
}

/// In namespaces of its own, where the only network is loopback and `/etc/resolv.conf` is ours.
#[test]
fn it_follows_search_domains_until_the_name_appears() {
    let folder = tempfile::tempdir().unwrap();
    let write = |file: &str, text: &str| fs::write(folder.path().join(file), text).unwrap();
    write(
        "resolv.conf",
        "nameserver 127.0.0.1\nsearch a.svc.cluster.test cluster.test\noptions ndots:5\n",
    );
    write(
        "Corefile",
        ". {\n  log\n  hosts hosts {\n    reload 1s\n  }\n}\n",
    );
    write("hosts", "");
    let script = r#"
        "$1" link set lo up && mount --bind resolv.conf /etc/resolv.conf || exit
        "$2" &
        exec "$3" resolve-dns etcd-0.etcd-discovery.a.svc
    "#;
    let mut command = tool("unshare");
    command.args([
        "--map-root-user",
        "--net",
        "--mount",
        "--pid",
        "--kill-child",
        "sh",
        "-c",
        script,
        "sh",
    ]);
    command
        .arg(tool("ip").get_program())
        .arg(tool("coredns").get_program())
        .arg(HOSTPLANE);
    let mut process = Process::start(command.current_dir(&folder));

    process.wait_for_output("IN etcd-0.etcd-discovery.a.svc.");
    process.wait_for_output("waiting for etcd-0");
    write(
        "hosts",
        "192.0.2.7 etcd-0.etcd-discovery.a.svc.cluster.test\n",
    );
    assert!(process.wait().success());
    assert_contains(process.output(), "resolves to 192.0.2.7");
}

#[test]
fn it_gives_up_at_its_deadline() {
    assert_contains(
        error_of(resolve("missing.invalid").arg("--timeout=100ms")),
        "did not resolve within 100ms",
    );
}

#[test]
fn it_ends_cleanly_on_a_signal() {
    let mut process = Process::start(&mut resolve("missing.invalid"));
    process.wait_for_output("waiting for missing.invalid");
    assert!(process.end(Signal::TERM).success());
}

#[test]
fn it_needs_a_name() {
    assert_contains(error_of(hostplane().arg("resolve-dns")), "Usage:");
    assert_contains(error_of(&mut resolve("")), "<NAME>");
    assert_contains(error_of(&mut resolve("two words")), "is not a host name");
}
