//! `konnectivity-socks5-proxy`: SOCKS5 for clients that need to reach the guest's network.

pub mod protocol;

use std::sync::Arc;

use hostplane_net::{BoxStream, HANDSHAKE_TIMEOUT, ReadAhead, Stream, within};
use hostplane_runtime::{describe, signals};
use tokio::net::TcpStream;

use self::protocol::Reply;
use crate::dialer::{Dialer, Names, SharedFlags, Unresolved};
use crate::front::{self, Front};

/// Serve SOCKS5, and connect through the konnectivity tunnel
#[derive(clap::Args)]
pub struct Flags {
    #[command(flatten)]
    shared: SharedFlags,
    /// Resolve names with the guest cluster's DNS, through the tunnel
    #[arg(long)]
    resolve_from_guest_cluster_dns: bool,
    /// While the guest's DNS cannot be reached, resolve and connect from this pod
    #[arg(long)]
    resolve_from_management_cluster_dns: bool,
    /// Pass every name on to the agent
    #[arg(long)]
    disable_resolver: bool,
}

impl Flags {
    fn names(&self) -> Names {
        match (
            self.resolve_from_guest_cluster_dns,
            self.resolve_from_management_cluster_dns,
        ) {
            _ if self.disable_resolver => Names::Unresolved,
            (false, _) => Names::Local,
            (true, false) => Names::Guest,
            (true, true) => Names::GuestOrFallback,
        }
    }
}

pub fn run(flags: Flags) -> anyhow::Result<()> {
    hostplane_runtime::block_on(signals::until_terminated(async {
        let dialer = Arc::new(Dialer::new(&flags.shared, flags.names(), Vec::new()).await?);
        let serve = |front, client| serve(front, dialer.clone(), client);
        front::serve(&flags.shared.listen_address(), &flags.shared.metrics, serve).await
    }))
}

async fn serve(front: Arc<Front>, dialer: Arc<Dialer>, client: TcpStream) {
    let mut client = ReadAhead::new(client);
    // Boxed, so that an open connection does not carry the state of its set-up.
    if let Some(mut server) = Box::pin(set_up(&front, &dialer, &mut client)).await {
        front.relay(&mut client, &mut server).await;
    }
}

async fn set_up(front: &Front, dialer: &Dialer, client: &mut dyn Stream) -> Option<BoxStream> {
    let request = within(
        HANDSHAKE_TIMEOUT,
        "the client's request",
        protocol::accept(client),
    )
    .await;
    let target = request.inspect_err(|error| front.bad_request(error)).ok()?;
    let dialed = dialer.dial(&target).await;
    match &dialed {
        Ok(_) => front.served(&target),
        Err(error) => front.unreachable(&target, &**error),
    }
    protocol::reply(
        client,
        dialed.as_ref().map_or_else(reply_for, |_| Reply::Succeeded),
    )
    .await
    .ok()?;
    dialed.ok()
}

/// The agent's error reaches us only as text.
fn reply_for(error: &anyhow::Error) -> Reply {
    match describe(&**error).to_lowercase() {
        _ if error.is::<Unresolved>() => Reply::HostUnreachable,
        text if text.contains("refused") => Reply::ConnectionRefused,
        text if text.contains("network is unreachable") => Reply::NetworkUnreachable,
        _ => Reply::HostUnreachable,
    }
}
