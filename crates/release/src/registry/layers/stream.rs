//! A layer on its way from the network to a thread that hashes and inflates it.

use std::io::{self, BufReader, Cursor, Read};

use bytes::Bytes;
use flate2::bufread::MultiGzDecoder;
use reqwest::Response;
use tokio::sync::mpsc;

use super::unreadable;
use super::zstd::ZstdDecoder;
use crate::registry::Cause;
use crate::registry::digest::Hasher;
use crate::registry::manifest::Descriptor;

const MAX_STORED_GIB: u64 = 4;
const MAX_INFLATED_GIB: u64 = 16;
const CHUNKS_IN_FLIGHT: usize = 2;
const BUFFER_BYTES: usize = 64 << 10;

/// Gives `consume` the layer's tar archive. Dropping the future makes its next read fail.
pub async fn read<T: Send + 'static>(
    layer: &Descriptor,
    mut response: Response,
    consume: impl FnOnce(&mut dyn Read) -> Result<T, Cause> + Send + 'static,
) -> Result<T, Cause> {
    if layer.size > MAX_STORED_GIB << 30 {
        return Err(Cause::Invalid(format!(
            "a layer is larger than {MAX_STORED_GIB} GiB"
        )));
    }
    let (sender, chunks) = mpsc::channel(CHUNKS_IN_FLIGHT);
    // Closed when this future is dropped, so that the thread does not work through what it holds.
    let (wanted, _held) = mpsc::channel::<()>(1);
    let digest = layer.digest.clone();
    let worker = tokio::task::spawn_blocking(move || {
        let mut stored = Stored {
            chunks,
            current: Bytes::new(),
            hasher: digest.hasher(),
        };
        let outcome = consume(&mut Inflated {
            inner: inflate(&mut stored)?,
            bytes: 0,
            wanted,
        })?;
        io::copy(&mut stored, &mut io::sink()).map_err(unreadable)?;
        digest.expect(stored.hasher, "a layer").map(|()| outcome)
    });
    let download = async move {
        let mut left = layer.size;
        while let Some(chunk) = response.chunk().await? {
            let too_long = || Cause::invalid("a layer is larger than its manifest says");
            left = left.checked_sub(chunk.len() as u64).ok_or_else(too_long)?;
            if sender.send(chunk).await.is_err() {
                break;
            }
        }
        Ok::<_, Cause>(())
    };
    let downloaded = download.await;
    let outcome = worker
        .await
        .unwrap_or_else(|_| Err(Cause::invalid("reading a layer was interrupted")));
    downloaded.and(outcome)
}

/// By the content, since media types are often wrong about it.
fn inflate<'a>(stored: &'a mut Stored) -> Result<Box<dyn Read + 'a>, Cause> {
    let mut magic = Vec::new();
    stored.take(4).read_to_end(&mut magic).map_err(unreadable)?;
    let whole = BufReader::with_capacity(BUFFER_BYTES, Cursor::new(magic.clone()).chain(stored));
    match magic[..] {
        [0x1f, 0x8b, ..] => Ok(Box::new(MultiGzDecoder::new(whole))),
        // A frame of data, or one to skip.
        [0x28, 0xb5, 0x2f, 0xfd] | [0x50..=0x5f, 0x2a, 0x4d, 0x18] => {
            Ok(Box::new(ZstdDecoder::new(whole)))
        }
        _ => Ok(Box::new(whole)),
    }
}

struct Stored {
    chunks: mpsc::Receiver<Bytes>,
    current: Bytes,
    hasher: Hasher,
}

impl Read for Stored {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.current.is_empty() {
            let Some(chunk) = self.chunks.blocking_recv() else {
                return Ok(0);
            };
            self.hasher.update(&chunk);
            self.current = chunk;
        }
        let part = self.current.split_to(buffer.len().min(self.current.len()));
        buffer[..part.len()].copy_from_slice(&part);
        Ok(part.len())
    }
}

struct Inflated<R> {
    inner: R,
    bytes: u64,
    wanted: mpsc::Sender<()>,
}

impl<R: Read> Read for Inflated<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.wanted.is_closed() {
            return Err(io::Error::other("it is no longer wanted"));
        }
        let count = self.inner.read(buffer)?;
        self.bytes += count as u64;
        if self.bytes > MAX_INFLATED_GIB << 30 {
            return Err(io::Error::other(format!(
                "it inflates to more than {MAX_INFLATED_GIB} GiB"
            )));
        }
        Ok(count)
    }
}
