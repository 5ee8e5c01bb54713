//! One HTTP GET that asks whether a server answers, or how it is: no proxy, no certificate check.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, anyhow, bail, ensure};
use bytes::Bytes;
use http::header::{HOST, LOCATION, USER_AGENT};
use http::response::Parts;
use http::{Request, StatusCode};
use http_body_util::{BodyExt, Empty, Limited};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{ClientConfig, DigitallySignedStruct, SignatureScheme};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use url::{Host, Position, Url};

use crate::http::client::send_over;

const MAX_REDIRECTS: usize = 10;
const MAX_BODY_BYTES: usize = 64 << 10;

/// An `http` or `https` URL with a host.
#[derive(Clone, Debug)]
pub struct Target(Url);

impl std::str::FromStr for Target {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        Self::new(Url::parse(text)?)
    }
}

impl std::fmt::Display for Target {
    /// Leaves out credentials and the query, which may hold a token.
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(
            f,
            "{}://{}",
            self.0.scheme(),
            &self.0[Position::BeforeHost..Position::AfterPath]
        )
    }
}

impl Target {
    fn new(url: Url) -> anyhow::Result<Self> {
        ensure!(
            matches!(url.scheme(), "http" | "https"),
            "the URL must begin with http:// or https://"
        );
        Ok(Self(url))
    }

    /// The status of the answer, after redirects. The body is never read.
    pub async fn status(&self, limit: Duration) -> anyhow::Result<StatusCode> {
        tokio::time::timeout(limit, self.follow_redirects())
            .await
            .map_err(|_| anyhow!("no answer within {limit:?}"))?
    }

    /// A small body, without redirects.
    pub async fn body(&self, limit: Duration) -> anyhow::Result<Bytes> {
        let answer = tokio::time::timeout(limit, self.get(true)).await;
        let (answer, body) = answer.map_err(|_| anyhow!("no answer within {limit:?}"))??;
        ensure!(answer.status.is_success(), "it answers {}", answer.status);
        Ok(body)
    }

    async fn follow_redirects(&self) -> anyhow::Result<StatusCode> {
        let mut target = self.clone();
        for _ in 0..=MAX_REDIRECTS {
            let (answer, _) = target.get(false).await?;
            let location = answer
                .headers
                .get(LOCATION)
                .and_then(|value| value.to_str().ok());
            match location {
                Some(location) if answer.status.is_redirection() => {
                    target = Self::new(target.0.join(location).context("bad redirect")?)?;
                }
                _ => return Ok(answer.status),
            }
        }
        bail!("more than {MAX_REDIRECTS} redirects")
    }

    async fn get(&self, reads_body: bool) -> anyhow::Result<(Parts, Bytes)> {
        let host = match self.0.host().context("the URL has no host")? {
            Host::Ipv6(address) => address.to_string(),
            other => other.to_string(),
        };
        let port = self
            .0
            .port_or_known_default()
            .context("the URL has no port")?;
        let request = Request::get(&self.0[Position::BeforePath..Position::AfterQuery])
            .header(HOST, &self.0[Position::BeforeHost..Position::AfterPort])
            .header(USER_AGENT, "hostplane-probe")
            .body(Empty::new())?;

        let stream = TcpStream::connect((host.as_str(), port)).await?;
        stream.set_nodelay(true)?;
        if self.0.scheme() == "http" {
            return exchange(stream, request, reads_body).await;
        }
        let config = ClientConfig::builder_with_provider(crate::tls::provider().into())
            .with_safe_default_protocol_versions()?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(AnyServer))
            .with_no_client_auth();
        let connector = TlsConnector::from(Arc::new(config));
        exchange(
            connector
                .connect(ServerName::try_from(host)?, stream)
                .await?,
            request,
            reads_body,
        )
        .await
    }
}

async fn exchange(
    stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    request: Request<Empty<Bytes>>,
    reads_body: bool,
) -> anyhow::Result<(Parts, Bytes)> {
    let (answer, body) = send_over(stream, request).await?.into_parts();
    if !reads_body {
        return Ok((answer, Bytes::new()));
    }
    let body = Limited::new(body, MAX_BODY_BYTES).collect().await;
    Ok((answer, body.map_err(anyhow::Error::from_boxed)?.to_bytes()))
}

/// A probe sends no secret, and its answer leads to nothing but a condition.
#[derive(Debug)]
struct AnyServer;

impl ServerCertVerifier for AnyServer {
    fn verify_server_cert(
        &self,
        _: &CertificateDer,
        _: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        _: &[u8],
        _: &CertificateDer,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn verify_tls13_signature(
        &self,
        _: &[u8],
        _: &CertificateDer,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        let provider = rustls::crypto::aws_lc_rs::default_provider();
        provider
            .signature_verification_algorithms
            .supported_schemes()
    }
}
