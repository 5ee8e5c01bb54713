//! `egress-guard`: what kube-apiserver dials by URL passes through here.
//!
//! It dials a guest's webhook the same way as an audit receiver, and cannot tell us which is which. So a
//! target is dialled from this pod only if the control plane's own settings name it. Any other goes
//! through the tunnel, and is dialled by a worker.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use hostplane_net::connect::{self, HostHeader};
use hostplane_net::{
    Address, BoxStream, HANDSHAKE_TIMEOUT, Host, ReadAhead, relay, tcp, unix, within,
};
use hostplane_runtime::{describe, signals, yaml};
use serde::Deserialize;
use tokio::net::UnixStream;
use url::Url;

use crate::dialer::flags::TunnelFlags;
use crate::dialer::tunnel::Tunnel;

const DIAL_TIMEOUT: Duration = Duration::from_secs(30);

/// Take kube-apiserver's CONNECT requests, and send all but the named targets through the tunnel
#[derive(clap::Args)]
pub struct Flags {
    /// The Unix socket to listen on
    #[arg(long, value_name = "FILE")]
    socket: PathBuf,
    /// Dial this target from here
    #[arg(long, value_name = "HOST:PORT")]
    direct: Vec<Address>,
    /// The same for the server of each kubeconfig in this folder, and the endpoint of a TracingConfiguration
    #[arg(long, value_name = "FOLDER")]
    direct_servers_in: Vec<PathBuf>,
    /// The same for every port of the hosts in this file, which is read for each request
    #[arg(long, value_name = "FILE")]
    direct_hosts_file: Option<PathBuf>,
    /// The konnectivity server's Unix socket, in place of its port
    #[arg(long, value_name = "FILE")]
    konnectivity_socket: Option<PathBuf>,
    #[command(flatten)]
    tunnel: TunnelFlags,
}

struct Guard {
    direct: Vec<Address>,
    direct_hosts_file: Option<PathBuf>,
    way_in: WayIn,
}

enum WayIn {
    Socket(PathBuf),
    Port(Tunnel),
}

pub fn run(flags: Flags) -> anyhow::Result<()> {
    let mut direct = flags.direct;
    for folder in &flags.direct_servers_in {
        direct.extend(
            servers_in(folder).with_context(|| format!("cannot read {}", folder.display()))?,
        );
    }
    // The API server reaches those servers by way of these.
    let proxies = ["HTTP_PROXY", "HTTPS_PROXY"]
        .into_iter()
        .flat_map(std::env::var);
    direct.extend(proxies.filter_map(|proxy| address_of(&proxy)));
    let way_in = match flags.konnectivity_socket {
        Some(path) => WayIn::Socket(path),
        None => WayIn::Port(Tunnel::new(&flags.tunnel)?),
    };
    let guard = Arc::new(Guard {
        direct,
        direct_hosts_file: flags.direct_hosts_file,
        way_in,
    });
    hostplane_runtime::block_on(signals::until_terminated(async {
        let path = &flags.socket;
        let listener =
            unix::listen(path).with_context(|| format!("cannot listen on {}", path.display()))?;
        tracing::info!(
            direct = guard
                .direct
                .iter()
                .map(|one| format!("{one} "))
                .collect::<String>()
                .trim_end(),
            "listening"
        );
        unix::serve(listener, |client| guard.clone().serve(client)).await
    }))
}

impl Guard {
    async fn serve(self: Arc<Self>, client: UnixStream) {
        let mut client = ReadAhead::new(client);
        let outcome = match within(
            HANDSHAKE_TIMEOUT,
            "a request",
            connect::read_request(&mut client),
        )
        .await
        {
            Err(error) => connect::refuse(&mut client, error.status(), &error.to_string()).await,
            Ok(target) => match self.open(&target).await {
                Ok(mut server) => match connect::accept(&mut client).await {
                    Ok(()) => relay(&mut client, &mut *server, drop).await,
                    broken => broken,
                },
                Err(error) => {
                    tracing::warn!(error = describe(&*error), %target, "cannot connect");
                    connect::refuse(&mut client, 502, &describe(&*error)).await
                }
            },
        };
        if let Err(error) = outcome {
            tracing::debug!(%error, "a connection broke");
        }
    }

    async fn open(&self, target: &Address) -> anyhow::Result<BoxStream> {
        Ok(match &self.way_in {
            _ if self.is_direct(target) => Box::new(tcp::dial(target, DIAL_TIMEOUT).await?),
            WayIn::Port(tunnel) => tunnel.open(target).await?,
            WayIn::Socket(path) => {
                let mut stream = ReadAhead::new(
                    UnixStream::connect(path)
                        .await
                        .context("the tunnel's socket")?,
                );
                let request = connect::request(&mut stream, target, HostHeader::WithoutPort, None);
                within(DIAL_TIMEOUT, "the answer to CONNECT", request)
                    .await
                    .context("the tunnel")?;
                Box::new(stream)
            }
        })
    }

    fn is_direct(&self, target: &Address) -> bool {
        let hosts = self
            .direct_hosts_file
            .iter()
            .flat_map(std::fs::read_to_string)
            .collect::<String>();
        self.direct.contains(target)
            || hosts
                .split_whitespace()
                .flat_map(str::parse::<Host>)
                .any(|host| host == target.host)
    }
}

/// A kubeconfig, or a TracingConfiguration.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Document {
    kind: Option<String>,
    endpoint: Option<String>,
    clusters: Option<Vec<NamedCluster>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct NamedCluster {
    cluster: Option<Cluster>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Cluster {
    server: Option<String>,
    proxy_url: Option<String>,
}

/// Files of any other sort name no server.
fn servers_in(folder: &Path) -> std::io::Result<Vec<Address>> {
    let mut servers = Vec::new();
    for entry in std::fs::read_dir(folder)? {
        let text = std::fs::read_to_string(entry?.path()).unwrap_or_default();
        for document in yaml::documents(&text).unwrap_or_default() {
            let Document {
                kind,
                endpoint,
                clusters,
            } = Document::deserialize(document).unwrap_or_default();
            let clusters = clusters
                .into_iter()
                .flatten()
                .filter_map(|named| named.cluster);
            let traces = endpoint.filter(|_| kind.as_deref() == Some("TracingConfiguration"));
            let urls = clusters.flat_map(|cluster| [cluster.server, cluster.proxy_url]);
            servers.extend(
                urls.flatten()
                    .chain(traces)
                    .filter_map(|url| address_of(&url)),
            );
        }
    }
    // The node's metadata service is nobody's receiver.
    servers.retain(|server| !matches!(server.host.ip().map(|ip| ip.to_canonical()), Some(std::net::IpAddr::V4(ip)) if ip.is_link_local()));
    Ok(servers)
}

/// From a URL, or from `HOST:PORT`.
fn address_of(text: &str) -> Option<Address> {
    text.parse().ok().or_else(|| {
        let url = Url::parse(text).ok()?;
        Some(
            url.host_str()?
                .parse::<Host>()
                .ok()?
                .at(url.port_or_known_default()?),
        )
    })
}
