//! The proxies, with the real tunnel behind them and a real API server as the guest.

mod egress_guard;
mod https;
mod kubernetes_default;
mod names;
mod peers;
mod socks5;

use std::net::TcpStream;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::Duration;

use hostplane_engine::kinds;
use hostplane_engine::object::Fields;
use rustix::process::Signal;
use serde_json::json;

use crate::support::hosted::Hosted;
use crate::support::process::{Process, free_port};
use crate::support::server::PLAIN;
use crate::support::tunnel::Tunnel;
use crate::support::{assert_contains, error_of, hostplane, stdout_of, wait_until};

const SOCKS5: &str = "konnectivity-socks5-proxy";
const HTTPS: &str = "konnectivity-https-proxy";

struct Proxy {
    process: Process,
    port: u16,
    metrics_port: u16,
    scheme: &'static str,
}

/// As HyperShift starts it: under its link name, and with a stray `run`.
fn command(name: &str, tunnel: &Tunnel) -> Command {
    let mut command = hostplane();
    command
        .arg0(name)
        .arg("run")
        .env("KUBECONFIG", &PLAIN.admin_kubeconfig)
        .env("HOSTPLANE_LOG", "debug");
    command.args([
        "--konnectivity-hostname=localhost",
        "--konnectivity-port",
        &tunnel.port().to_string(),
    ]);
    command.arg("--ca-cert-path").arg(tunnel.pki.ca());
    command
        .arg("--tls-cert-path")
        .arg(tunnel.pki.client_certificate());
    command.arg("--tls-key-path").arg(tunnel.pki.client_key());
    command
}

impl Proxy {
    fn start(name: &str, tunnel: &Tunnel, flags: &[&str]) -> Self {
        Self::from_command(name, command(name, tunnel).args(flags))
    }

    fn from_command(name: &str, command: &mut Command) -> Self {
        let (port, metrics_port) = (free_port(), free_port());
        command.args([
            format!("--serving-port={port}"),
            format!("--metrics-addr=127.0.0.1:{metrics_port}"),
        ]);
        let process = Process::start(command);
        process.wait_for_output("listening");
        Self {
            process,
            port,
            metrics_port,
            scheme: if name == SOCKS5 { "socks5h" } else { "http" },
        }
    }

    fn url(&self) -> String {
        format!("{}://127.0.0.1:{}", self.scheme, self.port)
    }

    fn curl(&self, url: &str) -> Command {
        let mut curl = Command::new("curl");
        curl.args([
            "-q",
            "-sS",
            "--insecure",
            "--max-time",
            "120",
            "--noproxy",
            "",
            "--proxy",
            &self.url(),
            url,
        ]);
        curl
    }

    /// By CONNECT or SOCKS, whatever the URL's scheme.
    #[track_caller]
    fn get(&self, url: &str) -> String {
        stdout_of(self.curl(url).arg("--proxytunnel"))
    }

    fn reaches(&self, url: &str) -> bool {
        self.curl(url)
            .arg("--proxytunnel")
            .output()
            .unwrap()
            .status
            .success()
    }

    fn connect(&self) -> TcpStream {
        connect(self.port)
    }

    fn metrics(&self) -> String {
        crate::support::operator::get(self.metrics_port, "/metrics")
    }
}

fn connect(port: u16) -> TcpStream {
    let socket = TcpStream::connect(("127.0.0.1", port)).unwrap();
    socket
        .set_read_timeout(Some(Duration::from_mins(2)))
        .unwrap();
    socket
}

/// Makes a Service, and returns its address, which in the tests' cluster is on loopback.
fn service_address(guest: &Hosted, name: &str) -> String {
    let service = json!({ "metadata": { "name": name }, "spec": { "ports": [{ "port": 80 }] } });
    guest.create(kinds::SERVICE, &service)["spec"]["clusterIP"]
        .text()
        .to_owned()
}

#[test]
fn curl_reaches_a_real_server_across_restarts_and_a_new_authority() {
    let mut tunnel = Tunnel::start();
    let proxies = [SOCKS5, HTTPS].map(|name| Proxy::start(name, &tunnel, &[]));
    let url = format!("https://127.0.0.1:{}/readyz", PLAIN.port);
    let both_work = || {
        proxies
            .iter()
            .for_each(|proxy| assert_eq!(proxy.get(&url), "ok"))
    };
    both_work();

    tunnel.agent.program.process.end(Signal::KILL);
    assert!(
        proxies.iter().all(|proxy| !proxy.reaches(&url)),
        "they go around the tunnel"
    );
    tunnel.restart_agent();
    both_work();
    tunnel.restart_server();
    both_work();

    tunnel.pki.rotate();
    tunnel.restart_server();
    for mut proxy in proxies {
        wait_until("the new certificates to be used", || proxy.reaches(&url));
        assert_contains(
            proxy.metrics(),
            "hostplane_proxy_requests_total{result=\"unreachable\"}",
        );
        assert!(proxy.process.end(Signal::TERM).success());
    }
}

#[test]
fn a_bad_flag_or_file_stops_the_start_with_one_line() {
    let tunnel = Tunnel::start();
    tunnel
        .pki
        .write("garbage", "-----BEGIN PRIVATE KEY-----\nsecret!\n");
    let file = |flag: &str, name| format!("--{flag}={}", tunnel.pki.path(name).display());
    let cases = [
        (file("ca-cert-path", "absent"), "absent: No such file"),
        (
            file("tls-cert-path", "garbage"),
            "garbage holds no certificates",
        ),
        (
            file("tls-key-path", "garbage"),
            "garbage holds no private key",
        ),
        (file("tls-key-path", "server.key"), "cannot use"),
        ("--serving-port=70000".into(), "--serving-port"),
        (format!("--serving-port={}", tunnel.port()), "cannot listen"),
    ];
    for name in [SOCKS5, HTTPS] {
        for (flag, text) in &cases {
            let error = error_of(command(name, &tunnel).arg(flag));
            assert_contains(&error, text);
            assert!(
                error.lines().count() == 1 && !error.contains("secret!"),
                "{error}"
            );
        }
        assert_contains(
            error_of(command(name, &tunnel).env("KUBECONFIG", "/nonexistent")),
            "KUBECONFIG",
        );
    }
    let error = error_of(command(HTTPS, &tunnel).arg("--https-proxy=ftp://user:hunter2@a"));
    assert!(
        error.contains("--https-proxy") && !error.contains("hunter2"),
        "{error}"
    );
}
