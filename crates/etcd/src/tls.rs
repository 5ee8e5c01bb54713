//! Mutual TLS to a member, for gRPC and for plain HTTP alike.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use hostplane_runtime::tls::{self, Identity};
use rustls::ClientConfig;
use rustls::pki_types::ServerName;
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;
use url::{Host, Url};

const DIAL_TIMEOUT: Duration = Duration::from_secs(15);

/// A member's client URL.
#[derive(Clone, Debug)]
pub struct Endpoint {
    host: Host,
    port: u16,
}

impl std::str::FromStr for Endpoint {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        let url = Url::parse(text).context("expected https://HOST:PORT")?;
        ensure!(url.scheme() == "https", "expected https://HOST:PORT");
        let (host, port) = url
            .host()
            .zip(url.port_or_known_default())
            .context("the URL has no host")?;
        Ok(Self {
            host: host.to_owned(),
            port,
        })
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}", self.host, self.port)
    }
}

impl Endpoint {
    fn server_name(&self) -> anyhow::Result<ServerName<'static>> {
        Ok(match &self.host {
            Host::Domain(name) => name.clone().try_into()?,
            Host::Ipv4(address) => (*address).into(),
            Host::Ipv6(address) => (*address).into(),
        })
    }
}

#[derive(clap::Args)]
pub struct TlsFiles {
    /// The client certificate
    #[arg(
        long,
        value_name = "FILE",
        default_value = "/etc/etcd/tls/client/etcd-client.crt"
    )]
    pub cert_file: PathBuf,
    /// Its key
    #[arg(
        long,
        value_name = "FILE",
        default_value = "/etc/etcd/tls/client/etcd-client.key"
    )]
    pub key_file: PathBuf,
    /// The authorities that sign the members' certificates
    #[arg(
        long,
        value_name = "FILE",
        default_value = "/etc/etcd/tls/etcd-ca/ca.crt"
    )]
    pub ca_file: PathBuf,
}

impl TlsFiles {
    pub fn load(&self) -> anyhow::Result<Dialer> {
        let identity = Identity {
            certificate: self.cert_file.clone(),
            key: self.key_file.clone(),
        };
        Ok(Dialer(
            tls::client(self.ca_file.clone(), Some(identity), &[])?.current(),
        ))
    }
}

#[derive(Clone, Copy)]
pub enum Protocol {
    Grpc,
    Http1,
}

#[derive(Clone)]
pub struct Dialer(Arc<ClientConfig>);

impl Dialer {
    pub async fn dial(
        &self,
        endpoint: &Endpoint,
        protocol: Protocol,
    ) -> anyhow::Result<TlsStream<TcpStream>> {
        let mut config = ClientConfig::clone(&self.0);
        config.alpn_protocols = vec![match protocol {
            Protocol::Grpc => b"h2".to_vec(),
            Protocol::Http1 => b"http/1.1".to_vec(),
        }];
        let name = endpoint.server_name()?;
        let connect = async {
            let stream = TcpStream::connect(endpoint.to_string()).await?;
            stream.set_nodelay(true)?;
            TlsConnector::from(Arc::new(config))
                .connect(name, stream)
                .await
        };
        let outcome = tokio::time::timeout(DIAL_TIMEOUT, connect).await;
        Ok(outcome.map_err(|_| anyhow!("no connection within {DIAL_TIMEOUT:?}"))??)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_ipv6_address_has_brackets_for_dialling_and_none_as_a_server_name() {
        let endpoint: Endpoint = "https://[::1]:2379".parse().unwrap();
        assert_eq!(endpoint.to_string(), "[::1]:2379");
        assert_eq!(endpoint.server_name().unwrap().to_str(), "::1");
    }
}
