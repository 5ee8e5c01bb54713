//! A user's own proxy: HTTP CONNECT, plain or over TLS, or SOCKS5.

use std::str::FromStr;
use std::time::Duration;
use std::{env, fmt, io};

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::percent_decode_str;
use tokio_socks::tcp::Socks5Stream;
use url::{Position, Url};

use crate::connect::{self, HostHeader};
use crate::{Address, BoxStream, Host, ReadAhead, trust, within};

const TIMEOUT: Duration = Duration::from_secs(30);

/// Prints without its credentials.
#[derive(Clone)]
pub struct Proxy {
    pub address: Address,
    protocol: Protocol,
    credentials: Option<(String, String)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Protocol {
    Http,
    Https,
    Socks5,
}

/// Never quotes the URL, which may hold a password.
#[derive(Debug, thiserror::Error)]
pub enum ProxyError {
    #[error("the proxy's URL is malformed: {0}")]
    Url(#[from] url::ParseError),
    #[error("the proxy's URL must begin with http://, https:// or socks5://")]
    Scheme,
    #[error("the credentials in the proxy's URL must be percent-encoded")]
    Unescaped,
    #[error("the proxy's URL has no usable host")]
    Host,
}

impl FromStr for Proxy {
    type Err = ProxyError;

    fn from_str(text: &str) -> Result<Self, ProxyError> {
        let url = if text.contains("://") {
            Url::parse(text)
        } else {
            Url::parse(&format!("http://{text}"))
        }?;
        // Else a part of the credentials would pass for the host, and be logged.
        if url[Position::BeforePath..].contains('@') {
            return Err(ProxyError::Unescaped);
        }
        let (protocol, usual_port) = match url.scheme() {
            "http" => (Protocol::Http, 80),
            "https" => (Protocol::Https, 443),
            "socks5" | "socks5h" => (Protocol::Socks5, 1080),
            _ => return Err(ProxyError::Scheme),
        };
        let host: Host = url
            .host_str()
            .and_then(|host| host.parse().ok())
            .ok_or(ProxyError::Host)?;
        let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let credentials = (!url.username().is_empty() || url.password().is_some()).then(|| {
            (
                decode(url.username()),
                decode(url.password().unwrap_or_default()),
            )
        });
        Ok(Self {
            address: host.at(url.port().unwrap_or(usual_port)),
            protocol,
            credentials,
        })
    }
}

impl fmt::Display for Proxy {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "proxy {}", self.address)
    }
}

impl Proxy {
    /// The proxy that `HTTPS_PROXY` names.
    pub fn from_environment() -> anyhow::Result<Option<Self>> {
        let parsed = variable("HTTPS_PROXY")
            .map(|text| text.parse::<Self>())
            .transpose();
        parsed.map_err(|error| anyhow::Error::new(error).context("invalid HTTPS_PROXY"))
    }

    pub fn is_socks(&self) -> bool {
        self.protocol == Protocol::Socks5
    }

    /// The value of `Proxy-Authorization`.
    pub fn authorization(&self) -> Option<String> {
        let (user, password) = self.credentials.as_ref()?;
        Some(format!(
            "Basic {}",
            BASE64_STANDARD.encode(format!("{user}:{password}"))
        ))
    }

    /// Turns a connection to the proxy into one to `target`, which the proxy resolves.
    pub async fn open(
        &self,
        stream: BoxStream,
        target: &Address,
    ) -> Result<BoxStream, connect::Error> {
        within(TIMEOUT, "the proxy's answer", async {
            if self.is_socks() {
                return Ok(self.open_by_socks(stream, target).await?);
            }
            let mut stream = ReadAhead::new(self.secure(stream).await?);
            connect::request(
                &mut stream,
                target,
                HostHeader::WithPort,
                self.authorization().as_deref(),
            )
            .await?;
            Ok(Box::new(stream) as BoxStream)
        })
        .await
    }

    /// Adds TLS if the proxy's URL asks for it.
    pub async fn secure(&self, stream: BoxStream) -> io::Result<BoxStream> {
        if self.protocol == Protocol::Https {
            trust::secure(stream, &self.address.host).await
        } else {
            Ok(stream)
        }
    }

    async fn open_by_socks(&self, stream: BoxStream, target: &Address) -> io::Result<BoxStream> {
        let target = (target.host.to_string(), target.port);
        let opened = match &self.credentials {
            Some((user, password)) => {
                Socks5Stream::connect_with_password_and_socket(stream, target, user, password).await
            }
            None => Socks5Stream::connect_with_socket(stream, target).await,
        };
        opened
            .map(Socks5Stream::into_inner)
            .map_err(io::Error::other)
    }
}

/// In upper or lower case, as Go reads it.
pub(crate) fn variable(name: &str) -> Option<String> {
    [name.to_owned(), name.to_lowercase()]
        .iter()
        .find_map(|name| env::var(name).ok().filter(|text| !text.is_empty()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_are_decoded_for_the_proxy_and_never_printed() {
        let proxy: Proxy = "user:p%40ss@Proxy.example".parse().unwrap();
        assert_eq!(proxy.to_string(), "proxy proxy.example:80");
        assert_eq!(
            proxy.authorization().unwrap(),
            format!("Basic {}", BASE64_STANDARD.encode("user:p@ss"))
        );
        for bad in [
            "ftp://user:hunter2@a",
            "http://user:hunter2@a:port",
            "socks5://user:hunter2@",
            "user:1/hunter2@a",
        ] {
            assert!(
                !bad.parse::<Proxy>()
                    .err()
                    .unwrap()
                    .to_string()
                    .contains("hunter2")
            );
        }
    }

    #[test]
    fn a_missing_port_is_the_schemes() {
        let address = |url: &str| url.parse::<Proxy>().unwrap().address.to_string();
        assert_eq!(
            [
                address("https://a"),
                address("socks5://[::1]"),
                address("a:443")
            ],
            ["a:443", "[::1]:1080", "a:443"]
        );
    }
}
