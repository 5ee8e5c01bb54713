//! Serving HTTP/1, so that a client that stalls or floods harms only itself.

use std::pin::pin;
use std::time::Duration;

use hyper::server::conn::http1;
use hyper_util::rt::TokioTimer;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

use crate::connections::Connections;

const MAX_HEADER_BYTES: usize = 16 << 10;
const PAUSE_AFTER_ERROR: Duration = Duration::from_secs(1);

/// The start of every server: one request on a connection, with a header of bounded size and time.
pub fn protocol() -> http1::Builder {
    let mut protocol = http1::Builder::new();
    protocol
        .timer(TokioTimer::new())
        .max_buf_size(MAX_HEADER_BYTES)
        .keep_alive(false);
    protocol
}

/// Runs `serve` for each connection, as a task of its own, until `stop` resolves.
///
/// At most `max_connections` are open, shared among addresses as [`Connections`] says. The listener
/// is closed on return. Await the returned tasks to let their connections finish, or drop them.
pub async fn accept_until<F: Future<Output = ()> + Send + 'static>(
    listener: TcpListener,
    max_connections: usize,
    stop: impl Future<Output = ()>,
    serve: impl Fn(TcpStream) -> F,
) -> JoinSet<Option<()>> {
    let connections = Connections::new(max_connections);
    let (mut stop, mut open) = (pin!(stop), JoinSet::new());
    loop {
        tokio::select! {
            () = &mut stop => return open,
            Some(_) = open.join_next() => {}
            accepted = listener.accept() => match accepted {
                Ok((stream, peer)) => {
                    open.spawn(connections.admit(peer.ip()).hold(serve(stream)));
                }
                Err(error) => {
                    tracing::warn!(%error, "cannot accept a connection");
                    tokio::time::sleep(PAUSE_AFTER_ERROR).await;
                }
            },
        }
    }
}
