//! etcd-defrag-controller, against real etcd clusters.

use std::fs;
use std::os::unix::process::CommandExt;
use std::process::Command;

use hostplane_engine::kinds;
use rustix::process::Signal;
use serde_json::Value;

use crate::support::etcd::{Certificates, Etcd, succeeds};
use crate::support::hosted::Hosted;
use crate::support::operator::get;
use crate::support::process::{Process, free_port};
use crate::support::server::PLAIN;
use crate::support::{assert_contains, error_of, hostplane, stdout_of, wait_until};

const MIB: u64 = 1 << 20;
const ANY_MEMBER: [&str; 2] = ["--min-db-bytes=0", "--min-fragmented-percent=0"];

fn defrag_at(url: &str, certificates: &Certificates) -> Command {
    let mut command = hostplane();
    command.arg0("etcd-defrag-controller").args([
        "--endpoint",
        url,
        "--settle-time=0",
        "--metrics-addr=0",
    ]);
    for (flag, file) in [
        ("--cert-file", "client.crt"),
        ("--key-file", "client.key"),
        ("--ca-file", "ca.crt"),
    ] {
        command.arg(flag).arg(certificates.path(file));
    }
    command
}

fn defrag(etcd: &Etcd) -> Command {
    defrag_at(&etcd.members[0].url, &etcd.certificates)
}

#[track_caller]
fn log_of(command: &mut Command) -> String {
    let mut process = Process::start(command);
    assert!(process.wait().success());
    process.output()
}

/// The members that a log says were taken, in order.
fn taken(log: &str) -> Vec<String> {
    let lines = log
        .lines()
        .filter_map(|line| serde_json::from_str::<Value>(line).ok());
    let starts = lines.filter(|line| line["msg"] == "defragmenting");
    starts
        .map(|line| line["member"].as_str().unwrap().to_owned())
        .collect()
}

#[test]
fn three_members_shrink_with_the_leader_last_and_no_write_is_lost() {
    let etcd = Etcd::start(3, &[]);
    assert!((0..12).all(|index| etcd.add_ballast(index)));
    etcd.drop_ballast();
    let mut written = Vec::new();
    let mut write = || {
        let (key, member) = (
            format!("kept/{}", written.len()),
            &etcd.members[written.len() % 3],
        );
        if succeeds(etcd.ctl(member).args(["put", &key, "value"])) {
            written.push(key);
        }
    };
    // etcd counts its free pages only as it commits.
    wait_until("the pages to count as free", || {
        write();
        etcd.members
            .iter()
            .all(|member| etcd.status(member)["dbSizeInUse"].as_u64().unwrap() < MIB)
    });
    assert!(
        taken(&log_of(defrag(&etcd).arg("--once"))).is_empty(),
        "it is below the default size"
    );
    assert!(
        etcd.members
            .iter()
            .all(|member| etcd.file_bytes(member) > 12 * MIB)
    );

    let leader = etcd.leader();
    let mut process = Process::start(defrag(&etcd).args([
        "--once",
        "--min-db-bytes=10000000",
        "--settle-time=500ms",
    ]));
    wait_until("the pass to end", || {
        write();
        !process.is_running()
    });
    assert!(process.wait().success());
    let order = taken(&process.output());
    assert_eq!((order.len(), order.last()), (3, Some(&leader.name)));
    for member in &etcd.members {
        assert!(
            etcd.file_bytes(member) < 4 * MIB,
            "{} did not shrink",
            member.name
        );
        let keys = stdout_of(
            etcd.ctl(member)
                .args(["get", "--prefix", "--keys-only", "kept/"]),
        );
        let lost: Vec<_> = written
            .iter()
            .filter(|key| !keys.lines().any(|line| line == *key))
            .collect();
        assert!(lost.is_empty(), "{} lost {lost:?}", member.name);
    }
}

#[test]
fn an_unhealthy_member_stops_a_pass_and_keeps_the_next_from_starting() {
    let mut etcd = Etcd::start(3, &[]);
    let leader = etcd.leader().name.clone();
    let mut process = Process::start(defrag(&etcd).args(ANY_MEMBER).args([
        "--once",
        "--settle-time=10s",
        "--health-timeout=5s",
    ]));
    process.wait_for_output(r#""msg":"defragmented""#);
    let victim = etcd.members[1..]
        .iter_mut()
        .find(|member| member.name != leader)
        .unwrap();
    victim.process.end(Signal::KILL);
    let unhealthy = format!("member {} is unhealthy", victim.name);

    assert_eq!(process.wait().code(), Some(1));
    assert_contains(process.output(), "health did not return");
    assert_eq!(taken(&process.output()).len(), 1);

    let error = error_of(defrag(&etcd).args(ANY_MEMBER).arg("--once"));
    assert_contains(&error, &unhealthy);
    assert_contains(&error, "refused");
    assert!(taken(&error).is_empty());
}

#[test]
fn a_member_that_has_not_started_ends_the_pass() {
    let etcd = Etcd::start(1, &[]);
    etcd.run(&[
        "member",
        "add",
        "new",
        "--learner",
        &format!("--peer-urls=http://127.0.0.1:{}", free_port()),
    ]);
    assert_contains(
        error_of(defrag(&etcd).args(ANY_MEMBER).arg("--once")),
        "has not started",
    );
}

#[test]
fn a_refused_client_certificate_is_named() {
    let (etcd, stranger) = (Etcd::start(1, &[]), Certificates::new());
    let mut command = defrag_at(&etcd.members[0].url, &stranger);
    let error = error_of(
        command
            .args(["--once", "--ca-file"])
            .arg(etcd.certificates.path("ca.crt")),
    );
    // Where etcd's TLS alert arrives, it says so itself.
    assert!(
        error.contains("--cert-file") || error.contains("fatal alert"),
        "{error}"
    );
}

#[test]
fn a_defragmentation_that_outlasts_its_limit_ends_the_pass() {
    let etcd = Etcd::start(1, &[]);
    assert!((0..16).all(|index| etcd.add_ballast(index)));
    let error = error_of(
        defrag(&etcd)
            .args(ANY_MEMBER)
            .args(["--once", "--defrag-timeout=1ns"]),
    );
    assert_contains(error, "cannot defragment member etcd-0: no answer within");
}

#[test]
fn nospace_is_cleared_only_once_space_is_back() {
    let etcd = Etcd::start(3, &["--quota-backend-bytes=33554432"]);
    // A file that fills up also holds free pages, and so the first passes do win space back.
    let mut indexes = 0..;
    wait_until("live keys alone to fill the quota", || {
        indexes.find(|index| !etcd.add_ballast(*index));
        !succeeds(defrag(&etcd).arg("--once"))
    });
    assert_contains(
        error_of(defrag(&etcd).arg("--once")),
        "of a quota of 33554432",
    );
    assert_contains(etcd.run(&["alarm", "list"]), "NOSPACE");

    etcd.drop_ballast();
    // A follower may still be compacting, and then the next pass finishes the job.
    wait_until("a pass to succeed", || {
        succeeds(defrag(&etcd).arg("--once"))
    });
    assert_eq!(etcd.run(&["alarm", "list"]), "");
    assert!(etcd.add_ballast(0));
}

#[test]
fn of_three_sidecars_only_the_first_members_works_and_it_rereads_its_files() {
    let etcd = Etcd::start(3, &[]);
    let mut sidecars = [0, 1, 2].map(|index| {
        let port = free_port();
        let mut command = defrag_at(&etcd.members[index].url, &etcd.certificates);
        command
            .args(ANY_MEMBER)
            .args(["--election=first-member", "--interval=500ms"]);
        (
            Process::start(command.arg(format!("--metrics-addr=127.0.0.1:{port}"))),
            port,
        )
    });
    let [(first, port), others @ ..] = &mut sidecars;
    first.wait_for_output("finished a pass");
    for (other, port) in others {
        other.wait_for_output("leaving the pass to the first member");
        assert_contains(
            get(*port, "/metrics"),
            "hostplane_etcd_defrag_members_total 0\n",
        );
        assert!(other.end(Signal::INT).success());
    }
    assert!(!get(*port, "/metrics").contains("hostplane_etcd_defrag_members_total 0\n"));

    let (trusted, aside) = (
        etcd.certificates.path("ca.crt"),
        etcd.certificates.path("aside"),
    );
    fs::copy(&trusted, &aside).unwrap();
    fs::copy(Certificates::new().path("ca.crt"), &trusted).unwrap();
    first.wait_for_output("invalid peer certificate");
    let finished = || first.output().matches("finished a pass").count();
    let before = finished();
    fs::rename(aside, trusted).unwrap();
    wait_until("a pass with the restored file", || finished() > before);
    assert!(first.end(Signal::TERM).success());
}

#[test]
fn only_the_holder_of_the_lease_works_and_it_gives_the_lease_back() {
    let (etcd, hosted) = (Etcd::start(1, &[]), Hosted::on(&PLAIN));
    let start = || {
        let mut command = defrag(&etcd);
        command
            .env("KUBECONFIG", &PLAIN.admin_kubeconfig)
            .env("MY_NAMESPACE", &hosted.namespace);
        Process::start(
            command
                .args(ANY_MEMBER)
                .args(["--interval=100ms", "--settle-time=1h"]),
        )
    };
    let lease =
        || hosted.expect(kinds::LEASE, "etcd-defrag-controller-leader-elect")["spec"].take();
    let mut holder = start();
    holder.wait_for_output(r#""msg":"defragmented""#);
    let held = lease();
    assert_eq!(held["leaseDurationSeconds"], 300);

    let mut standby = start();
    standby.wait_for_output("waiting for the lease");
    assert!(standby.end(Signal::TERM).success());
    assert!(taken(&standby.output()).is_empty());
    assert_eq!(lease()["holderIdentity"], held["holderIdentity"]);

    // In the middle of its hour's pause.
    assert!(holder.end(Signal::TERM).success());
    assert_eq!(lease()["holderIdentity"], "");
    start().wait_for_output(r#""msg":"defragmented""#);
}

#[test]
fn both_names_work_as_links_and_as_commands() {
    for name in ["etcd-defrag", "etcd-defrag-controller"] {
        assert_contains(
            error_of(
                hostplane()
                    .arg0(name)
                    .arg("-cert-file=/nonexistent/a")
                    .arg("-ca-file=/nonexistent/a"),
            ),
            "/nonexistent/a",
        );
        assert_contains(
            stdout_of(hostplane().args([name, "--help"])),
            "/etc/etcd/tls/etcd-ca/ca.crt",
        );
    }
}

#[test]
fn bad_flags_and_tls_files_are_refused_at_the_start() {
    let certificates = Certificates::new();
    let command = || defrag_at(&format!("https://127.0.0.1:{}", free_port()), &certificates);
    let file = |flag: &str, name: &str| format!("{flag}={}", certificates.path(name).display());
    let cases = [
        ("--endpoint=http://127.0.0.1:1".into(), "https://HOST:PORT"),
        ("--interval=0".into(), "more than 0"),
        ("--min-fragmented-percent=NaN".into(), "from 0 to 100"),
        ("--election=none".into(), "first-member"),
        ("--namespace=".into(), "MY_NAMESPACE"),
        ("--namespace=../a".into(), "is not a namespace"),
        ("--metrics-addr=127.0.0.1".into(), "cannot listen"),
        ("--once".into(), "refused"),
        (file("--ca-file", "missing"), "missing"),
        (
            file("--cert-file", "client.key"),
            "client.key holds no certificate",
        ),
        (
            file("--key-file", "client.crt"),
            "client.crt holds no private key",
        ),
        (file("--key-file", "member.key"), "member.key"),
    ];
    for (flag, text) in cases {
        assert_contains(error_of(command().arg(flag)), text);
    }
}
