//! `apiserver-proxy`: a node's way to an API server behind a router, for clients that send no usable name.
//!
//! The client's own TLS stays whole inside ours, so the proxy holds none of the API server's keys and sees no token.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use hostplane_net::{Address, HANDSHAKE_TIMEOUT, Host, ReadAhead, Stream, relay, tcp, within};
use hostplane_runtime::tls::{self, Identity, Reloading};
use hostplane_runtime::{describe, signals};
use rustls::ClientConfig;
use rustls::pki_types::ServerName;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio_rustls::TlsConnector;

use crate::wire::API_SERVER_PROTOCOL;

const DIAL_TIMEOUT: Duration = Duration::from_secs(10);
const BACKLOG: u32 = 1024;

/// Carry each connection to the API server, through a konnectivity server beside it
#[derive(clap::Args)]
pub struct Flags {
    /// Where to listen. A second proxy of the same user may listen there too
    #[arg(long, value_name = "ADDRESS:PORT")]
    listen: SocketAddr,
    /// The address of the konnectivity servers, which their certificates must name
    #[arg(long, value_name = "HOST")]
    server_host: Host,
    /// Their port for agents
    #[arg(long, value_name = "PORT")]
    server_port: u16,
    /// The authorities that sign the servers' certificates
    #[arg(long, value_name = "FILE")]
    ca_cert: PathBuf,
    /// An agent's certificate
    #[arg(long, value_name = "FILE")]
    cert: PathBuf,
    /// Its key
    #[arg(long, value_name = "FILE")]
    key: PathBuf,
}

struct Servers {
    address: Address,
    name: ServerName<'static>,
    tls: Reloading<ClientConfig>,
}

pub fn run(flags: Flags) -> anyhow::Result<()> {
    let identity = Identity {
        certificate: flags.cert,
        key: flags.key,
    };
    let servers = Arc::new(Servers {
        address: flags.server_host.at(flags.server_port),
        name: (flags.server_host.to_string().try_into()).context("invalid --server-host")?,
        tls: tls::client(flags.ca_cert, Some(identity), &[API_SERVER_PROTOCOL])?,
    });
    hostplane_runtime::block_on(signals::until_terminated(async {
        let address = flags.listen;
        let listener = listen(address).with_context(|| format!("cannot listen on {address}"))?;
        tracing::info!(%address, "listening");
        tcp::serve(listener, |client| carry(servers.clone(), client)).await
    }))
}

/// The port is shared, so that a new pod can start before the old one ends.
fn listen(address: SocketAddr) -> std::io::Result<TcpListener> {
    let socket = match address {
        SocketAddr::V4(_) => TcpSocket::new_v4()?,
        SocketAddr::V6(_) => TcpSocket::new_v6()?,
    };
    socket.set_reuseaddr(true)?;
    socket.set_reuseport(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

async fn carry(servers: Arc<Servers>, mut client: TcpStream) {
    // In TLS the client speaks first, so a TCP health check costs the control plane nothing.
    let mut first = [0];
    let Ok(1) = within(HANDSHAKE_TIMEOUT, "a client", client.peek(&mut first)).await else {
        return;
    };
    let outcome = async {
        // Boxed, so that an open connection does not keep the room that its handshake took.
        let mut server = Box::pin(servers.connect()).await?;
        if let Err(error) = relay(&mut client, &mut server, drop).await {
            tracing::debug!(%error, "a connection broke");
        }
        anyhow::Ok(())
    };
    if let Err(error) = outcome.await {
        tracing::warn!(error = describe(&*error), server = %servers.address, "cannot reach a server");
    }
}

impl Servers {
    async fn connect(&self) -> anyhow::Result<impl Stream + use<>> {
        let socket = ReadAhead::new(tcp::dial(&self.address, DIAL_TIMEOUT).await?);
        let handshake = TlsConnector::from(self.tls.current()).connect(self.name.clone(), socket);
        let stream = within(HANDSHAKE_TIMEOUT, "the server's handshake", handshake).await?;
        ensure!(
            stream.get_ref().1.alpn_protocol() == Some(API_SERVER_PROTOCOL),
            "it does not lead to the API server"
        );
        Ok(stream)
    }
}
