//! The HTTPS port: one request on each connection.

mod answers;

use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::Context;
use hostplane_runtime::http::server::{accept_until, protocol};
use hostplane_runtime::server::listen;
use hostplane_runtime::tls::{self, Identity, Reloading};
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use rustls::ServerConfig;
use tokio::net::{TcpListener, TcpStream};
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;

pub use self::answers::Answers;
use crate::Flags;

const MAX_CONNECTIONS: u16 = 2048;
/// For all that happens before a client has shown a live token.
const REQUEST_DEADLINE: Duration = Duration::from_secs(10);
const DOWNLOAD_DEADLINE: Duration = Duration::from_mins(5);
/// Within the pod's grace period of 10 s.
const DRAIN_DEADLINE: Duration = Duration::from_secs(8);

pub struct Listener {
    socket: TcpListener,
    tls: Reloading<ServerConfig>,
}

impl Listener {
    pub async fn bind(flags: &Flags) -> anyhow::Result<Self> {
        let identity = Identity {
            certificate: flags.cert_file.clone(),
            key: flags.key_file.clone(),
        };
        let tls = tls::server(identity, None, &[b"http/1.1"], tls::provider())?;
        let socket = listen(&flags.addr).await?;
        // A whole pool may boot at once.
        rustix::net::listen(&socket, MAX_CONNECTIONS.into())
            .context("cannot lengthen the listener's queue")?;
        Ok(Self { socket, tls })
    }

    /// After `stop`, lets the open connections finish.
    pub async fn serve(self, answers: Answers, stop: impl Future<Output = ()>) {
        let answers = Arc::new(answers);
        tracing::info!(
            address = self
                .socket
                .local_addr()
                .ok()
                .map(|address| address.to_string()),
            "listening"
        );
        let serve = |stream| converse(stream, self.tls.current().into(), answers.clone());
        let open = accept_until(self.socket, MAX_CONNECTIONS.into(), stop, serve).await;
        tracing::info!(connections = open.len(), "stopping on a signal");
        let _ = timeout(DRAIN_DEADLINE, open.join_all()).await;
    }
}

/// A client that stalls or talks nonsense harms only itself, so no failure is reported.
async fn converse(stream: TcpStream, tls: TlsAcceptor, answers: Arc<Answers>) {
    let is_downloading = AtomicBool::new(false);
    let service = service_fn(|request| {
        let (response, has_payload) = answers.to(&request.into_parts().0);
        is_downloading.store(has_payload, Ordering::Relaxed);
        std::future::ready(Ok::<_, Infallible>(response))
    });
    let mut exchange = pin!(async {
        stream.set_nodelay(true).ok()?;
        let stream = TokioIo::new(tls.accept(stream).await.ok()?);
        let mut protocol = protocol();
        protocol.header_read_timeout(None).half_close(true);
        protocol.serve_connection(stream, service).await.ok()
    });
    if timeout(REQUEST_DEADLINE, &mut exchange).await.is_err()
        && is_downloading.load(Ordering::Relaxed)
    {
        let _ = timeout(DOWNLOAD_DEADLINE - REQUEST_DEADLINE, exchange).await;
    }
}
