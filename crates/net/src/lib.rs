//! Streams, addresses and proxy protocols, which the proxies and the two ends of the tunnel share.
//!
//! It guarantees:
//! - An [`Address`] or a [`Host`] is checked when it is parsed.
//! - The head of a CONNECT request or answer is bounded in size, and bytes that follow it are kept.
//! - A [`Proxy`] never prints its credentials, in a log or in an error.

mod address;
mod buffer;
pub mod connect;
mod no_proxy;
mod proxy;
mod read_ahead;
mod relay;
pub mod tcp;
pub mod trust;
pub mod unix;

use std::io;
use std::time::Duration;

pub use address::{Address, AddressError, Host};
pub use buffer::Buffer;
pub use no_proxy::NoProxy;
pub use proxy::{Proxy, ProxyError};
pub use read_ahead::ReadAhead;
pub use relay::relay;
use tokio::io::{AsyncRead, AsyncWrite};

/// How long a client has for its TLS handshake and its request.
pub const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);

pub trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<S: AsyncRead + AsyncWrite + Send + Unpin> Stream for S {}

pub type BoxStream = Box<dyn Stream>;

/// Fails with [`io::ErrorKind::TimedOut`] and a message that says what was awaited.
pub async fn within<T, E: From<io::Error>>(
    limit: Duration,
    awaited: &str,
    work: impl Future<Output = Result<T, E>>,
) -> Result<T, E> {
    let late = || {
        io::Error::new(
            io::ErrorKind::TimedOut,
            format!("timed out after {limit:?} waiting for {awaited}"),
        )
    };
    tokio::time::timeout(limit, work)
        .await
        .unwrap_or_else(|_| Err(late().into()))
}
