//! Connections to the API server, through the proxy that the kubeconfig or the environment names.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use futures::future::BoxFuture;
use hostplane_net::{Address, BoxStream, Host, Proxy, tcp};
use http::Uri;
use hyper_util::client::legacy::connect::{Connected, Connection};
use hyper_util::rt::TokioIo;
use kube::Config;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tower::{BoxError, Service};

const TIMEOUT: Duration = Duration::from_secs(25);

#[derive(Clone)]
pub struct Dialer {
    server: Address,
    proxy: Option<Proxy>,
}

impl Dialer {
    pub fn new(
        Config {
            cluster_url: url,
            proxy_url,
            ..
        }: &Config,
    ) -> anyhow::Result<Self> {
        let usual_port = if url.scheme_str() == Some("http") {
            80
        } else {
            443
        };
        let server = url
            .host()
            .unwrap_or_default()
            .parse::<Host>()?
            .at(url.port_u16().unwrap_or(usual_port));
        Ok(Self {
            server,
            proxy: proxy_url
                .as_ref()
                .map(|url| url.to_string().parse())
                .transpose()?,
        })
    }

    async fn dial(self) -> Result<BoxStream, BoxError> {
        let Some(proxy) = &self.proxy else {
            return Ok(Box::new(tcp::dial(&self.server, TIMEOUT).await?));
        };
        let stream = tcp::dial(&proxy.address, TIMEOUT)
            .await
            .map_err(|error| format!("{proxy}: {error}"))?;
        Ok(proxy
            .open(Box::new(stream), &self.server)
            .await
            .map_err(|error| format!("{proxy}: {error}"))?)
    }
}

impl Service<Uri> for Dialer {
    type Response = TokioIo<Link>;
    type Error = BoxError;
    type Future = BoxFuture<'static, Result<Self::Response, BoxError>>;

    fn poll_ready(&mut self, _: &mut Context) -> Poll<Result<(), BoxError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, _: Uri) -> Self::Future {
        let dialer = self.clone();
        Box::pin(async { Ok(TokioIo::new(Link(dialer.dial().await?))) })
    }
}

/// A stream as hyper's pool takes it.
pub struct Link(BoxStream);

impl Connection for Link {
    fn connected(&self) -> Connected {
        Connected::new()
    }
}

impl AsyncRead for Link {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_read(context, buffer)
    }
}

impl AsyncWrite for Link {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0).poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_shutdown(context)
    }
}
