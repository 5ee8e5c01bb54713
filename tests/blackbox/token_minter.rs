//! token-minter, against a real API server.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use rustix::process::Signal;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::hosted::Hosted;
use crate::support::process::Process;
use crate::support::server::PLAIN;
use crate::support::{assert_contains, error_of, hostplane, stdout_of, wait_until};

/// The files of one pod. Its kubeconfig does not exist yet.
struct Pod(TempDir);

impl Pod {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self, file: &str) -> PathBuf {
        self.0.path().join(file)
    }

    fn minter(&self, namespace: &str) -> Command {
        let mut command = hostplane();
        command
            .arg0("token-minter")
            .current_dir(&self.0)
            .env("HOSTPLANE_LOG", "trace");
        command.args([
            "--service-account-namespace",
            namespace,
            "--service-account-name=reader",
        ]);
        command.args(["--token-file=token", "--kubeconfig=kubeconfig"]);
        command
    }

    fn token(&self) -> String {
        fs::read_to_string(self.path("token")).unwrap_or_default()
    }
}

#[track_caller]
fn assert_valid(hosted: &Hosted, token: &str, audience: &str) {
    let review = json!({ "spec": { "token": token, "audiences": [audience] } });
    let status = hosted
        .api
        .create("/apis/authentication.k8s.io/v1/tokenreviews", &review)["status"]
        .take();
    let user = format!("system:serviceaccount:{}:reader", hosted.namespace);
    assert_eq!(status["user"]["username"], user, "{status}");
}

#[test]
fn a_token_passes_review_and_replaces_the_last_by_rename() {
    let (hosted, pod) = (Hosted::on(&PLAIN), Pod::new());
    fs::copy(&PLAIN.admin_kubeconfig, pod.path("kubeconfig")).unwrap();
    stdout_of(pod.minter(&hosted.namespace).arg("--oneshot"));
    let first = pod.token();
    assert_valid(&hosted, &first, "openshift");
    assert_eq!(first.trim(), first);

    let reader = File::open(pod.path("token")).unwrap();
    stdout_of(
        pod.minter(&hosted.namespace)
            .args(["-oneshot", "-token-audience", "cloud"]),
    );
    assert_valid(&hosted, &pod.token(), "cloud");
    assert_eq!(io::read_to_string(reader).unwrap(), first);
    assert_eq!(pod.path("token").metadata().unwrap().mode() & 0o777, 0o644);
    assert_eq!(
        fs::read_dir(&pod.0).unwrap().count(),
        2,
        "a temporary file was left behind"
    );
}

#[test]
fn it_outlasts_errors_logs_no_token_and_ends_cleanly() {
    let (hosted, pod) = (Hosted::on(&PLAIN), Pod::new());
    let mut process = Process::start(&mut pod.minter(&hosted.namespace));
    process.wait_for_output("cannot load kubeconfig");
    fs::copy(&PLAIN.admin_kubeconfig, pod.path("kubeconfig")).unwrap();
    process.wait_for_output("wrote a token");
    assert_valid(&hosted, &pod.token(), "openshift");
    assert!(process.end(Signal::TERM).success());
    assert!(
        pod.token()
            .split('.')
            .all(|part| !process.output().contains(part))
    );
}

#[test]
fn the_kubeconfig_may_come_from_a_secret() {
    let (hosted, pod) = (Hosted::on(&PLAIN), Pod::new());
    let mut command = pod.minter(&hosted.namespace);
    command
        .env("KUBECONFIG", &PLAIN.admin_kubeconfig)
        .arg("--oneshot");
    command.args([
        "--kubeconfig-secret-name=guest",
        "--kubeconfig-secret-namespace",
        &hosted.namespace,
    ]);
    assert_contains(error_of(&mut command), "not found");

    hosted.put_secret("guest", &[("kubeconfig", b"users: [hunter2")]);
    let error = error_of(&mut command);
    assert_contains(&error, "not a kubeconfig");
    assert!(!error.contains("hunter2"));

    hosted.put_secret(
        "guest",
        &[("kubeconfig", &fs::read(&PLAIN.admin_kubeconfig).unwrap())],
    );
    stdout_of(&mut command);
    assert_valid(&hosted, &pod.token(), "openshift");
}

#[test]
fn a_failed_attempt_names_its_cause_and_keeps_the_last_token() {
    let (hosted, pod) = (Hosted::on(&PLAIN), Pod::new());
    fs::write(pod.path("token"), "last").unwrap();
    let attempt = |kubeconfig: &PathBuf, namespace: &str, flag: &str| {
        error_of(
            pod.minter(namespace)
                .args(["--oneshot", flag, "--kubeconfig"])
                .arg(kubeconfig),
        )
    };
    let (admin, stranger) = (
        &PLAIN.admin_kubeconfig,
        &PLAIN.kubeconfig("minter-without-rights", "nobody"),
    );
    assert_contains(
        attempt(stranger, &hosted.namespace, "--oneshot"),
        "forbidden",
    );
    assert_contains(
        attempt(admin, "nowhere", "--oneshot"),
        "cannot create ServiceAccount nowhere/reader",
    );
    assert_contains(
        attempt(admin, &hosted.namespace, "--token-file=no/token"),
        "cannot write no/token",
    );
    assert_eq!(pod.token(), "last");
}

/// A real API server neither loses a race on demand nor issues a token for less than ten minutes.
#[test]
fn it_survives_a_lost_race_and_renews_an_expired_token() {
    let token = |secret| json!({ "status": { "token": secret, "expirationTimestamp": "2020-01-01T00:00:00Z" } });
    let failure = |code| {
        (
            code,
            json!({ "status": "Failure", "code": code, "message": "no" }),
        )
    };
    let answers = [
        failure(404),
        failure(409),
        (201, token("first")),
        (200, json!({})),
        (201, token("second")),
    ];
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let kubeconfig = json!({
        "current-context": "a",
        "contexts": [{ "name": "a", "context": { "cluster": "a" } }],
        "clusters": [{ "name": "a", "cluster": { "server": format!("http://{}", listener.local_addr().unwrap()) } }],
    });
    let server =
        std::thread::spawn(move || answers.map(|(code, body)| answer(&listener, code, &body)));

    let pod = Pod::new();
    fs::write(pod.path("kubeconfig"), kubeconfig.to_string()).unwrap();
    let mut process = Process::start(&mut pod.minter("a"));
    wait_until("the second token", || pod.token() == "second");
    assert!(process.end(Signal::INT).success());
    assert_eq!(
        server.join().unwrap()[2],
        "POST /api/v1/namespaces/a/serviceaccounts/reader/token HTTP/1.1"
    );
}

/// Answers one request, and returns its first line.
fn answer(listener: &TcpListener, code: u16, body: &Value) -> String {
    let mut client = BufReader::new(listener.accept().unwrap().0);
    let head: Vec<_> = client
        .by_ref()
        .lines()
        .map(Result::unwrap)
        .take_while(|line| !line.is_empty())
        .collect();
    let length = head
        .iter()
        .find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    client
        .read_exact(&mut vec![0; length.unwrap_or(0)])
        .unwrap();
    write!(
        client.get_mut(),
        "HTTP/1.1 {code} Any\r\nConnection: close\r\n\r\n{body}"
    )
    .unwrap();
    head[0].clone()
}

#[test]
fn missing_or_malformed_names_are_refused_at_the_start() {
    let error = error_of(hostplane().args(["token-minter", "--service-account-name=a"]));
    assert_contains(error, "--service-account-namespace");
    for flag in [
        "--service-account-name",
        "--service-account-namespace",
        "--kubeconfig-secret-name",
    ] {
        assert_contains(error_of(Pod::new().minter("a").args([flag, "../b"])), flag);
    }
}
