//! One gRPC stream between an agent and a server, and the connections that it carries. Once a
//! target is dialled, both ends do the same.

mod budget;
mod connection;
mod flow;
mod inbox;
pub mod metrics;
mod outbox;
mod queue;
mod reader;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
pub use connection::{Connection, linger};
use h2::SendStream;
pub use outbox::Frame;
use parking_lot::Mutex;
pub use reader::Incoming;
use tokio::sync::Notify;

use self::budget::{Allowance, Budget};
use self::flow::{Ending, Flow};
use self::metrics::Metrics;
use self::outbox::Outbox;
use crate::wire::{ConnectionId, Dialect, Packet};

/// What TLS may hold unsent. With room for a whole packet, each takes one system call.
pub const TLS_BUFFER_BYTES: usize = 128 * 1024;
/// For the last frames of an HTTP/2 connection to leave.
pub const GOODBYE_TIMEOUT: Duration = Duration::from_secs(1);

/// Which end of a link we are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum End {
    Server,
    Agent,
}

type Flows = HashMap<ConnectionId, Arc<Mutex<Flow>>>;

pub struct Link {
    end: End,
    dialect: Dialect,
    outbox: Outbox,
    /// The connections that neither end has closed. `None` once the link is lost.
    flows: Mutex<Option<Flows>>,
    budget: Arc<Budget>,
    /// Tells the reader that a queue has become shorter.
    room: Notify,
    metrics: Metrics,
}

impl Link {
    pub fn new(
        end: End,
        dialect: Dialect,
        stream: SendStream<Frame>,
        metrics: &Metrics,
    ) -> Arc<Self> {
        Arc::new(Self {
            end,
            dialect,
            outbox: Outbox::new(stream),
            flows: Some(Flows::new()).into(),
            budget: Budget::new(metrics.reserved.clone()),
            room: Notify::new(),
            metrics: metrics.clone(),
        })
    }

    /// For any packet but data.
    pub fn send(&self, packet: &Packet) {
        self.outbox.control(packet);
    }

    /// Tells the peer that nothing more will come. It then ends the link.
    pub fn finish(&self) {
        self.outbox.finish(self.end);
    }

    /// From now on, the peer's data for `id` is kept for the returned connection.
    pub fn open(self: &Arc<Self>, id: ConnectionId) -> anyhow::Result<Connection> {
        let mut flows = self.flows.lock();
        let flows = flows.as_mut().context("the link is lost")?;
        ensure!(
            !flows.contains_key(&id),
            "connection {} is open already",
            id.0
        );
        let flow = Arc::new(Mutex::new(Flow::new(
            self.dialect,
            Allowance::new(self.budget.clone()),
        )));
        flows.insert(id, flow.clone());
        self.metrics.connections.inc();
        Ok(Connection {
            id,
            link: self.clone(),
            flow,
        })
    }

    fn flow(&self, id: ConnectionId) -> Option<Arc<Mutex<Flow>>> {
        self.flows.lock().as_ref()?.get(&id).cloned()
    }

    fn with_flow(&self, id: ConnectionId, change: impl FnOnce(&mut Flow)) {
        if let Some(flow) = self.flow(id) {
            change(&mut flow.lock());
        }
    }

    /// Closes a connection and tells the peer, unless it is closed already.
    fn close(&self, id: ConnectionId, ending: Ending) {
        if self.forget(id, ending) {
            self.send(&match self.end {
                End::Server => Packet::CloseRequest(id),
                End::Agent => Packet::CloseResponse(id),
            });
        }
    }

    fn closed_by_peer(&self, id: ConnectionId) {
        // Our own peers half-close first, unless their socket has failed.
        let ending = if self.dialect == Dialect::Upstream {
            Ending::Complete
        } else {
            Ending::Cut
        };
        match self.end {
            // A request is owed its response.
            End::Agent => self.close(id, ending),
            End::Server => drop(self.forget(id, ending)),
        }
    }

    fn forget(&self, id: ConnectionId, ending: Ending) -> bool {
        let flow = self
            .flows
            .lock()
            .as_mut()
            .and_then(|flows| flows.remove(&id));
        flow.map(|flow| flow.lock().close(ending)).is_some()
    }

    fn cut_all(&self) {
        let flows = self.flows.lock().take();
        flows
            .into_iter()
            .flatten()
            .for_each(|(_, flow)| flow.lock().close(Ending::Cut));
    }
}
