//! Servers for the proxies to reach, each on a thread.

use std::io::{BufRead, BufReader, Read, Write, copy};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

pub fn serve(host: &str, handle: impl Fn(TcpStream) + Send + Sync + 'static) -> SocketAddr {
    let listener = TcpListener::bind((host, 0)).unwrap();
    let (address, handle) = (listener.local_addr().unwrap(), Arc::new(handle));
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let handle = handle.clone();
            thread::spawn(move || handle(client));
        }
    });
    address
}

/// Reads no byte past the header.
pub fn read_head(socket: &TcpStream) -> String {
    let lines = BufReader::with_capacity(1, socket)
        .lines()
        .map_while(Result::ok);
    lines
        .take_while(|line| !line.is_empty())
        .map(|line| line + "\n")
        .collect()
}

/// Answers each HTTP request with its header and body.
pub fn mirror(host: &str) -> SocketAddr {
    serve(host, |mut client| {
        let mut text = read_head(&client);
        let length = text.lines().find_map(|line| {
            line.to_lowercase()
                .strip_prefix("content-length: ")?
                .parse()
                .ok()
        });
        let _ = (&client)
            .take(length.unwrap_or(0))
            .read_to_string(&mut text);
        let _ = write!(
            client,
            "HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n{text}",
            text.len()
        );
    })
}

/// Speaks first, and once its client has finished, says how much that sent.
pub fn counter() -> SocketAddr {
    serve("127.0.0.1", |mut client| {
        let _ = write!(client, "hello ");
        let count = copy(&mut client, &mut std::io::sink()).unwrap_or_default();
        let _ = write!(client, "{count}");
    })
}

/// What a [`counter`] makes of a MiB and a half-close.
pub fn exchange_with_counter(mut socket: TcpStream) {
    let mut greeting = [0; 6];
    socket.read_exact(&mut greeting).unwrap();
    assert_eq!(&greeting, b"hello ");
    socket.write_all(&vec![0; 1 << 20]).unwrap();
    socket.shutdown(Shutdown::Write).unwrap();
    assert_eq!(std::io::read_to_string(socket).unwrap(), "1048576");
}

/// A user's proxy. It records each CONNECT, and leads all of them to one server.
pub struct UsersProxy {
    pub address: SocketAddr,
    heads: Arc<Mutex<Vec<String>>>,
}

impl UsersProxy {
    pub fn to(server: SocketAddr) -> Self {
        let heads = Arc::<Mutex<Vec<_>>>::default();
        let recorded = heads.clone();
        let address = serve("127.0.0.1", move |mut client| {
            recorded.lock().unwrap().push(read_head(&client));
            // Legal, though it has no reason text.
            client.write_all(b"HTTP/1.1 200\r\n\r\n").unwrap();
            crate::support::splice(&client, &TcpStream::connect(server).unwrap());
        });
        Self { address, heads }
    }

    pub fn take_heads(&self) -> Vec<String> {
        std::mem::take(&mut self.heads.lock().unwrap())
    }
}
