use std::io::Read;
use std::process::Command;

use rustix::process::Signal;

use super::connect;
use super::peers::{UsersProxy, counter, exchange_with_counter, mirror};
use crate::support::process::{Process, free_port};
use crate::support::server::PLAIN;
use crate::support::{assert_contains, error_of, hostplane, stdout_of};

fn command(proxy: &str, port: u16) -> Command {
    let mut command = hostplane();
    command.args([
        "kubernetes-default-proxy",
        "--apiserver-addr=api.example:6443",
        "--proxy-addr",
        proxy,
    ]);
    command.arg(format!("--listen-addr=127.0.0.1:{port}"));
    command
}

fn start(proxy: &str) -> (Process, u16) {
    let port = free_port();
    let process = Process::start(&mut command(proxy, port));
    process.wait_for_output("listening");
    (process, port)
}

#[test]
fn curl_reaches_the_api_server_through_a_proxy_with_a_password() {
    let users = UsersProxy::to(([127, 0, 0, 1], PLAIN.port).into());
    let (mut process, port) = start(&format!("user:pass@{}", users.address));
    let url = format!("https://127.0.0.1:{port}/readyz");
    assert_eq!(
        stdout_of(Command::new("curl").args(["-sSk", "--noproxy", "*", &url])),
        "ok"
    );
    let expected = "CONNECT api.example:6443 HTTP/1.1\nHost: api.example:6443\nProxy-Authorization: Basic dXNlcjpwYXNz\n";
    assert_eq!(users.take_heads(), [expected]);
    assert!(process.end(Signal::TERM).success());
}

#[test]
fn a_peer_may_speak_first_and_a_half_close_is_passed_on() {
    let (_process, port) = start(&UsersProxy::to(counter()).address.to_string());
    exchange_with_counter(connect(port));
}

#[test]
fn without_its_proxy_it_closes_the_client_and_logs_no_password() {
    let (process, port) = start(&format!("user:hunter2@127.0.0.1:{}", free_port()));
    assert_eq!(connect(port).read(&mut [0]).unwrap(), 0);
    assert!(process.output().contains("refused") && !process.output().contains("hunter2"));
}

#[test]
fn each_address_is_required() {
    let proxy = mirror("127.0.0.1").to_string();
    assert_contains(
        error_of(hostplane().arg("kubernetes-default-proxy")),
        "--proxy-addr",
    );
    for flag in ["--proxy-addr", "--listen-addr", "--apiserver-addr"] {
        assert_contains(error_of(command(&proxy, 0).args([flag, ""])), flag);
    }
}
