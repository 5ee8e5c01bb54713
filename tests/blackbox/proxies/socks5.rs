use std::io::{Read, Write, copy};
use std::net::{SocketAddr, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::peers::{counter, exchange_with_counter, mirror, serve};
use super::{Proxy, SOCKS5};
use crate::support::process::free_port;
use crate::support::tunnel::Tunnel;
use crate::support::{assert_contains, wait_until};

/// Sends the greeting and the request at once, and returns the reply's code.
fn open(proxy: &Proxy, host: &str, port: u16) -> (TcpStream, u8) {
    let mut socket = proxy.connect();
    let head = [5, 1, 0, 5, 1, 0, 3, host.len().try_into().unwrap()];
    socket
        .write_all(&[&head, host.as_bytes(), &port.to_be_bytes()].concat())
        .unwrap();
    let mut answers = [0; 12];
    socket.read_exact(&mut answers).unwrap();
    (socket, answers[3])
}

fn opened(proxy: &Proxy, target: SocketAddr) -> TcpStream {
    let (socket, code) = open(proxy, &target.ip().to_string(), target.port());
    assert_eq!(code, 0);
    socket
}

#[test]
fn a_peer_may_speak_first_and_a_half_close_is_passed_on() {
    let tunnel = Tunnel::start();
    let proxy = Proxy::start(SOCKS5, &tunnel, &[]);
    exchange_with_counter(opened(&proxy, counter()));
    wait_until("both sockets to be freed", || {
        proxy
            .metrics()
            .contains("hostplane_proxy_open_connections 0")
    });
    assert_contains(proxy.metrics(), "hostplane_proxy_bytes_total 1048589");
}

#[test]
fn each_failure_has_its_reply() {
    let tunnel = Tunnel::start();
    let proxy = Proxy::start(SOCKS5, &tunnel, &[]);
    assert_eq!(open(&proxy, "127.0.0.1", free_port()).1, 5);
    assert_eq!(open(&proxy, "refused.invalid", 80).1, 4);
    assert_eq!(open(&proxy, "a\r\nX: y", 80).1, 4);
    assert_contains(
        proxy.metrics(),
        "hostplane_proxy_requests_total{result=\"bad_request\"} 1",
    );
}

#[test]
fn garbage_and_silence_close_only_their_own_connection() {
    let tunnel = Tunnel::start();
    let proxy = Proxy::start(SOCKS5, &tunnel, &[]);
    let (open, silent, mut garbage) = (opened(&proxy, counter()), proxy.connect(), proxy.connect());
    garbage.write_all(b"GET / HTTP/1.1\r\n\r\n").unwrap();
    for mut socket in [garbage, silent] {
        assert_eq!(socket.read(&mut [0]).unwrap(), 0);
    }
    exchange_with_counter(open);
}

#[test]
fn a_stalled_reader_holds_back_only_its_own_sender() {
    const TOTAL: u64 = 256 << 20;
    let sent = Arc::new(AtomicU64::new(0));
    let progress = sent.clone();
    let source = serve("127.0.0.1", move |mut client| {
        while progress.load(Ordering::Relaxed) < TOTAL && client.write_all(&[7; 1 << 16]).is_ok() {
            progress.fetch_add(1 << 16, Ordering::Relaxed);
        }
    });
    let tunnel = Tunnel::start();
    let proxy = Proxy::start(SOCKS5, &tunnel, &[]);
    let mut stalled = opened(&proxy, source);
    let url = format!("http://{}/", mirror("127.0.0.1"));
    wait_until("the sender to be held back", || {
        let before = sent.load(Ordering::Relaxed);
        exchange_with_counter(opened(&proxy, counter()));
        assert_contains(proxy.get(&url), "GET / ");
        before > 0 && sent.load(Ordering::Relaxed) == before
    });
    // Most of this sits in the kernel's buffers of four connections.
    assert!(sent.load(Ordering::Relaxed) < TOTAL / 2);
    assert_eq!(copy(&mut stalled, &mut std::io::sink()).unwrap(), TOTAL);
}
