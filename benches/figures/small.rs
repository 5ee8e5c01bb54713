//! The small programs: their heap when idle, and the prober's time.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::json;

use crate::support::etcd::Etcd;
use crate::support::process::{Process, free_port};
use crate::support::server::PLAIN;
use crate::support::tunnel::Tunnel;
use crate::support::{hostplane, stdout_of, wait_until};
use crate::table::{Table, Target};
use crate::{Programs, usage};

const PROBER_RUNS: u32 = 30;
pub const PROBER: &str = "availability-prober: time, ms";

pub fn measure(table: &mut Table, peer: Option<&Programs>) {
    for (name, heap) in idle_heaps() {
        table.row(
            &format!("idle heap of {name}, MiB"),
            heap,
            None,
            Target::AtMost(2.0),
        );
    }
    table.row(
        PROBER,
        prober_milliseconds(&Programs::Ours),
        peer.map(prober_milliseconds),
        Target::AtMost(10.0),
    );
}

/// In MiB. Each program has done its job at least once, so that nothing is left to set up.
fn idle_heaps() -> Vec<(&'static str, f64)> {
    let (tunnel, etcd, folder) = (
        Tunnel::start(),
        Etcd::start(1, &[]),
        tempfile::tempdir().unwrap(),
    );
    let service = json!({ "metadata": { "name": "api" }, "spec": { "clusterIP": "127.80.0.2", "ports": [{ "port": 1 }] } });
    PLAIN
        .api()
        .create("/api/v1/namespaces/default/services", &service);
    let mut programs = Vec::new();
    let mut start =
        |name: &'static str, add: &dyn Fn(&mut Command) -> &mut Command, awaited: &str| {
            let mut command = hostplane();
            let process = Process::start(add(command
                .arg(name)
                .env("KUBECONFIG", &PLAIN.admin_kubeconfig)));
            process.wait_for_output(awaited);
            programs.push((name, process));
        };

    let never_ready = format!("--target=https://127.0.0.1:{}/forbidden", PLAIN.port);
    start(
        "availability-prober",
        &|command| command.arg(&never_ready),
        "403",
    );
    let token = folder.path().join("token");
    let account = [
        "--service-account-namespace=default",
        "--service-account-name=bench",
    ];
    start(
        "token-minter",
        &|c| {
            c.args(account)
                .arg("--kubeconfig")
                .arg(&PLAIN.admin_kubeconfig)
                .arg("--token-file")
                .arg(&token)
        },
        "\n",
    );
    wait_until("the token", || token.exists());
    let files = [
        ("cert", "client.crt"),
        ("key", "client.key"),
        ("ca", "ca.crt"),
    ];
    let files = files
        .map(|(flag, file)| format!("--{flag}-file={}", etcd.certificates.path(file).display()));
    let often = [
        "--election=first-member",
        "--interval=200ms",
        "--metrics-addr=127.0.0.1:0",
    ];
    start(
        "etcd-defrag",
        &|c| {
            c.args(&files)
                .args(often)
                .args(["--endpoint", &etcd.members[0].url])
        },
        "\n",
    );

    let ports = [free_port(), free_port(), free_port()];
    let into_tunnel = crate::chain::proxy_flags(tunnel.port(), &tunnel.pki);
    for (name, port) in ["konnectivity-socks5-proxy", "konnectivity-https-proxy"]
        .into_iter()
        .zip(ports)
    {
        start(
            name,
            &|command| {
                command
                    .args(&into_tunnel)
                    .arg(format!("--serving-port={port}"))
            },
            "listening",
        );
    }
    let path = [
        format!("--listen-addr=127.0.0.1:{}", ports[2]),
        format!("--proxy-addr=127.0.0.1:{}", ports[1]),
        format!(
            "--apiserver-addr={}",
            crate::chain::Target::start("127.0.0.1").address
        ),
    ];
    start(
        "kubernetes-default-proxy",
        &|command| command.args(&path),
        "listening",
    );
    let by_name = format!(
        "http://api.default:{}/",
        crate::chain::Target::start("127.80.0.2").address.port()
    );
    for proxy in [
        format!("socks5h://127.0.0.1:{}", ports[0]),
        format!("http://127.0.0.1:{}", ports[1]),
    ] {
        stdout_of(Command::new("curl").args([
            "-fsSp",
            "--noproxy",
            "",
            "--proxy",
            &proxy,
            &by_name,
        ]));
    }
    let mut client = TcpStream::connect(("127.0.0.1", ports[2])).unwrap();
    client
        .write_all(b"G")
        .and_then(|()| client.read_exact(&mut [0]))
        .unwrap();
    drop(client);

    std::thread::sleep(Duration::from_secs(5));
    let ends = [
        ("konnectivity-server", &tunnel.server.program),
        ("konnectivity-agent", &tunnel.agent.program),
    ];
    let all = programs
        .iter()
        .map(|(name, process)| (*name, process))
        .chain(ends.map(|(name, end)| (name, &end.process)));
    all.map(|(name, process)| (name, usage::heap_kib(process.id()) / 1024.0))
        .collect()
}

/// From start to exit, against a real kube-apiserver.
fn prober_milliseconds(programs: &Programs) -> f64 {
    let mut prober = programs.command("availability-prober");
    prober
        .arg(format!("--target=https://127.0.0.1:{}/readyz", PLAIN.port))
        .stderr(Stdio::null());
    let mut run = || assert!(prober.status().unwrap().success());
    run();
    let started = Instant::now();
    (0..PROBER_RUNS).for_each(|_| run());
    (started.elapsed() / PROBER_RUNS).as_secs_f64() * 1000.0
}
