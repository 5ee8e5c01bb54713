//! availability-prober, against a real API server.

use std::io::{Read, Write};
use std::net::TcpListener;
use std::process::Command;

use hostplane_engine::kinds;
use rustix::process::Signal;
use serde_json::json;

use crate::support::hosted::Hosted;
use crate::support::process::Process;
use crate::support::server::PLAIN;
use crate::support::{assert_contains, error_of, hostplane};

fn prober(target: &str) -> Command {
    let mut command = hostplane();
    command.args(["availability-prober", "--target", target]);
    command
}

#[test]
fn it_waits_out_a_silent_or_failing_target_follows_redirects_and_ignores_the_proxy() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut command = prober(&format!("http://{}/", listener.local_addr().unwrap()));
    let mut process = Process::start(
        command
            .env("HTTP_PROXY", "http://proxy.invalid")
            .env("HTTPS_PROXY", "http://proxy.invalid"),
    );
    let _silent = listener.accept().unwrap();
    process.wait_for_output("no answer within");

    let redirect = format!(
        "302 Found\r\nLocation: https://127.0.0.1:{}/readyz",
        PLAIN.port
    );
    std::thread::spawn(move || {
        let answers = ["503 Service Unavailable"; 2]
            .into_iter()
            .chain(std::iter::repeat(redirect.as_str()));
        for (mut client, answer) in listener.incoming().flatten().zip(answers) {
            let _ = client.read(&mut [0; 1024]);
            let _ = write!(client, "HTTP/1.1 {answer}\r\nContent-Length: 0\r\n\r\n");
        }
    });
    assert!(process.wait().success());
    assert_contains(process.output(), "503");
}

#[test]
fn it_waits_for_each_check_in_turn() {
    let hosted = Hosted::on(&PLAIN);
    let pod = json!({ "containers": [{ "name": "a", "image": "a" }] });
    hosted.create(
        kinds::POD,
        &json!({ "metadata": { "name": "old", "labels": { "a.example/app": "old" } }, "spec": pod }),
    );
    let mut command = prober(&format!("https://127.0.0.1:{}/readyz", PLAIN.port));
    command
        .arg("--kubeconfig")
        .arg(&PLAIN.admin_kubeconfig)
        .arg("--wait-for-infrastructure-resource");
    command.args([
        "--required-api=,v1,Pod",
        "--required-api=config.openshift.io,v1,Infrastructure",
    ]);
    command.arg(format!(
        "--wait-for-labeled-pods-gone={}/a.example/app=old",
        hosted.namespace
    ));
    let mut process = Process::start(command.arg("--wait-for-cluster-rolebinding=awaited"));

    process.wait_for_output("config.openshift.io/v1");
    let (name, group, plural) = ("Infrastructure", "config.openshift.io", "infrastructures");
    hosted.api.define_without_schema(&hostplane_engine::Kind {
        name,
        group,
        version: "v1",
        plural,
        is_namespaced: false,
    });
    let infrastructures = "/apis/config.openshift.io/v1/infrastructures";
    let object = json!({ "apiVersion": "config.openshift.io/v1", "kind": "Infrastructure", "metadata": { "name": "cluster" } });
    crate::support::wait_until("the kind to be served", || {
        hosted
            .api
            .send(http::Method::POST, infrastructures, &object)
            .is_ok()
    });
    process.wait_for_output("infrastructureName");
    hosted.api.patch(
        &format!("{infrastructures}/cluster/status"),
        &json!({ "status": { "infrastructureName": "a" } }),
    );

    process.wait_for_output("old");
    hosted.delete(kinds::POD, "old");
    process.wait_for_output("awaited");
    assert!(process.is_running());
    let role =
        json!({ "apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "view" });
    let binding = json!({ "metadata": { "name": "awaited" }, "roleRef": role });
    hosted.api.create(
        "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings",
        &binding,
    );
    assert!(process.wait().success());
}

#[test]
fn it_ends_cleanly_on_a_signal() {
    for signal in [Signal::TERM, Signal::INT] {
        let mut process = Process::start(&mut prober(&format!(
            "https://127.0.0.1:{}/forbidden",
            PLAIN.port
        )));
        process.wait_for_output("403");
        assert!(process.end(signal).success());
    }
}

#[test]
fn what_could_never_succeed_is_refused_at_the_start() {
    assert_contains(error_of(&mut prober("")), "--target");
    assert_contains(error_of(&mut prober("ftp://127.0.0.1")), "http://");
    let cases = [
        ("--required-api=a,v1,Kind", "need --kubeconfig"),
        ("--wait-for-infrastructure-resource", "need --kubeconfig"),
        (
            "--wait-for-labeled-pods-gone=namespace",
            "NAMESPACE/KEY=VALUE",
        ),
        ("--kubeconfig=/nonexistent", "/nonexistent"),
    ];
    for (flag, text) in cases {
        assert_contains(error_of(prober("https://127.0.0.1").arg(flag)), text);
    }
}
