//! Plain TCP, with the settings that Go gives every socket.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use socket2::{SockRef, TcpKeepalive};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;

use crate::{Address, within};

/// Further clients wait in the kernel's queue.
pub const MAX_CONNECTIONS: usize = 20_000;
const KEEPALIVE: Duration = Duration::from_secs(15);
const ACCEPT_BACKOFF: Duration = Duration::from_millis(100);

/// Hands each connection to a task of its own, for as long as the future is polled.
pub async fn serve<F>(
    listener: TcpListener,
    mut handle: impl FnMut(TcpStream) -> F,
) -> anyhow::Result<()>
where
    F: Future<Output = ()> + Send + 'static,
{
    serve_each(|| listener.accept(), |(stream, _)| handle(tuned(stream))).await
}

pub(crate) async fn serve_each<S, A, F>(
    accept: impl Fn() -> A,
    mut handle: impl FnMut(S) -> F,
) -> anyhow::Result<()>
where
    A: Future<Output = io::Result<S>>,
    F: Future<Output = ()> + Send + 'static,
{
    raise_file_limit();
    let slots = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    loop {
        let slot = slots.clone().acquire_owned().await?;
        match accept().await {
            Ok(accepted) => {
                // Boxed, or the task would hold the future twice.
                let connection = Box::pin(handle(accepted));
                tokio::spawn(async move {
                    connection.await;
                    drop(slot);
                });
            }
            Err(error) => {
                tracing::warn!(%error, "cannot accept a connection");
                tokio::time::sleep(ACCEPT_BACKOFF).await;
            }
        }
    }
}

/// Tries each address of a name in turn. One that stays silent gets only its share of `limit`.
pub async fn dial(address: &Address, limit: Duration) -> io::Result<TcpStream> {
    within(limit, "a connection", async {
        let candidates: Vec<_> = match address.host.ip() {
            Some(ip) => vec![(ip, address.port).into()],
            None => tokio::net::lookup_host((address.host.to_string(), address.port))
                .await?
                .collect(),
        };
        let share = limit
            / u32::try_from(candidates.len())
                .unwrap_or(u32::MAX)
                .clamp(1, 4);
        let mut first_error = None;
        for candidate in candidates {
            match within(share, "a connection", TcpStream::connect(candidate)).await {
                Ok(stream) => return Ok(tuned(stream)),
                Err(error) => drop(first_error.get_or_insert(error)),
            }
        }
        Err(first_error
            .unwrap_or_else(|| io::Error::new(io::ErrorKind::NotFound, "the name has no address")))
    })
    .await
}

/// Go raises it too, and pods are set up with that in mind.
pub fn raise_file_limit() {
    let maximum = getrlimit(Resource::Nofile).maximum;
    // At worst the lower limit stays.
    let _ = setrlimit(
        Resource::Nofile,
        Rlimit {
            current: maximum,
            maximum,
        },
    );
}

/// An option fails only on a connection that is broken already, which the next read reports.
fn tuned(stream: TcpStream) -> TcpStream {
    let _ = stream.set_nodelay(true);
    let _ = SockRef::from(&stream).set_tcp_keepalive(
        &TcpKeepalive::new()
            .with_time(KEEPALIVE)
            .with_interval(KEEPALIVE),
    );
    stream
}
