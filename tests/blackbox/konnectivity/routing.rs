//! Which agent a server picks, and which servers an agent finds.

use std::io::{BufRead, BufReader, Write};
use std::sync::mpsc;

use super::peers::{answer, balancer, converse, curl, pair, splice, target, web_server};
use crate::support::process::free_port;
use crate::support::tunnel::{Agent, Pki, Server, Tunnel};
use crate::support::{assert_contains, stdout_of, wait_until};

fn agent(pki: &Pki, server: &Server, identifiers: &str) -> Agent {
    let agent = Agent::start(
        pki,
        server.agent_port,
        &["--agent-identifiers", identifiers],
    );
    agent.program.wait_until_ready();
    agent
}

fn has_carried(agent: &Agent) -> bool {
    agent.program.metric(r#"bytes_total{direction="sent"}"#) > 0
}

#[test]
fn a_named_host_comes_before_the_default_route() {
    let (pki, web) = (Pki::new(), web_server());
    let server = Server::start(&pki, &[]);
    let unused = agent(&pki, &server, "cidr=127.0.0.0/8&default-route=false");
    let mut by_name = curl(&pki, server.port, format!("localhost:{}", web.port()));
    assert_contains(
        answer(&pki, server.port, format!("CONNECT {web} HTTP/1.1\r\n\r\n")),
        "HTTP/1.1 500 ",
    );

    let fallback = agent(&pki, &server, "default-route=true");
    let first = agent(&pki, &server, "ipv4=127.0.0.9&ipv4=127.0.0.1");
    let second = agent(&pki, &server, "ipv4=127.0.0.1");
    assert_eq!(stdout_of(&mut curl(&pki, server.port, web)), "hello");
    assert_eq!(
        [&unused, &fallback, &first, &second].map(has_carried),
        [false, false, true, false]
    );
    assert_eq!(stdout_of(&mut by_name), "hello");
    assert_eq!(
        [&unused, &fallback, &second].map(has_carried),
        [false, true, false]
    );
}

#[test]
fn the_default_strategy_spreads_over_all_agents() {
    let (pki, web) = (Pki::new(), web_server());
    let server = Server::start(&pki, &["--proxy-strategies=default"]);
    let agents = [
        agent(&pki, &server, ""),
        agent(&pki, &server, "host=elsewhere"),
    ];
    wait_until("both agents to be used", || {
        assert_eq!(stdout_of(&mut curl(&pki, server.port, web)), "hello");
        agents.iter().all(has_carried)
    });
}

#[test]
fn an_agent_finds_every_server_behind_one_address() {
    let pki = Pki::new();
    let mut servers = [(); 3].map(|()| Server::start(&pki, &["--server-count=3"]));
    let turns = [0, 0, 1, 0, 2].map(|index| servers[index].agent_port);
    let agent = Agent::start(&pki, balancer(turns.into()), &[]);
    let links = || agent.program.metric("open_server_connections");
    wait_until("three links", || links() == 3);

    let mut kept = pair(&pki, servers[0].port);
    servers[2].program.restart();
    for server in &servers {
        wait_until("one link", || {
            server.program.metric("ready_backend_connections") == 1
        });
        converse(&mut pair(&pki, server.port));
    }
    converse(&mut kept);
    assert_eq!(links(), 3);
}

#[test]
fn a_refused_dial_is_a_502_with_the_reason() {
    let tunnel = Tunnel::start();
    let request = format!("CONNECT 127.0.0.1:{} HTTP/1.1\r\n\r\n", free_port());
    let answer = answer(&tunnel.pki, tunnel.port(), request);
    assert_contains(&answer, "HTTP/1.1 502 ");
    assert_contains(&answer, "connection refused");
    assert_eq!(
        tunnel
            .server
            .program
            .metric(r#"dial_failure_count{reason="error_response"}"#),
        1
    );
}

#[test]
fn an_agent_goes_through_the_proxy_of_its_environment() {
    let pki = Pki::new();
    // Loopback is never proxied, so the server needs a name that only the proxy knows.
    pki.rotate_naming(&["server.invalid"]);
    let server = Server::start(&pki, &[]);
    let (heads, seen) = mpsc::channel();
    let agent_port = server.agent_port;
    let proxy = target(move |mut socket| {
        let lines = BufReader::new(&socket).lines().map_while(Result::ok);
        let _ = heads.send(
            lines
                .take_while(|line| !line.is_empty())
                .collect::<Vec<_>>()
                .join("\n"),
        );
        socket.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
        splice(socket, agent_port);
    });
    let mut command = Agent::command(&pki);
    command
        .env("HTTPS_PROXY", format!("http://me:hunter2@{proxy}"))
        .arg("--proxy-server-host=server.invalid");
    let agent = Agent::from_command(command);
    agent.program.wait_until_ready();
    converse(&mut pair(&pki, server.port));
    let head = seen.recv().unwrap();
    assert_contains(&head, "CONNECT server.invalid:8091 ");
    assert_contains(&head, "Basic bWU6aHVudGVyMg==");
    assert!(!agent.program.process.output().contains("hunter2"));
}
