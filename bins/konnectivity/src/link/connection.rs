//! One connection through the tunnel: the copying between its socket and its link.

use std::future::poll_fn;
use std::io::{self, ErrorKind};
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use hostplane_net::{Buffer, ReadAhead, Stream};
use parking_lot::Mutex;
use tokio::io::{AsyncBufRead, AsyncRead, AsyncWrite, ReadBuf};
use tokio::time::timeout;

use super::Link;
use super::flow::{Ending, Flow};
use crate::wire::{ConnectionId, Dialect, Packet};

/// How long one direction may stand still after the other has ended.
const HALF_CLOSED_SILENCE: Duration = Duration::from_mins(5);
const LINGER: Duration = Duration::from_secs(5);
/// Up to this size, a copy is better than holding on to a whole buffer.
const SMALL_PACKET_BYTES: usize = 4096;

/// Dropping it closes the connection at both ends.
pub struct Connection {
    pub(super) id: ConnectionId,
    pub(super) link: Arc<Link>,
    pub(super) flow: Arc<Mutex<Flow>>,
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.link.close(self.id, Ending::Abandoned);
        self.flow.lock().abandon();
        self.link.room.notify_one();
        self.link.metrics.connections.dec();
    }
}

impl Connection {
    /// Runs until both directions have ended. While both are open there is no deadline: a watch
    /// may be silent for hours, and TCP keepalive finds a dead socket.
    pub async fn carry(self, socket: &mut dyn Stream) {
        let (mut reader, mut writer) = tokio::io::split(socket);
        {
            let mut sending = pin!(self.send(&mut reader));
            let mut delivering = pin!(self.deliver(&mut writer));
            tokio::select! {
                () = &mut sending => self.while_moving(delivering).await,
                () = &mut delivering => self.while_moving(sending).await,
            }
        }
        let is_complete = self.flow.lock().ending == Some(Ending::Complete);
        drop(self);
        if is_complete {
            linger(&mut ReadAhead::new(reader)).await;
        }
    }

    async fn while_moving(&self, mut direction: Pin<&mut impl Future<Output = ()>>) {
        while timeout(HALF_CLOSED_SILENCE, &mut direction).await.is_err()
            && std::mem::take(&mut self.flow.lock().has_moved)
        {}
    }

    /// Polls `step` with the shared state, and again whenever the link changes that.
    async fn wait<T>(&self, mut step: impl FnMut(&mut Flow, &mut Context) -> Poll<T>) -> T {
        poll_fn(|context| {
            let mut flow = self.flow.lock();
            let outcome = step(&mut flow, context);
            if outcome.is_pending() {
                flow.task.get_or_insert_with(|| context.waker().clone());
            }
            outcome
        })
        .await
    }

    /// From the socket to the peer.
    async fn send(&self, reader: &mut (impl AsyncRead + Unpin)) {
        let closed = self.wait(|flow, _| {
            if flow.is_closed {
                Poll::Ready(())
            } else {
                Poll::Pending
            }
        });
        let copy = async {
            loop {
                let (data, end) = self
                    .wait(|flow, context| poll_gather(flow, context, reader))
                    .await;
                if !data.is_empty() {
                    self.link.metrics.sent.inc_by(data.len() as u64);
                    self.link.outbox.data(self.id, data).await;
                }
                if let Some(end) = end {
                    return end;
                }
            }
        };
        tokio::select! {
            biased;
            () = closed => {}
            end = copy => match (end, self.link.dialect) {
                (Ok(()), Dialect::FlowControlled) => self.link.send(&Packet::HalfClose(self.id)),
                _ => self.link.close(self.id, Ending::Cut),
            },
        }
    }

    /// From the peer to the socket. If the socket fails, what it has sent is still passed on.
    async fn deliver(&self, writer: &mut (impl AsyncWrite + Unpin)) {
        if self
            .wait(|flow, context| self.poll_deliver(flow, context, Pin::new(writer)))
            .await
            .is_err()
        {
            self.flow.lock().abandon();
            self.link.room.notify_one();
        }
    }

    fn poll_deliver(
        &self,
        flow: &mut Flow,
        context: &mut Context,
        mut writer: Pin<&mut impl AsyncWrite>,
    ) -> Poll<io::Result<()>> {
        if flow.ending == Some(Ending::Abandoned) {
            return Poll::Ready(Ok(()));
        }
        while let Some(data) = flow.inbox.front() {
            let count = ready!(writer.as_mut().poll_write(context, data))?;
            if count == 0 {
                return Poll::Ready(Err(ErrorKind::WriteZero.into()));
            }
            flow.has_moved = true;
            if let Some(credit) = flow.inbox.consume(count).filter(|_| flow.ending.is_none()) {
                self.link.send(&Packet::Credit(self.id, credit as u64));
            }
            self.link.room.notify_one();
        }
        ready!(writer.as_mut().poll_flush(context))?;
        match flow.ending {
            None => Poll::Pending,
            Some(Ending::Complete) => writer.poll_shutdown(context),
            // Without TLS's goodbye, the reader can tell that something is missing.
            Some(Ending::Cut | Ending::Abandoned) => Poll::Ready(Ok(())),
        }
    }
}

/// Reads all that is ready and that the credit covers, since TLS hands out one record at a time.
/// Also returns how the socket ended, if it did.
fn poll_gather(
    flow: &mut Flow,
    context: &mut Context,
    reader: &mut (impl AsyncRead + Unpin),
) -> Poll<(Bytes, Option<io::Result<()>>)> {
    let mut buffer = Buffer::take();
    let limit = buffer
        .room()
        .len()
        .min(usize::try_from(flow.credit).unwrap_or(usize::MAX));
    let mut room = ReadBuf::new(&mut buffer.room()[..limit]);
    let mut end = None;
    while end.is_none() && room.remaining() > 0 {
        let before = room.remaining();
        let Poll::Ready(outcome) = Pin::new(&mut *reader).poll_read(context, &mut room) else {
            break;
        };
        end = match outcome {
            Ok(()) if room.remaining() < before => None,
            // Many TLS peers close without saying so first.
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => Some(Ok(())),
            outcome => Some(outcome),
        };
    }
    let count = room.filled().len();
    if count == 0 && end.is_none() {
        return Poll::Pending;
    }
    buffer.filled(count);
    flow.credit -= count as u64;
    flow.has_moved = true;
    let is_small = count <= SMALL_PACKET_BYTES;
    Poll::Ready((
        if is_small {
            Bytes::copy_from_slice(buffer.unread())
        } else {
            Bytes::from_owner(buffer)
        },
        end,
    ))
}

/// Waits briefly for the other side to close. To close a socket with unread input resets it, and
/// that would destroy the last bytes that we wrote.
pub async fn linger(reader: &mut (impl AsyncBufRead + Unpin)) {
    let _ = timeout(LINGER, tokio::io::copy_buf(reader, &mut tokio::io::sink())).await;
}
