//! The connections of apiserver-proxy, which go to the API server in the same pod and nowhere else.

use std::net::{IpAddr, Ipv4Addr};
use std::time::Duration;

use anyhow::{Context, ensure};
use hostplane_net::tcp::{self, MAX_CONNECTIONS};
use hostplane_net::{Host, relay};

use super::{Secured, Server};
use crate::link::metrics::Counted;

/// Any pod can open these. They share the agents' port, on which they must leave room.
const MOST: usize = MAX_CONNECTIONS * 3 / 4;
const DIAL_TIMEOUT: Duration = Duration::from_secs(5);

pub async fn carry(server: &Server, mut proxy: Box<Secured>) -> anyhow::Result<()> {
    let port = server
        .api_server_port
        .context("there is no --apiserver-port")?;
    let open = &server.metrics.api_connections;
    ensure!(
        open.get() < MOST as i64,
        "{MOST} connections to the API server are open"
    );
    let _counted = Counted::new(open);
    let address = Host::from(IpAddr::from(Ipv4Addr::LOCALHOST)).at(port);
    let mut api_server = tcp::dial(&address, DIAL_TIMEOUT)
        .await
        .context("cannot reach the API server")?;
    if let Err(error) = relay(&mut proxy, &mut api_server, drop).await {
        tracing::debug!(%error, "a connection to the API server broke");
    }
    Ok(())
}
