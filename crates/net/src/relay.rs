//! Copying between two streams, both ways.

use std::future::poll_fn;
use std::io::{self, ErrorKind};
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use tokio::io::ReadBuf;
use tokio::time::timeout;

use crate::Stream;
use crate::buffer::Buffer;

/// How long one side may stay silent after the other has finished.
const HALF_CLOSED_SILENCE: Duration = Duration::from_mins(5);

/// Runs until both directions have ended, or a read fails. An end of stream is passed on as a
/// half-close. Each direction holds at most one buffer, so a slow reader slows only its own sender.
/// `count` hears of all bytes that are delivered.
pub async fn relay(a: &mut dyn Stream, b: &mut dyn Stream, count: impl Fn(u64)) -> io::Result<()> {
    let (mut there, mut back) = (Direction::default(), Direction::default());
    // Resolves with the number of directions that have ended, once it differs from `ended`, or on
    // any progress after a half-close.
    let mut advance = |context: &mut Context, ended: usize| {
        let mut moved = 0;
        let states = [
            there.poll(context, a, b, &mut moved),
            back.poll(context, b, a, &mut moved),
        ];
        count(moved);
        let mut now_ended = 0;
        for state in states {
            now_ended += usize::from(state?.is_ready());
        }
        if now_ended > ended || ended > 0 && moved > 0 {
            Poll::Ready(io::Result::Ok(now_ended))
        } else {
            Poll::Pending
        }
    };
    let mut ended = poll_fn(|context| advance(context, 0)).await?;
    while ended < 2 {
        let progress = Box::pin(timeout(
            HALF_CLOSED_SILENCE,
            poll_fn(|context| advance(context, 1)),
        ));
        ended = progress.await??;
    }
    Ok(())
}

#[derive(Default)]
struct Direction {
    unsent: Option<Buffer>,
    needs_flush: bool,
    /// How the reader ended. What it sent before is delivered first.
    end: Option<io::Result<()>>,
    is_done: bool,
}

impl Direction {
    fn poll(
        &mut self,
        context: &mut Context,
        from: &mut dyn Stream,
        to: &mut dyn Stream,
        moved: &mut u64,
    ) -> Poll<io::Result<()>> {
        while !self.is_done {
            if let Some(buffer) = &mut self.unsent {
                let Ok(count @ 1..) =
                    ready!(Pin::new(&mut *to).poll_write(context, buffer.unread()))
                else {
                    self.give_up();
                    break;
                };
                buffer.consume(count);
                *moved += count as u64;
                self.needs_flush = true;
                self.unsent.take_if(|buffer| buffer.unread().is_empty());
            } else if self.needs_flush {
                if ready!(Pin::new(&mut *to).poll_flush(context)).is_err() {
                    self.give_up();
                }
                self.needs_flush = false;
            } else if let Some(Ok(())) = self.end {
                // The peer may be gone already, and what it sent must still be read.
                let _ = ready!(Pin::new(&mut *to).poll_shutdown(context));
                self.is_done = true;
            } else if let Some(failure) = self.end.take() {
                return Poll::Ready(failure);
            } else {
                ready!(self.poll_fill(context, from));
            }
        }
        Poll::Ready(Ok(()))
    }

    /// The receiver takes no more. What it has sent, perhaps the reason, still goes the other way.
    fn give_up(&mut self) {
        self.unsent = None;
        self.is_done = true;
    }

    /// Gathers all that is ready, since TLS hands out one record at a time.
    fn poll_fill(&mut self, context: &mut Context, from: &mut dyn Stream) -> Poll<()> {
        let mut buffer = Buffer::take();
        while self.end.is_none() && !buffer.room().is_empty() {
            let mut room = ReadBuf::new(buffer.room());
            let Poll::Ready(outcome) = Pin::new(&mut *from).poll_read(context, &mut room) else {
                break;
            };
            let count = room.filled().len();
            buffer.filled(count);
            self.end = match outcome {
                Ok(()) if count > 0 => None,
                // Many TLS peers close without saying so first.
                Err(error) if error.kind() == ErrorKind::UnexpectedEof => Some(Ok(())),
                outcome => Some(outcome),
            };
        }
        self.unsent = Some(buffer).filter(|buffer| !buffer.unread().is_empty());
        if self.unsent.is_some() || self.end.is_some() {
            Poll::Ready(())
        } else {
            Poll::Pending
        }
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream, duplex};
    use tokio::task::JoinHandle;

    use super::*;

    fn relayed() -> (DuplexStream, DuplexStream, JoinHandle<io::Result<()>>) {
        let ((client, mut a), (mut b, server)) = (duplex(100), duplex(100));
        (
            client,
            server,
            tokio::spawn(async move { relay(&mut a, &mut b, drop).await }),
        )
    }

    #[tokio::test(start_paused = true)]
    async fn a_slow_answer_follows_a_half_close() {
        let (mut client, mut server, relay) = relayed();
        client.write_all(&[1; 150]).await.unwrap();
        client.shutdown().await.unwrap();
        assert_eq!(server.read_to_end(&mut Vec::new()).await.unwrap(), 150);
        for _ in 0..3 {
            tokio::time::sleep(HALF_CLOSED_SILENCE * 2 / 3).await;
            server.write_u8(2).await.unwrap();
            assert_eq!(client.read_u8().await.unwrap(), 2);
        }
        drop(server);
        relay.await.unwrap().unwrap();
    }

    #[tokio::test(start_paused = true)]
    async fn silence_ends_only_a_half_closed_connection() {
        let (mut client, _server, relay) = relayed();
        tokio::time::sleep(HALF_CLOSED_SILENCE * 10).await;
        assert!(!relay.is_finished());
        client.shutdown().await.unwrap();
        assert_eq!(
            relay.await.unwrap().unwrap_err().kind(),
            ErrorKind::TimedOut
        );
    }

    #[tokio::test]
    async fn an_answer_gets_through_although_its_sender_takes_no_more() {
        let (mut client, mut server, relay) = relayed();
        client.write_all(b"the rest of an upload").await.unwrap();
        server.write_all(b"too large").await.unwrap();
        drop(server);
        let mut answer = String::new();
        client.read_to_string(&mut answer).await.unwrap();
        assert_eq!(answer, "too large");
        relay.await.unwrap().unwrap();
    }
}
