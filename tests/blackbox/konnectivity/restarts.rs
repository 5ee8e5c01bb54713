//! Ends that stop, start again or get new certificates.

use std::io::{ErrorKind, Read};

use rustix::process::Signal;

use super::peers::{answer, converse, curl, expect, pair, until_closed, web_server};
use crate::support::tunnel::{Agent, Pki, Server, Tunnel};
use crate::support::{assert_contains, stdout_of, wait_until};

#[test]
fn curl_gets_through_after_either_end_restarts() {
    let (mut tunnel, web) = (Tunnel::start(), web_server());
    let mut get = curl(&tunnel.pki, tunnel.port(), web);
    assert_eq!(stdout_of(&mut get), "hello");
    tunnel.restart_server();
    assert_eq!(stdout_of(&mut get), "hello");
    tunnel.restart_agent();
    assert_eq!(stdout_of(&mut get), "hello");
}

#[test]
fn an_end_that_loses_its_peer_closes_its_connections_and_is_not_ready() {
    let mut tunnel = Tunnel::start();
    let (mut client, _target) = pair(&tunnel.pki, tunnel.port());
    tunnel.agent.program.process.end(Signal::KILL);
    assert_eq!(
        client.read(&mut [0]).unwrap_err().kind(),
        ErrorKind::UnexpectedEof,
        "a cut is no clean end"
    );
    wait_until("the server to notice", || {
        tunnel.server.program.status("/readyz") == Some(500)
    });

    tunnel.restart_agent();
    let (_client, mut target) = pair(&tunnel.pki, tunnel.port());
    assert!(tunnel.server.program.process.end(Signal::TERM).success());
    until_closed(&mut target);
    wait_until("the agent to notice", || {
        tunnel.agent.program.status("/ready") == Some(503)
    });
    assert_eq!(tunnel.agent.program.status("/healthz"), Some(200));
    assert!(tunnel.agent.program.process.end(Signal::TERM).success());
}

#[test]
fn a_frozen_agent_times_out_dials_and_is_dropped_after_a_ping() {
    let pki = Pki::new();
    let server = Server::start(
        &pki,
        &["--backend-dial-timeout=200ms", "--keepalive-time=1s"],
    );
    let agent = Agent::start(&pki, server.agent_port, &[]);
    agent.program.wait_until_ready();
    agent.program.process.signal(Signal::STOP);
    let request = format!("CONNECT {} HTTP/1.1\r\n\r\n", web_server());
    assert_contains(answer(&pki, server.port, request), "HTTP/1.1 504 ");
    server
        .program
        .process
        .wait_for_output("no answer to a ping");
    agent.program.process.signal(Signal::CONT);
    server.program.wait_until_ready();
}

#[test]
fn a_draining_agent_finishes_its_connections_and_gets_no_new_ones() {
    let Tunnel {
        server,
        agent: mut old,
        pki,
    } = Tunnel::start();
    let mut open = pair(&pki, server.port);
    let new = Agent::start(&pki, server.agent_port, &[]);
    new.program.wait_until_ready();
    old.program.process.signal(Signal::TERM);
    server
        .program
        .process
        .wait_for_output("an agent is draining");

    converse(&mut open);
    let later: Vec<_> = (0..8).map(|_| pair(&pki, server.port)).collect();
    assert_eq!(
        new.program.metric("open_endpoint_connections"),
        later.len() as u64
    );
    let (mut client, mut target) = open;
    std::io::Write::write_all(&mut target, b"last words").unwrap();
    drop(target);
    expect(&mut client, "last words");
    drop(client);
    assert!(old.program.process.wait().success());
    assert_contains(
        old.program.process.output(),
        "stopping with no connection open",
    );
}

#[test]
fn an_open_connection_holds_up_the_agent_until_a_deadline_or_a_second_signal() {
    let mut tunnel = Tunnel::start();
    let _open = pair(&tunnel.pki, tunnel.port());
    assert!(tunnel.agent.program.process.end(Signal::TERM).success());
    assert_contains(
        tunnel.agent.program.process.output(),
        "stopping with connections still open",
    );

    tunnel.restart_agent();
    let _open = pair(&tunnel.pki, tunnel.port());
    let process = &mut tunnel.agent.program.process;
    process.signal(Signal::TERM);
    process.wait_for_output("draining on a signal");
    assert!(process.end(Signal::INT).success());
    assert_contains(process.output(), "stopping on a second signal");
}

#[test]
fn both_ends_take_up_new_certificates_and_keep_their_connections() {
    let (mut tunnel, web) = (Tunnel::start(), web_server());
    let mut open = pair(&tunnel.pki, tunnel.port());
    let mut get = curl(&tunnel.pki, tunnel.port(), web);
    tunnel.pki.rotate();
    wait_until("the server's new certificate", || {
        get.output().unwrap().stdout == b"hello"
    });
    converse(&mut open);

    // A new agent trusts only the new authority, and so does a new server.
    Agent::start(&tunnel.pki, tunnel.server.agent_port, &[])
        .program
        .wait_until_ready();
    tunnel.restart_server();
    assert_eq!(stdout_of(&mut get), "hello");
}
