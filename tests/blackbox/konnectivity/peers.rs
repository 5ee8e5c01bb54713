//! What stands at either side of the tunnel.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use hostplane_runtime::tls::{self, Identity};
use rustls::{ClientConnection, StreamOwned};

use crate::support::DEADLINE;
use crate::support::process::tool;
use crate::support::tunnel::Pki;

pub type Client = StreamOwned<ClientConnection, TcpStream>;

/// Serves each connection on a thread, for the rest of the test run.
pub fn target(serve: impl Fn(TcpStream) + Clone + Send + 'static) -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            let serve = serve.clone();
            thread::spawn(move || serve(socket));
        }
    });
    address
}

/// Answers any HTTP request with `hello`.
pub fn web_server() -> SocketAddr {
    target(|mut socket| {
        BufReader::new(&socket)
            .lines()
            .map_while(Result::ok)
            .find(String::is_empty);
        let _ = socket.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nhello");
    })
}

/// A GET of `target` through the server at `port`.
pub fn curl(pki: &Pki, port: u16, target: impl std::fmt::Display) -> Command {
    let mut curl = tool("curl");
    curl.env_clear().args([
        "--disable",
        "--silent",
        "--show-error",
        "--max-time",
        "180",
        "--proxytunnel",
    ]);
    curl.arg("--proxy")
        .arg(format!("https://localhost:{port}"))
        .arg("--proxy-cacert")
        .arg(pki.ca());
    curl.arg("--proxy-cert")
        .arg(pki.client_certificate())
        .arg("--proxy-key")
        .arg(pki.client_key());
    curl.arg(format!("http://{target}/"));
    curl
}

/// Passes each connection on to the next of `ports`, as a Service does.
pub fn balancer(ports: Vec<u16>) -> u16 {
    let turn = Arc::new(AtomicUsize::new(0));
    let balance = move |socket| {
        splice(
            socket,
            ports[turn.fetch_add(1, Ordering::Relaxed) % ports.len()],
        )
    };
    target(balance).port()
}

/// Joins `front` to a port on loopback, until either closes.
pub fn splice(front: TcpStream, port: u16) {
    let Ok(back) = TcpStream::connect(("127.0.0.1", port)) else {
        return;
    };
    let copy = |mut from: &TcpStream, mut to: &TcpStream| {
        let _ = io::copy(&mut from, &mut to);
        let _ = to.shutdown(std::net::Shutdown::Both);
    };
    thread::scope(|scope| {
        scope.spawn(|| copy(&front, &back));
        copy(&back, &front);
    });
}

pub fn socket(port: u16) -> TcpStream {
    with_deadline(TcpStream::connect(("127.0.0.1", port)).unwrap())
}

fn with_deadline(socket: TcpStream) -> TcpStream {
    socket.set_read_timeout(Some(DEADLINE)).unwrap();
    socket.set_write_timeout(Some(DEADLINE)).unwrap();
    socket
}

pub fn secured(pki: &Pki, port: u16) -> Client {
    let identity = Identity {
        certificate: pki.client_certificate(),
        key: pki.client_key(),
    };
    let config = tls::client(pki.ca(), Some(identity), &[])
        .unwrap()
        .current();
    StreamOwned::new(
        ClientConnection::new(config, "localhost".try_into().unwrap()).unwrap(),
        socket(port),
    )
}

/// All that the server at `port` says to `request` before it closes.
pub fn answer(pki: &Pki, port: u16, request: impl AsRef<[u8]>) -> String {
    let mut client = secured(pki, port);
    client.write_all(request.as_ref()).unwrap();
    String::from_utf8_lossy(&until_closed(&mut client)).into_owned()
}

/// Takes a reset for a close, but not a peer that just stays silent.
pub fn until_closed(stream: &mut impl Read) -> Vec<u8> {
    let mut bytes = Vec::new();
    let outcome = stream.read_to_end(&mut bytes);
    assert_ne!(
        outcome.err().map(|error| error.kind()),
        Some(io::ErrorKind::WouldBlock),
        "it stayed open"
    );
    bytes
}

/// Sends `early` together with the request.
pub fn connect(pki: &Pki, port: u16, target: SocketAddr, early: &str) -> Client {
    let mut client = secured(pki, port);
    client
        .write_all(format!("CONNECT {target} HTTP/1.1\r\nHost: x\r\n\r\n{early}").as_bytes())
        .unwrap();
    expect(&mut client, "HTTP/1.1 200 Connection Established\r\n\r\n");
    client
}

/// Both ends of one connection through the server at `port`.
pub fn pair(pki: &Pki, port: u16) -> (Client, TcpStream) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let client = connect(pki, port, listener.local_addr().unwrap(), "");
    (client, with_deadline(listener.accept().unwrap().0))
}

#[track_caller]
pub fn expect(stream: &mut impl Read, text: &str) {
    let mut bytes = vec![0; text.len()];
    stream.read_exact(&mut bytes).unwrap();
    assert_eq!(String::from_utf8_lossy(&bytes), text);
}

/// Asserts that a connection works both ways.
#[track_caller]
pub fn converse((client, target): &mut (Client, TcpStream)) {
    client.write_all(b"ping").unwrap();
    expect(target, "ping");
    target.write_all(b"pong").unwrap();
    expect(client, "pong");
}
