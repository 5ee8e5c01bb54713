//! The sending side of a link.
//!
//! h2 queues whatever it is given, in order. What bounds that queue is the permit that each frame
//! holds until h2 has written and dropped it.

use std::io::IoSlice;
use std::sync::Arc;

use bytes::buf::Chain;
use bytes::{Buf, Bytes};
use h2::{Reason, SendStream};
use http::{HeaderMap, HeaderValue};
use parking_lot::Mutex;
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};

use super::End;
use crate::wire::{self, ConnectionId, Packet};

/// Few, so that their buffers are reused while they are still in the CPU's cache.
const MAX_DATA_PACKETS: usize = 3;
/// These never wait, and a peer that lets so many pile up loses its link.
const MAX_CONTROL_PACKETS: usize = 65_536;

pub struct Frame {
    bytes: Chain<Bytes, Bytes>,
    _permit: Option<OwnedSemaphorePermit>,
}

impl Buf for Frame {
    fn remaining(&self) -> usize {
        self.bytes.remaining()
    }

    fn chunk(&self) -> &[u8] {
        self.bytes.chunk()
    }

    fn chunks_vectored<'a>(&'a self, into: &mut [IoSlice<'a>]) -> usize {
        self.bytes.chunks_vectored(into)
    }

    fn advance(&mut self, count: usize) {
        self.bytes.advance(count);
    }
}

/// Sending never fails: the receiving side notices a broken link, and ends its connections.
pub struct Outbox {
    stream: Mutex<SendStream<Frame>>,
    data_permits: Arc<Semaphore>,
    control_permits: Arc<Semaphore>,
    overflow: Notify,
}

impl Outbox {
    pub fn new(stream: SendStream<Frame>) -> Self {
        Self {
            stream: stream.into(),
            data_permits: Semaphore::new(MAX_DATA_PACKETS).into(),
            control_permits: Semaphore::new(MAX_CONTROL_PACKETS).into(),
            overflow: Notify::new(),
        }
    }

    pub fn control(&self, packet: &Packet) {
        match self.control_permits.clone().try_acquire_owned() {
            Ok(permit) => self.send(packet.encode().chain(Bytes::new()), Some(permit), false),
            Err(_) => {
                // Nothing may follow a packet that was dropped.
                self.stream.lock().send_reset(Reason::ENHANCE_YOUR_CALM);
                self.overflow.notify_one();
            }
        }
    }

    /// Waits for its turn on the link. Turns are given in order, so no connection starves.
    pub async fn data(&self, id: ConnectionId, data: Bytes) {
        let permit = self.data_permits.clone().acquire_owned().await.ok();
        self.send(wire::data_head(id, data.len()).chain(data), permit, false);
    }

    /// Ends our half of the call, after all that is queued.
    pub fn finish(&self, end: End) {
        match end {
            End::Agent => self.send(Bytes::new().chain(Bytes::new()), None, true),
            End::Server => {
                let mut trailers = HeaderMap::new();
                trailers.insert(wire::GRPC_STATUS, HeaderValue::from_static("0"));
                let _ = self.stream.lock().send_trailers(trailers);
            }
        }
    }

    pub async fn overflowed(&self) -> anyhow::Error {
        self.overflow.notified().await;
        anyhow::anyhow!("the peer left {MAX_CONTROL_PACKETS} packets unread")
    }

    fn send(
        &self,
        bytes: Chain<Bytes, Bytes>,
        permit: Option<OwnedSemaphorePermit>,
        is_last: bool,
    ) {
        let _ = self.stream.lock().send_data(
            Frame {
                bytes,
                _permit: permit,
            },
            is_last,
        );
    }
}
