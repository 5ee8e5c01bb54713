//! The bytes of a connection: order, ends, and readers that stall.

use std::io::{ErrorKind, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::thread;
use std::time::Duration;

use super::peers::{connect, converse, expect, pair, target, until_closed};
use crate::support::tunnel::Tunnel;
use crate::support::{DEADLINE, wait_until};

/// Far more than the tunnel's windows and the kernel's buffers together.
const TOO_MUCH: usize = 256 << 20;
/// A prime, so that no lost or repeated block keeps the pattern.
const PERIOD: usize = 65_521;

/// Two periods, so that one can be cut from any offset.
fn pattern() -> Vec<u8> {
    (0..PERIOD)
        .map(|at| (at % 251) as u8)
        .collect::<Vec<_>>()
        .repeat(2)
}

/// Writes the pattern until `limit`, or until a write times out. Returns how much it wrote.
fn write_pattern(writer: &mut impl Write, limit: usize) -> usize {
    let (pattern, mut written) = (pattern(), 0);
    while written < limit {
        match writer.write(&pattern[written % PERIOD..][..PERIOD.min(limit - written)]) {
            Ok(count) => written += count,
            Err(error) if error.kind() == ErrorKind::WouldBlock => break,
            Err(error) => panic!("after {written} bytes: {error}"),
        }
    }
    written
}

fn read_pattern(reader: &mut impl Read, length: usize) {
    let (pattern, mut block) = (pattern(), vec![0; PERIOD]);
    for start in (0..length).step_by(PERIOD) {
        let block = &mut block[..PERIOD.min(length - start)];
        reader.read_exact(block).unwrap();
        assert!(
            *block == pattern[..block.len()],
            "the bytes from {start} differ"
        );
    }
}

fn transfer(writer: &mut (impl Write + Send), reader: &mut impl Read) {
    const LENGTH: usize = 16 << 20;
    thread::scope(|scope| {
        scope.spawn(|| {
            assert_eq!(write_pattern(writer, LENGTH), LENGTH);
            writer.flush().unwrap();
        });
        read_pattern(reader, LENGTH);
    });
}

/// Fills a connection whose `reader` does not read, works beside it, and then reads it all.
fn stall(
    tunnel: &Tunnel,
    socket: TcpStream,
    writer: &mut (impl Write + Send),
    reader: &mut impl Read,
) {
    // rustls turns to reading when a write blocks.
    let give_up_after = |limit| {
        socket.set_write_timeout(Some(limit)).unwrap();
        socket.set_read_timeout(Some(limit)).unwrap();
    };
    give_up_after(Duration::from_millis(500));
    let written = write_pattern(writer, TOO_MUCH);
    assert!(written < TOO_MUCH, "nothing held the sender back");

    let (mut client, mut target) = pair(&tunnel.pki, tunnel.port());
    transfer(&mut target, &mut client);
    transfer(&mut client, &mut target);

    give_up_after(DEADLINE);
    thread::scope(|scope| {
        scope.spawn(|| writer.flush().unwrap());
        read_pattern(reader, written);
    });
}

fn wait_until_nothing_is_held(tunnel: &Tunnel) {
    let (server, agent) = (&tunnel.server.program, &tunnel.agent.program);
    wait_until("both ends to let go", || {
        server.metric("established_connections") + agent.metric("open_endpoint_connections") == 0
    });
    assert_eq!(
        server.metric("reserved_bytes") + agent.metric("reserved_bytes"),
        0
    );
}

#[test]
fn a_stalled_client_loses_nothing_and_holds_up_only_its_target() {
    let tunnel = Tunnel::start();
    let (mut client, mut target) = pair(&tunnel.pki, tunnel.port());
    stall(
        &tunnel,
        target.try_clone().unwrap(),
        &mut target,
        &mut client,
    );
    converse(&mut (client, target));
    wait_until_nothing_is_held(&tunnel);
}

#[test]
fn a_stalled_target_loses_nothing_and_holds_up_only_its_client() {
    let tunnel = Tunnel::start();
    let (mut client, mut target) = pair(&tunnel.pki, tunnel.port());
    stall(
        &tunnel,
        client.sock.try_clone().unwrap(),
        &mut client,
        &mut target,
    );
    converse(&mut (client, target));
    wait_until_nothing_is_held(&tunnel);
}

#[test]
fn a_stalled_client_that_leaves_frees_its_target() {
    let tunnel = Tunnel::start();
    let (client, mut target) = pair(&tunnel.pki, tunnel.port());
    target
        .set_write_timeout(Some(Duration::from_secs(1)))
        .unwrap();
    write_pattern(&mut target, TOO_MUCH);
    drop(client);
    until_closed(&mut target);
    wait_until_nothing_is_held(&tunnel);
}

#[test]
fn either_side_may_speak_first() {
    let tunnel = Tunnel::start();
    let greeter = target(|socket| {
        (&socket).write_all(b"220 ready\n").unwrap();
        let _ = std::io::copy(&mut &socket, &mut &socket);
    });
    expect(
        &mut connect(&tunnel.pki, tunnel.port(), greeter, ""),
        "220 ready\n",
    );
    expect(
        &mut connect(&tunnel.pki, tunnel.port(), greeter, "early"),
        "220 ready\nearly",
    );
}

#[test]
fn a_half_close_is_passed_on_both_ways() {
    let tunnel = Tunnel::start();
    let (mut client, mut target) = pair(&tunnel.pki, tunnel.port());
    client.write_all(b"question").unwrap();
    client.conn.send_close_notify();
    client.flush().unwrap();
    assert_eq!(until_closed(&mut target), b"question");
    transfer(&mut target, &mut client);
    drop(target);
    assert_eq!(client.read(&mut [0]).unwrap(), 0);

    let (mut client, mut target) = pair(&tunnel.pki, tunnel.port());
    target.shutdown(Shutdown::Write).unwrap();
    assert_eq!(client.read(&mut [0]).unwrap(), 0);
    transfer(&mut client, &mut target);
    drop(client);
    wait_until_nothing_is_held(&tunnel);
}

#[test]
fn connections_side_by_side_keep_their_own_bytes() {
    let tunnel = Tunnel::start();
    let mut pairs: Vec<_> = (0..50).map(|_| pair(&tunnel.pki, tunnel.port())).collect();
    let text = |number: usize| format!("{number:03}").repeat(3000);
    for (number, (client, target)) in pairs.iter_mut().enumerate() {
        client.write_all(text(number).as_bytes()).unwrap();
        target.write_all(text(number + 100).as_bytes()).unwrap();
    }
    for (number, (mut client, mut target)) in pairs.into_iter().enumerate().rev() {
        expect(&mut target, &text(number));
        expect(&mut client, &text(number + 100));
    }
    wait_until_nothing_is_held(&tunnel);
}
