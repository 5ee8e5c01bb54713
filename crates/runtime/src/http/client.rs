//! Sending HTTP requests. No error here quotes a URL, which may hold a signature.

use std::error::Error;
use std::time::Duration;

use http::Request;
use hyper::body::{Body, Incoming};
use hyper_util::rt::TokioIo;
use reqwest::{Client, ClientBuilder, Response, redirect};
use rustls::ClientConfig;
use tokio::io::{AsyncRead, AsyncWrite};
use url::{Host, Url};

use crate::{describe, trust};

const CONNECT_LIMIT: Duration = Duration::from_secs(10);

/// The start of every client. It follows redirects and the proxy variables, and has no deadline.
pub fn builder(tls: ClientConfig) -> ClientBuilder {
    Client::builder()
        .tls_backend_preconfigured(tls)
        .user_agent("hostplane")
}

/// Clients for requests that carry credentials. They follow no redirect.
#[derive(Clone, Debug)]
pub struct Clients {
    proxied: Client,
    direct: Client,
}

impl Clients {
    /// Trusts the authorities of the system and of the pod, and those in the file `bundle`.
    /// The caller sets its deadlines in `adjust`.
    pub async fn new(
        bundle: Option<String>,
        adjust: fn(ClientBuilder) -> ClientBuilder,
    ) -> anyhow::Result<Self> {
        let read = move || {
            let bundles = [trust::POD_BUNDLE].into_iter().chain(bundle.as_deref());
            trust::client(&bundles.collect::<Vec<_>>())
        };
        let tls = tokio::task::spawn_blocking(read).await??;
        let start = || {
            adjust(builder(tls.clone()))
                .redirect(redirect::Policy::none())
                .connect_timeout(CONNECT_LIMIT)
        };
        Ok(Self {
            proxied: start().build()?,
            direct: start().no_proxy().build()?,
        })
    }

    /// The client that follows the proxy variables, unless `url` is on this machine.
    pub fn for_url(&self, url: &Url) -> &Client {
        if is_loopback(url) {
            &self.direct
        } else {
            &self.proxied
        }
    }

    /// The client that never uses a proxy.
    pub fn direct(&self) -> &Client {
        &self.direct
    }
}

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.to_canonical().is_loopback(),
        Some(Host::Domain(name)) => name == "localhost",
        None => false,
    }
}

/// The whole body, or `None` as soon as it exceeds `max_bytes`.
pub async fn read_body(
    response: &mut Response,
    max_bytes: usize,
) -> reqwest::Result<Option<Vec<u8>>> {
    let mut body = Vec::new();
    while let Some(chunk) = response
        .chunk()
        .await
        .map_err(reqwest::Error::without_url)?
    {
        if body.len() + chunk.len() > max_bytes {
            return Ok(None);
        }
        body.extend_from_slice(&chunk);
    }
    Ok(Some(body))
}

/// Why a request got no answer, in words that are the same each time, so they fit a condition.
pub fn root_cause(error: reqwest::Error) -> String {
    if error.is_timeout() {
        return "timed out".into();
    }
    let error: &(dyn Error + 'static) = &error.without_url();
    let causes = std::iter::successors(Some(error), |&cause| cause.source());
    describe(causes.last().unwrap_or(error))
}

/// Sends one request over a connection that the caller has opened.
///
/// The connection ends with the answer's body, or when the caller drops that or this future.
pub async fn send_over<B>(
    stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    request: Request<B>,
) -> hyper::Result<http::Response<Incoming>>
where
    B: Body<Data: Send, Error: Into<Box<dyn Error + Send + Sync>>> + Send + 'static,
{
    let (mut sender, connection) =
        hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
    tokio::spawn(connection);
    sender.send_request(request).await
}

#[cfg(test)]
mod tests {
    use bytes::Bytes;
    use http_body_util::Empty;
    use tokio::io::AsyncReadExt;
    use tokio::time::timeout;

    use super::*;

    #[tokio::test]
    async fn a_body_may_reach_its_limit_and_not_exceed_it() {
        let read = async |max| read_body(&mut http::Response::new("four").into(), max).await;
        assert_eq!(read(4).await.unwrap(), Some(b"four".into()));
        assert_eq!(read(3).await.unwrap(), None);
    }

    #[tokio::test]
    async fn a_request_that_is_given_up_closes_its_connection() {
        let (ours, mut theirs) = tokio::io::duplex(1024);
        let request = send_over(ours, Request::new(Empty::<Bytes>::new()));
        assert!(timeout(Duration::from_millis(50), request).await.is_err());
        let closed = timeout(Duration::from_secs(30), theirs.read_to_end(&mut Vec::new())).await;
        assert!(closed.is_ok());
    }
}
