//! `konnectivity-server`: the control plane's end of the tunnel.

mod agent_port;
mod agents;
mod api_server;
mod ciphers;
mod client_port;
mod flags;
mod metrics;

use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use hostplane_net::{ReadAhead, tcp, unix};
use hostplane_runtime::connections::Connections;
use hostplane_runtime::server::{Readiness, Routes};
use hostplane_runtime::signals;
use hostplane_runtime::tls::{self, Identity, Reloading};
use http::{HeaderValue, StatusCode};
use prometheus::Registry;
use rustls::ServerConfig;
use tokio::net::{TcpListener, TcpStream, UnixListener};
use tokio_rustls::TlsAcceptor;

use self::agents::Agents;
pub use self::flags::Flags;
use self::metrics::Metrics;
use crate::link::TLS_BUFFER_BYTES;
use crate::startup::{keep_spare_heap, listen, optional_path, own_id};
use crate::wire;

const MAX_STRANGERS: usize = 8192;

type Secured = tokio_rustls::server::TlsStream<ReadAhead<TcpStream>>;

struct Server {
    id: HeaderValue,
    count: u32,
    keepalive: Duration,
    /// `None` where clients come through a Unix socket.
    client_tls: Option<Reloading<ServerConfig>>,
    /// Of agents that have not shown a certificate yet. Their port is published.
    strangers: Connections,
    agent_tls: Reloading<ServerConfig>,
    /// Where apiserver-proxy's connections go. `None` refuses them.
    api_server_port: Option<u16>,
    agents: Agents,
    metrics: Metrics,
}

enum Clients {
    Port(TcpListener),
    Socket(UnixListener),
}

pub fn run(flags: Flags) -> anyhow::Result<()> {
    keep_spare_heap();
    hostplane_runtime::block_on(signals::until_terminated(serve(flags)))
}

async fn serve(flags: Flags) -> anyhow::Result<()> {
    let registry = Registry::new();
    let server = Arc::new(Server::new(&flags, &registry)?);
    let clients = match optional_path(&flags.uds_name) {
        Some(path) => Clients::Socket(
            unix::listen(&path).with_context(|| format!("cannot listen on {}", path.display()))?,
        ),
        None => Clients::Port(listen(&flags.server_bind_address, flags.server_port).await?),
    };
    let agents = listen(&flags.agent_bind_address, flags.agent_port).await?;
    let health = listen(&flags.health_bind_address, flags.health_port).await?;
    let admin = listen(&flags.admin_bind_address, flags.admin_port).await?;

    let connected = server.metrics.agents.clone();
    let readiness = Readiness {
        holds: Box::new(move || connected.get() > 0),
        otherwise: (StatusCode::INTERNAL_SERVER_ERROR, "no agent is connected"),
    };
    Routes::All(readiness, registry.clone()).serve(health);
    Routes::Metrics(registry).serve(admin);
    for (flag, value) in [
        ("--server-ca-cert", &flags.server_ca_cert),
        ("--cluster-ca-cert", &flags.cluster_ca_cert),
    ] {
        if value.is_empty() && (flag != "--server-ca-cert" || server.client_tls.is_some()) {
            tracing::warn!("without {flag}, anyone who reaches that port is admitted");
        }
    }
    tracing::info!(id = wire::read_id(&server.id), "listening");
    let for_clients = async {
        match clients {
            Clients::Port(port) => {
                tcp::serve(port, |socket| client_port::serve(server.clone(), socket)).await
            }
            Clients::Socket(socket) => {
                unix::serve(socket, |socket| {
                    client_port::serve_local(server.clone(), socket)
                })
                .await
            }
        }
    };
    tokio::select! {
        outcome = for_clients => outcome,
        outcome = tcp::serve(agents, |socket| agent_port::serve(server.clone(), socket)) => outcome,
    }
}

impl Server {
    fn new(flags: &Flags, registry: &Registry) -> anyhow::Result<Self> {
        flags.refuse_unsupported()?;
        let provider = ciphers::provider(&flags.cipher_suites, flags.tls_min_version)?;
        let to_clients = || {
            let pair = flags.server_cert.clone().zip(flags.server_key.clone());
            let (certificate, key) =
                pair.context("--server-cert and --server-key are required without --uds-name")?;
            tls::server(
                Identity { certificate, key },
                optional_path(&flags.server_ca_cert),
                &[],
                provider.clone(),
            )
        };
        let to_agents = Identity {
            certificate: flags.cluster_cert.clone(),
            key: flags.cluster_key.clone(),
        };
        Ok(Self {
            id: own_id("--server-id", &flags.server_id)?,
            count: flags.server_count,
            keepalive: flags.keepalive_time,
            client_tls: flags.uds_name.is_empty().then(to_clients).transpose()?,
            strangers: Connections::new(MAX_STRANGERS),
            agent_tls: tls::server(
                to_agents,
                optional_path(&flags.cluster_ca_cert),
                match flags.apiserver_port {
                    Some(_) => wire::ALPN_WITH_API_SERVER,
                    None => wire::ALPN,
                },
                provider,
            )?,
            api_server_port: flags.apiserver_port,
            agents: Agents::new(flags.proxy_strategies.clone(), flags.dial_timeout()),
            metrics: Metrics::new(registry)?,
        })
    }
}

async fn secure(
    tls: &Reloading<ServerConfig>,
    socket: ReadAhead<TcpStream>,
) -> io::Result<Secured> {
    // Our order puts the fastest suite first.
    let mut config = ServerConfig::clone(&tls.current());
    config.ignore_client_order = true;
    TlsAcceptor::from(Arc::new(config))
        .accept_with(socket, |tls| tls.set_buffer_limit(Some(TLS_BUFFER_BYTES)))
        .await
}

/// A peer that just leaves, as a TCP health check does, is not worth a line in the log.
fn is_hangup(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset | ErrorKind::BrokenPipe
    )
}
