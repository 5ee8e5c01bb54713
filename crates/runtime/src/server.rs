//! The plain-HTTP side doors of a process: `/healthz`, `/readyz` and `/metrics`.

use std::convert::Infallible;
use std::net::{Ipv4Addr, Ipv6Addr};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{HeaderValue, Response, StatusCode};
use http_body_util::Full;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use prometheus::{Registry, TextEncoder};
use tokio::net::{TcpListener, TcpStream};

use crate::http::server::{accept_until, protocol};

const MAX_CONNECTIONS: usize = 64;
const CONNECTION_LIFETIME: Duration = Duration::from_secs(10);

/// Listens on a Go-style address. As in Go, `:PORT` and `0.0.0.0:PORT` take both IP families.
pub async fn listen(address: &str) -> anyhow::Result<TcpListener> {
    let every_address = address
        .strip_prefix("0.0.0.0:")
        .or_else(|| address.strip_prefix(':'));
    let listener = match every_address.and_then(|port| port.parse::<u16>().ok()) {
        Some(port) => match TcpListener::bind((Ipv6Addr::UNSPECIFIED, port)).await {
            Ok(listener) => Ok(listener),
            Err(_) => TcpListener::bind((Ipv4Addr::UNSPECIFIED, port)).await,
        },
        None => TcpListener::bind(address).await,
    };
    listener.with_context(|| format!("cannot listen on {address}"))
}

/// What one listener answers.
pub enum Routes {
    /// `/healthz` and `/readyz`, which succeed while the process runs.
    Health,
    /// The same, where `/readyz` depends on more.
    Ready(Readiness),
    Metrics(Registry),
    /// `/healthz`, and this text as `/status`.
    Status(Box<dyn Fn() -> String + Send + Sync>),
    /// `/healthz`, `/metrics`, and readiness under both `/readyz` and `/ready`.
    All(Readiness, Registry),
}

/// For a process that is of no use without a peer.
pub struct Readiness {
    pub holds: Box<dyn Fn() -> bool + Send + Sync>,
    /// The answer while it does not hold.
    pub otherwise: (StatusCode, &'static str),
}

impl Routes {
    /// Serves in the background for the rest of the process's life.
    pub fn serve(self, listener: TcpListener) {
        let routes = Arc::new(self);
        let serve = move |stream| routes.clone().converse(stream);
        tokio::spawn(accept_until(
            listener,
            MAX_CONNECTIONS,
            std::future::pending(),
            serve,
        ));
    }

    /// Listens and serves, unless `address` is `0`, which is controller-runtime's word for nowhere.
    pub async fn serve_at(self, address: &str) -> anyhow::Result<()> {
        if address != "0" {
            self.serve(listen(address).await?);
        }
        Ok(())
    }

    async fn converse(self: Arc<Self>, stream: TcpStream) {
        let service = service_fn(|request: http::Request<_>| {
            std::future::ready(Ok::<_, Infallible>(self.answer(request.uri().path())))
        });
        let connection = protocol().serve_connection(TokioIo::new(stream), service);
        // A client that stalls or talks nonsense harms only itself.
        let _ = tokio::time::timeout(CONNECTION_LIFETIME, connection).await;
    }

    fn answer(&self, path: &str) -> Response<Full<Bytes>> {
        let (status, body) = match (self, path) {
            (
                Self::All(
                    Readiness {
                        holds,
                        otherwise: (status, reason),
                    },
                    _,
                )
                | Self::Ready(Readiness {
                    holds,
                    otherwise: (status, reason),
                }),
                "/readyz" | "/ready",
            ) if !holds() => (*status, (*reason).to_owned()),
            (Self::Health | Self::Ready(_) | Self::All(..), "/healthz" | "/readyz")
            | (Self::All(..), "/ready") => (StatusCode::OK, "ok".to_owned()),
            (Self::Status(_), "/healthz") => (StatusCode::OK, "ok".to_owned()),
            (Self::Status(status), "/status") => (StatusCode::OK, status()),
            (Self::Metrics(registry) | Self::All(_, registry), "/metrics") => {
                match TextEncoder::new().encode_to_string(&registry.gather()) {
                    Ok(text) => (StatusCode::OK, text),
                    Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()),
                }
            }
            _ => (StatusCode::NOT_FOUND, "not found".to_owned()),
        };
        let mut response = Response::new(Full::from(body));
        *response.status_mut() = status;
        response.headers_mut().insert(
            CONTENT_TYPE,
            HeaderValue::from_static(prometheus::TEXT_FORMAT),
        );
        response
    }
}
