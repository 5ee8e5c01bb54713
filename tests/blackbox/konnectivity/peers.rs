//! What stands at either side of the tunnel.

use std::io::{BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::process::Command;
use std::thread;

use crate::support::process::tool;
use crate::support::tunnel::Pki;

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
        BufReader::new(&socket).lines().map_while(Result::ok).find(String::is_empty);
        let _ = socket.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nhello");
    })
}

/// A GET of `target` through the server at `port`.
pub fn curl(pki: &Pki, port: u16, target: impl std::fmt::Display) -> Command {
    let mut curl = tool("curl");
    curl.env_clear().args(["--disable", "--silent", "--show-error", "--max-time", "180", "--proxytunnel"]);
    curl.arg("--proxy").arg(format!("https://localhost:{port}")).arg("--proxy-cacert").arg(pki.ca());
    curl.arg("--proxy-cert").arg(pki.client_certificate()).arg("--proxy-key").arg(pki.client_key());
    curl.arg(format!("http://{target}/"));
    curl
}
