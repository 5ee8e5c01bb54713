//! The receiving side of a link.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::Context;
use h2::{Ping, PingPong, RecvStream};
use tokio::time::{sleep, timeout};

use super::Link;
use super::flow::Ending;
use crate::wire::{self, ConnectionId, Deframer, Dialect, Packet};

/// How long a full queue may hold up an upstream peer's other connections.
const MAX_PAUSE: Duration = Duration::from_secs(2);
const MIN_KEEPALIVE: Duration = Duration::from_secs(1);
const PONG_TIMEOUT: Duration = Duration::from_secs(20);

pub struct Incoming {
    pub stream: RecvStream,
    pub pings: PingPong,
    /// The pause between pings.
    pub keepalive: Duration,
}

impl Link {
    /// Serves the link until the peer ends it or it breaks, while the caller drives its HTTP/2
    /// connection. `handle` gets the packets that belong to no open connection: dials and drain.
    pub async fn run(
        &self,
        Incoming {
            stream,
            pings,
            keepalive,
        }: Incoming,
        handle: impl FnMut(Packet) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let heard = AtomicBool::new(false);
        let outcome = tokio::select! {
            outcome = self.read(stream, &heard, handle) => outcome,
            error = keep_alive(pings, keepalive.max(MIN_KEEPALIVE), &heard) => Err(error),
            error = self.outbox.overflowed() => Err(error),
        };
        self.cut_all();
        outcome
    }

    async fn read(
        &self,
        mut stream: RecvStream,
        heard: &AtomicBool,
        mut handle: impl FnMut(Packet) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let mut deframer = Deframer::default();
        while let Some(mut chunk) = stream.data().await.transpose()? {
            heard.store(true, Ordering::Relaxed);
            stream.flow_control().release_capacity(chunk.len())?;
            while let Some(message) = deframer.next(&mut chunk)? {
                match Packet::decode(message)? {
                    Some(Packet::Data(id, data)) => self.receive(id, &data).await?,
                    Some(Packet::CloseRequest(id) | Packet::CloseResponse(id)) => {
                        self.closed_by_peer(id)
                    }
                    // From an upstream peer, these numbers would mean something else.
                    Some(Packet::Credit(..) | Packet::HalfClose(_))
                        if self.dialect == Dialect::Upstream => {}
                    Some(Packet::Credit(id, count)) => self.with_flow(id, |flow| {
                        flow.credit = flow.credit.saturating_add(count);
                        flow.wake();
                    }),
                    Some(Packet::HalfClose(id)) => {
                        self.with_flow(id, |flow| flow.end(Ending::Complete))
                    }
                    Some(packet) => handle(packet)?,
                    None => {}
                }
            }
        }
        stream
            .trailers()
            .await?
            .as_ref()
            .map_or(Ok(()), wire::check_status)
    }

    /// Data for an unknown connection has crossed our close on the way, and is dropped.
    async fn receive(&self, id: ConnectionId, data: &[u8]) -> anyhow::Result<()> {
        let Some(flow) = self.flow(id) else {
            return Ok(());
        };
        self.metrics.received.inc_by(data.len() as u64);
        {
            let mut flow = flow.lock();
            if flow.ending.is_some() {
                return Ok(());
            }
            flow.inbox
                .push(data)
                .with_context(|| format!("connection {}", id.0))?;
            flow.wake();
            if !flow.inbox.is_overfull() {
                return Ok(());
            }
        }
        // The only way to slow an upstream peer is to stop reading the whole link. Asking for half
        // of the queue keeps a reader that only trickles from doing that for ever.
        let caught_up = async {
            while !flow.lock().inbox.is_half_empty() {
                self.room.notified().await;
            }
        };
        if timeout(MAX_PAUSE, caught_up).await.is_err() {
            tracing::warn!(
                connection = id.0,
                "closing a connection whose reader holds up the others"
            );
            self.metrics.stalled.inc();
            flow.lock().abandon();
            self.close(id, Ending::Abandoned);
        }
        Ok(())
    }
}

/// Resolves once the peer is found dead.
async fn keep_alive(mut pings: PingPong, pause: Duration, heard: &AtomicBool) -> anyhow::Error {
    loop {
        sleep(pause).await;
        heard.store(false, Ordering::Relaxed);
        let mut pong = std::pin::pin!(pings.ping(Ping::opaque()));
        loop {
            match timeout(PONG_TIMEOUT, &mut pong).await {
                Ok(Ok(_)) => break,
                // The connection has ended. The reader says why, once it has read what came before.
                Ok(Err(_)) => std::future::pending().await,
                // On a slow network the answer queues behind data.
                Err(_) if heard.swap(false, Ordering::Relaxed) => {}
                Err(_) => return anyhow::anyhow!("no answer to a ping within {PONG_TIMEOUT:?}"),
            }
        }
    }
}
