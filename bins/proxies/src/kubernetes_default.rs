//! `kubernetes-default-proxy`: the API server, for nodes that can reach it only through a proxy.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use hostplane_net::{Address, Proxy, connect, tcp};
use hostplane_runtime::signals;
use tokio::net::TcpStream;

use crate::front::{self, Front, MetricsFlag};

const DIAL_TIMEOUT: Duration = Duration::from_secs(30);

/// Forward each connection to the API server through a proxy
#[derive(clap::Args)]
pub struct Flags {
    /// Where to listen
    #[arg(long, value_name = "HOST:PORT")]
    listen_addr: String,
    /// The proxy. It may begin with USER:PASSWORD@, or be a URL
    #[arg(long, value_name = "HOST:PORT")]
    proxy_addr: String,
    /// The API server, as the proxy knows it
    #[arg(long, value_name = "HOST:PORT")]
    apiserver_addr: Address,
    #[command(flatten)]
    metrics: MetricsFlag,
}

pub fn run(flags: Flags) -> anyhow::Result<()> {
    let proxy =
        crate::parse_proxy("proxy-addr", &flags.proxy_addr)?.context("--proxy-addr is empty")?;
    anyhow::ensure!(!flags.listen_addr.is_empty(), "--listen-addr is empty");
    let path = Arc::new((proxy, flags.apiserver_addr));
    let forward = |front, client| forward(front, path.clone(), client);
    hostplane_runtime::block_on(signals::until_terminated(front::serve(
        &flags.listen_addr,
        &flags.metrics,
        forward,
    )))
}

async fn forward(front: Arc<Front>, path: Arc<(Proxy, Address)>, mut client: TcpStream) {
    let (proxy, api_server) = &*path;
    let open = async {
        let stream = tcp::dial(&proxy.address, DIAL_TIMEOUT)
            .await
            .map_err(connect::Error::Io)?;
        proxy.open(Box::new(stream), api_server).await
    };
    match Box::pin(open).await.with_context(|| proxy.to_string()) {
        Ok(mut server) => {
            front.served(api_server);
            front.relay(&mut client, &mut server).await;
        }
        Err(error) => front.unreachable(api_server, &*error),
    }
}
