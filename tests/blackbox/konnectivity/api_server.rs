//! apiserver-proxy, the server's end of it, and the node's address for it.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::Command;

use crate::support::process::{Process, free_port, tool};
use crate::support::tunnel::{Agent, Pki, Server};
use crate::support::{
    DEADLINE, HOSTPLANE, assert_contains, error_of, hostplane, needs_root, stdout_of,
};

/// It trusts `trusted`, and shows a certificate of `own`.
fn proxy(port: u16, server: &Server, trusted: &Pki, own: &Pki) -> Process {
    let mut command = hostplane();
    command
        .args(["apiserver-proxy", "--server-host=localhost"])
        .arg(format!("--listen=127.0.0.1:{port}"))
        .arg(format!("--server-port={}", server.agent_port));
    for (flag, file) in [
        ("--ca-cert", trusted.ca()),
        ("--cert", own.client_certificate()),
        ("--key", own.client_key()),
    ] {
        command.arg(flag).arg(file);
    }
    let process = Process::start(&mut command);
    process.wait_for_output("listening");
    process
}

/// Empty if the connection is cut.
fn ask(port: u16, question: &[u8]) -> Vec<u8> {
    let mut client = TcpStream::connect(("127.0.0.1", port)).unwrap();
    client.set_read_timeout(Some(DEADLINE)).unwrap();
    let mut answer = Vec::new();
    let _ = (client.write_all(question))
        .and_then(|()| client.shutdown(Shutdown::Write))
        .and_then(|()| client.read_to_end(&mut answer));
    answer
}

/// Its API server sends back all that it got, once that has ended.
fn server_with_api(pki: &Pki) -> Server {
    let api_server = TcpListener::bind("127.0.0.1:0").unwrap();
    let flag = format!(
        "--apiserver-port={}",
        api_server.local_addr().unwrap().port()
    );
    std::thread::spawn(move || {
        for mut client in api_server.incoming().flatten() {
            let mut question = Vec::new();
            let _ = (client.read_to_end(&mut question)).and_then(|_| client.write_all(&question));
        }
    });
    Server::start(pki, &[&flag])
}

#[test]
fn bytes_reach_the_api_server_whole_beside_agents_and_while_a_proxy_is_replaced() {
    let (pki, port) = (Pki::new(), free_port());
    let server = server_with_api(&pki);
    let agent = Agent::start(&pki, server.agent_port, &[]);
    let old = proxy(port, &server, &pki, &pki);
    let question = Vec::from_iter((0..3_000_000_u32).map(|index| (index % 251) as u8));
    assert!(ask(port, &question) == question);
    agent.program.wait_until_ready();

    let _new = proxy(port, &server, &pki, &pki);
    drop(old);
    assert_eq!(ask(port, b"again"), b"again");
}

#[test]
fn nothing_passes_between_two_clusters_or_through_a_server_that_was_not_asked_to() {
    let (ours, theirs) = (Pki::new(), Pki::new());
    let (open, closed) = (server_with_api(&ours), Server::start(&ours, &[]));
    for (server, trusted, own, cause) in [
        (&open, &theirs, &ours, Some("invalid peer certificate")),
        (&open, &ours, &theirs, None),
        (&closed, &ours, &ours, Some("cannot reach a server")),
    ] {
        let port = free_port();
        let proxy = proxy(port, server, trusted, own);
        assert_eq!(ask(port, b"hello"), b"");
        match cause {
            Some(cause) => proxy.wait_for_output(cause),
            None => server
                .program
                .process
                .wait_for_output("invalid peer certificate"),
        }
    }
}

#[test]
fn the_loopback_device_gets_an_address_unless_a_network_of_the_machine_has_it() {
    needs_root!();
    let in_a_new_network = |steps: &str| -> Command {
        let mut unshare = tool("unshare");
        let script = format!(
            "ip link set lo up; ip link add eth0 type veth; ip address add 172.20.3.4/16 dev eth0; {steps}"
        );
        unshare
            .env("PATH", "/usr/sbin:/usr/bin:/sbin:/bin")
            .args(["--net", "sh", "-ec", &script, HOSTPLANE]);
        unshare
    };
    let twice =
        r#""$0" loopback-address 192.0.0.64; "$0" loopback-address 192.0.0.64; ip address show lo"#;
    assert_contains(
        stdout_of(&mut in_a_new_network(twice)),
        "inet 192.0.0.64/32 scope host",
    );
    if std::fs::exists("/proc/sys/net/ipv6").unwrap() {
        let ipv6 = r#""$0" loopback-address fd00::1; ip address show lo"#;
        assert_contains(stdout_of(&mut in_a_new_network(ipv6)), "inet6 fd00::1/128");
    }
    assert_contains(
        error_of(&mut in_a_new_network(r#""$0" loopback-address 172.20.0.1"#)),
        "172.20.0.1 lies in this machine's network 172.20.0.0/16",
    );
}
