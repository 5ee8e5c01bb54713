//! The way out for one request: through the user's own proxy, or straight through the tunnel.

use std::time::Duration;

use anyhow::Context;
use hostplane_net::{Address, BoxStream, NoProxy, Proxy, trust, within};
use hostplane_runtime::http::client::send_over;
use http::header::{ACCEPT_ENCODING, CONNECTION, HOST, PROXY_AUTHENTICATE, PROXY_AUTHORIZATION};
use http::{HeaderValue, Request, Response, Uri, Version};
use hyper::body::Incoming;

use crate::dialer::Dialer;

/// From the first byte of a forwarded request to the header of its answer.
const ANSWER_TIMEOUT: Duration = Duration::from_mins(10);

pub struct Egress {
    pub dialer: Dialer,
    pub http_proxy: Option<Proxy>,
    pub https_proxy: Option<Proxy>,
    pub no_proxy: NoProxy,
}

impl Egress {
    /// The target of a CONNECT counts as https, whatever its port.
    pub async fn connect(&self, target: &Address) -> anyhow::Result<BoxStream> {
        self.connect_by(self.applicable(self.https_proxy.as_ref(), target), target)
            .await
    }

    pub async fn forward(
        &self,
        mut request: Request<Incoming>,
        target: &Address,
    ) -> anyhow::Result<Response<Incoming>> {
        let uri = request.uri().clone();
        let path = uri.path_and_query().map_or("/", |path| path.as_str());
        let host = uri
            .port()
            .map_or_else(|| target.host.bracketed(), |_| target.to_string());
        *request.uri_mut() = path.parse()?;
        *request.version_mut() = Version::HTTP_11;
        let headers = request.headers_mut();
        for name in [
            ACCEPT_ENCODING,
            CONNECTION,
            PROXY_AUTHENTICATE,
            PROXY_AUTHORIZATION,
        ] {
            headers.remove(name);
        }
        headers.remove("proxy-connection");
        headers.insert(HOST, host.parse()?);

        let server = match self.applicable(self.http_proxy.as_ref(), target) {
            _ if uri.scheme_str() == Some("https") => {
                trust::secure(self.connect(target).await?, &target.host).await?
            }
            Some(proxy) if !proxy.is_socks() => {
                if let Some(authorization) = proxy.authorization() {
                    headers.insert(PROXY_AUTHORIZATION, HeaderValue::try_from(authorization)?);
                }
                *request.uri_mut() = Uri::try_from(format!("http://{host}{path}"))?;
                proxy
                    .secure(self.reach(proxy).await?)
                    .await
                    .with_context(|| proxy.to_string())?
            }
            proxy => self.connect_by(proxy, target).await?,
        };
        within(ANSWER_TIMEOUT, "the answer", async {
            Ok(send_over(server, request).await?)
        })
        .await
    }

    fn applicable<'a>(&self, proxy: Option<&'a Proxy>, target: &Address) -> Option<&'a Proxy> {
        proxy.filter(|_| !self.dialer.is_cloud(&target.host) && !self.no_proxy.exempts(target))
    }

    async fn connect_by(
        &self,
        proxy: Option<&Proxy>,
        target: &Address,
    ) -> anyhow::Result<BoxStream> {
        match proxy {
            Some(proxy) => proxy
                .open(self.reach(proxy).await?, target)
                .await
                .with_context(|| proxy.to_string()),
            None => self.dialer.dial(target).await,
        }
    }

    async fn reach(&self, proxy: &Proxy) -> anyhow::Result<BoxStream> {
        self.dialer
            .dial(&proxy.address)
            .await
            .with_context(|| proxy.to_string())
    }
}
