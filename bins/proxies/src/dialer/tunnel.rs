//! The client's side of a konnectivity server.

use std::time::Duration;

use anyhow::Context;
use hostplane_net::connect::{self, HostHeader};
use hostplane_net::{Address, BoxStream, ReadAhead, tcp, within};
use hostplane_runtime::tls::{self, Identity, Reloading};
use rustls::ClientConfig;
use rustls::pki_types::ServerName;
use tokio_rustls::TlsConnector;

use super::flags::TunnelFlags;

/// For the connection and its handshake, and again for the answer to CONNECT.
const TIMEOUT: Duration = Duration::from_secs(60);

pub struct Tunnel {
    server: Address,
    name: ServerName<'static>,
    tls: Reloading<ClientConfig>,
}

#[derive(Debug, thiserror::Error)]
#[error("konnectivity server {server}")]
pub struct TunnelError {
    server: Address,
    #[source]
    cause: connect::Error,
}

impl TunnelError {
    /// The server has an agent, and that could not reach the target.
    pub fn is_about_the_target(&self) -> bool {
        matches!(self.cause, connect::Error::Refused { status: 502.., .. })
    }
}

impl Tunnel {
    pub fn new(flags: &TunnelFlags) -> anyhow::Result<Self> {
        let identity = Identity {
            certificate: flags.tls_cert_path.clone(),
            key: flags.tls_key_path.clone(),
        };
        let host = &flags.konnectivity_hostname;
        Ok(Self {
            server: host.at(flags.konnectivity_port),
            name: host
                .to_string()
                .try_into()
                .context("invalid --konnectivity-hostname")?,
            tls: tls::client(flags.ca_cert_path.clone(), Some(identity), &[])?,
        })
    }

    pub async fn open(&self, target: &Address) -> Result<BoxStream, TunnelError> {
        self.try_open(target).await.map_err(|cause| TunnelError {
            server: self.server.clone(),
            cause,
        })
    }

    async fn try_open(&self, target: &Address) -> Result<BoxStream, connect::Error> {
        let secured = async {
            let stream = ReadAhead::new(tcp::dial(&self.server, TIMEOUT).await?);
            TlsConnector::from(self.tls.current())
                .connect(self.name.clone(), stream)
                .await
        };
        let mut stream = Box::new(ReadAhead::new(
            within(TIMEOUT, "the TLS handshake", secured).await?,
        ));
        let request = connect::request(&mut stream, target, HostHeader::WithoutPort, None);
        within(TIMEOUT, "the answer to CONNECT", request).await?;
        Ok(stream)
    }
}
