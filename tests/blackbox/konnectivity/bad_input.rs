//! Bad flags, and peers that are not what they should be.

use std::io::Write;
use std::os::unix::process::CommandExt;
use std::process::Command;

use super::peers::{
    answer, converse, curl, pair, secured, socket, target, until_closed, web_server,
};
use crate::support::process::tool;
use crate::support::tunnel::{Agent, Pki, Server, Tunnel};
use crate::support::{assert_contains, error_of, hostplane, stdout_of};

#[track_caller]
fn assert_refuses(mut command: Command, flag: &str, cause: &str) {
    let error = error_of(command.arg(flag));
    assert_contains(error.lines().next().unwrap(), cause);
}

/// A request to one of the server's ports itself.
fn direct_curl(pki: &Pki, port: u16, path: &str) -> Command {
    let mut curl = tool("curl");
    curl.env_clear()
        .args(["--disable", "--silent", "--max-time", "180"])
        .arg("--cacert")
        .arg(pki.ca());
    curl.arg("--cert")
        .arg(pki.client_certificate())
        .arg("--key")
        .arg(pki.client_key());
    curl.arg(format!("https://localhost:{port}{path}"));
    curl
}

#[test]
fn each_name_is_a_link_and_a_command() {
    for (end, flag) in [("server", "--cluster-cert"), ("agent", "--agent-cert")] {
        for name in [format!("konnectivity-{end}"), format!("proxy-{end}")] {
            assert_contains(
                stdout_of(hostplane().arg0(&name).args(["-v=3", "--help"])),
                flag,
            );
            assert_contains(stdout_of(hostplane().args([&name, "--help"])), flag);
        }
    }
}

#[test]
fn what_cannot_work_is_refused_at_the_start() {
    let pki = Pki::new();
    let taken = format!("--agent-port={}", web_server().port());
    for (flag, cause) in [
        ("--mode=grpc", "pass --mode=http-connect"),
        (
            "--agent-namespace=kube-system",
            "token authentication is not supported",
        ),
        ("--proxy-strategies=destHost,nearest", "nearest"),
        ("--cipher-suites=RC4", "RC4"),
        ("--keepalive-time=30", "--keepalive-time"),
        ("--server-id=a\nb", "--server-id"),
        (&taken, "cannot listen on 127.0.0.1:"),
    ] {
        assert_refuses(Server::command(&pki), flag, cause);
    }
    for (flag, cause) in [
        (
            "--service-account-token-path=/token",
            "token authentication is not supported",
        ),
        ("--agent-identifiers=defaultroute=true", "defaultroute"),
        ("--proxy-server-host=a b", "--proxy-server-host"),
        ("--proxy-server-port=65536", "--proxy-server-port"),
        ("--sync-interval=1h", "--sync-interval-cap"),
        ("--agent-key=", "go together"),
    ] {
        assert_refuses(Agent::command(&pki), flag, cause);
    }
}

#[test]
fn a_bad_tls_file_is_named_at_the_start() {
    let pki = Pki::new();
    pki.write("garbage", "not PEM");
    for file in ["missing", "garbage"] {
        let flag = |name| format!("--{name}={}", pki.path(file).display());
        for name in [
            "server-cert",
            "server-key",
            "server-ca-cert",
            "cluster-cert",
            "cluster-key",
            "cluster-ca-cert",
        ] {
            assert_refuses(Server::command(&pki), &flag(name), file);
        }
        for name in ["ca-cert", "agent-cert", "agent-key"] {
            assert_refuses(Agent::command(&pki), &flag(name), file);
        }
    }
}

#[test]
fn a_bad_request_closes_only_its_own_connection() {
    let tunnel = Tunnel::start();
    let mut open = pair(&tunnel.pki, tunnel.port());
    let oversized = format!(
        "CONNECT localhost:1 HTTP/1.1\r\nCookie: {}\r\n\r\n",
        "x".repeat(20_000)
    );
    for (request, status) in [
        ("GET / HTTP/1.1\r\n\r\n", "405"),
        ("\0\x01garbage\r\n", "400"),
        ("CONNECT localhost HTTP/1.1\r\n\r\n", "400"),
        ("CONNECT local%0d%0ahost:1 HTTP/1.1\r\n\r\n", "400"),
        (&oversized, "431"),
    ] {
        assert_contains(
            answer(&tunnel.pki, tunnel.port(), request),
            &format!("HTTP/1.1 {status} "),
        );
    }
    answer(
        &tunnel.pki,
        tunnel.server.agent_port,
        "this is not the preface of HTTP/2",
    );
    for port in [tunnel.port(), tunnel.server.agent_port] {
        let mut plain = socket(port);
        plain.write_all(b"this is not TLS\r\n\r\n").unwrap();
        until_closed(&mut plain);
    }
    converse(&mut open);
}

#[test]
fn the_agent_port_takes_only_a_proper_call() {
    let pki = Pki::new();
    let server = Server::start(&pki, &[]);
    let call = |path: &str, header: &str| {
        let mut curl = direct_curl(&pki, server.agent_port, path);
        let output = curl
            .args([
                "--include",
                "--http2",
                "--data",
                "garbage",
                "--header",
                header,
            ])
            .output()
            .unwrap();
        String::from_utf8_lossy(&output.stdout).into_owned()
    };
    call("/ProxyService/Proxy", "agentID: a");
    server
        .program
        .process
        .wait_for_output("only AgentService.Connect is served");
    call("/AgentService/Connect", "other: a");
    server.program.process.wait_for_output("printable agentID");
    let oversized = format!("agentID: {}", "a".repeat(20_000));
    assert!(!call("/AgentService/Connect", &oversized).contains("serverid"));

    // A peer that has not offered flow control never hears of it.
    assert!(!call("/AgentService/Connect", "agentID: a").contains("hostplane"));
    server
        .program
        .process
        .wait_for_output(r#""dialect":"Upstream""#);
    server
        .program
        .process
        .wait_for_output("a packet is compressed");
}

#[test]
fn a_stalled_handshake_is_closed_and_holds_up_nobody() {
    let tunnel = Tunnel::start();
    let ports = [tunnel.port(), tunnel.server.agent_port];
    let mut silent = ports.map(socket);
    let mut unfinished = ports.map(|port| secured(&tunnel.pki, port));
    unfinished[0]
        .write_all(b"CONNECT localhost:1 HTTP/1.1\r\n")
        .unwrap();
    unfinished[1].write_all(b"PRI * HTTP/2.0\r\n").unwrap();
    let mut open = pair(&tunnel.pki, tunnel.port());
    silent
        .iter_mut()
        .for_each(|socket| drop(until_closed(socket)));
    unfinished
        .iter_mut()
        .for_each(|client| drop(until_closed(client)));
    converse(&mut open);
}

#[test]
fn an_agent_gives_up_on_a_server_that_stays_silent() {
    let silent = target(|mut socket| drop(until_closed(&mut socket)));
    let pki = Pki::new();
    let agent = Agent::start(&pki, silent.port(), &[]);
    agent
        .program
        .process
        .wait_for_output("waiting for the server's answer");
}

#[test]
fn a_certificate_of_another_authority_opens_no_door() {
    let (tunnel, stranger) = (Tunnel::start(), Pki::new());
    let distrustful = Agent::start(&stranger, tunnel.server.agent_port, &[]);
    distrustful
        .program
        .process
        .wait_for_output("invalid peer certificate");
    drop(distrustful);

    stranger.write("ca.crt", &std::fs::read_to_string(tunnel.pki.ca()).unwrap());
    assert!(
        !curl(&stranger, tunnel.port(), web_server())
            .output()
            .unwrap()
            .status
            .success()
    );
    for flags in [&[][..], &["--agent-cert=", "--agent-key="]] {
        let agent = Agent::start(&stranger, tunnel.server.agent_port, flags);
        agent
            .program
            .process
            .wait_for_output("cannot reach a server");
    }
    assert_eq!(tunnel.server.program.metric("ready_backend_connections"), 1);
}

#[test]
fn tls_1_2_is_held_to_the_named_suites() {
    let pki = Pki::new();
    let is_admitted = |server: &Server, suite: &str| {
        let mut curl = direct_curl(&pki, server.port, "/");
        curl.args(["--tls-max", "1.2", "--ciphers", suite])
            .output()
            .unwrap()
            .status
            .success()
    };
    let suites =
        "--cipher-suites=TLS_RSA_WITH_AES_128_CBC_SHA,TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305";
    let server = Server::start(&pki, &[suites]);
    assert!(is_admitted(&server, "ECDHE-ECDSA-CHACHA20-POLY1305"));
    assert!(!is_admitted(&server, "ECDHE-ECDSA-AES128-GCM-SHA256"));
    let server = Server::start(&pki, &[suites, "--tls-min-version=VersionTLS13"]);
    assert!(!is_admitted(&server, "ECDHE-ECDSA-CHACHA20-POLY1305"));
}
