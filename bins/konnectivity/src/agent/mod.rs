//! `konnectivity-agent`: the cluster's end of the tunnel.

mod call;
mod flags;
mod metrics;
mod servers;
mod targets;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use hostplane_net::tcp::{self, MAX_CONNECTIONS};
use hostplane_runtime::server::{Readiness, Routes};
use hostplane_runtime::signals;
use http::StatusCode;
use prometheus::Registry;
use tokio::sync::{Notify, Semaphore, watch};
use tokio::time::{sleep, timeout};

use self::call::Caller;
pub use self::flags::Flags;
use self::metrics::Metrics;
use crate::link::{GOODBYE_TIMEOUT, Link};
use crate::startup::{keep_spare_heap, listen};
use crate::wire::Packet;

/// How long open connections may hold up the exit. Watches never end, so this is short.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(5);

struct Agent {
    /// By the ID of their server.
    links: watch::Sender<HashMap<String, Arc<Link>>>,
    /// One for each target that is being dialled or is connected.
    slots: Arc<Semaphore>,
    slot_freed: Notify,
    metrics: Metrics,
}

pub fn run(flags: Flags) -> anyhow::Result<()> {
    keep_spare_heap();
    hostplane_runtime::block_on(serve(flags))
}

async fn serve(flags: Flags) -> anyhow::Result<()> {
    let terminated = signals::termination()?;
    flags.check()?;
    let caller = Caller::new(&flags)?;
    let registry = Registry::new();
    let agent = Arc::new(Agent {
        links: watch::Sender::default(),
        slots: Semaphore::new(MAX_CONNECTIONS).into(),
        slot_freed: Notify::new(),
        metrics: Metrics::new(&registry)?,
    });
    tcp::raise_file_limit();

    let connected = agent.metrics.servers.clone();
    let readiness = Readiness {
        holds: Box::new(move || connected.get() > 0),
        otherwise: (StatusCode::SERVICE_UNAVAILABLE, "no server is connected"),
    };
    Routes::All(readiness, registry.clone())
        .serve(listen(&flags.health_server_host, flags.health_server_port).await?);
    Routes::Metrics(registry)
        .serve(listen(&flags.admin_bind_address, flags.admin_server_port).await?);

    tokio::select! {
        never = servers::find(&agent, &caller, &flags) => match never {},
        () = terminated => {}
    }
    tokio::select! {
        () = signals::termination()? => tracing::info!("stopping on a second signal"),
        () = sleep(DRAIN_TIMEOUT) => tracing::info!("stopping with connections still open"),
        () = agent.drain() => tracing::info!("stopping with no connection open"),
    }
    Ok(())
}

impl Agent {
    /// Asks the servers to prefer other agents, and waits until no connection is open.
    async fn drain(&self) {
        tracing::info!(
            connections = self.metrics.link.connections.get(),
            "draining on a signal"
        );
        self.links
            .borrow()
            .values()
            .for_each(|link| link.send(&Packet::Drain));
        while self.slots.available_permits() < MAX_CONNECTIONS {
            self.slot_freed.notified().await;
        }
        // A server ends its link once it has read all that we sent.
        self.links.borrow().values().for_each(|link| link.finish());
        let _ = timeout(
            GOODBYE_TIMEOUT,
            self.links.subscribe().wait_for(HashMap::is_empty),
        )
        .await;
    }
}
