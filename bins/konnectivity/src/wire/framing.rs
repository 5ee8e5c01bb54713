//! gRPC's framing: a flag for compression and a length, before each message.

use bytes::{Buf, Bytes};

use super::{Error, MAX_PACKET_BYTES};

const PREFIX_BYTES: usize = 5;

/// Frames a message whose last `missing` bytes the caller sends after it.
pub fn frame(message: &[u8], missing: usize) -> Bytes {
    let length = (message.len() + missing) as u32;
    [&[0][..], &length.to_be_bytes(), message].concat().into()
}

/// Cuts a stream into messages. It copies only those that span chunks.
#[derive(Default)]
pub struct Deframer {
    partial: Vec<u8>,
}

impl Deframer {
    /// Takes the next message off `chunk`. `None` means that the chunk is used up.
    pub fn next(&mut self, chunk: &mut Bytes) -> Result<Option<Bytes>, Error> {
        if self.partial.is_empty()
            && let Some(size) = framed_size(chunk)?
            && size <= chunk.len()
        {
            return Ok(Some(chunk.split_to(size).slice(PREFIX_BYTES..)));
        }
        self.gather(chunk, PREFIX_BYTES);
        let Some(size) = framed_size(&self.partial)? else {
            return Ok(None);
        };
        self.gather(chunk, size);
        let is_whole = self.partial.len() == size;
        Ok(is_whole.then(|| Bytes::from(std::mem::take(&mut self.partial)).slice(PREFIX_BYTES..)))
    }

    fn gather(&mut self, chunk: &mut Bytes, up_to: usize) {
        let missing = up_to.saturating_sub(self.partial.len());
        let count = missing.min(chunk.len());
        self.partial.reserve_exact(missing);
        self.partial.extend_from_slice(&chunk[..count]);
        chunk.advance(count);
    }
}

fn framed_size(start: &[u8]) -> Result<Option<usize>, Error> {
    let Some(&[compressed, ref length @ ..]) = start.first_chunk::<PREFIX_BYTES>() else {
        return Ok(None);
    };
    match u32::from_be_bytes(*length) as usize {
        _ if compressed != 0 => Err(Error::Compressed),
        length if length > MAX_PACKET_BYTES => Err(Error::TooLarge),
        length => Ok(Some(PREFIX_BYTES + length)),
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn messages_survive_any_chunking(messages in vec(vec(any::<u8>(), 0..40), 0..8), size in 1..100usize) {
            let stream: Vec<u8> = messages.iter().flat_map(|message| frame(message, 0)).collect();
            let (mut deframer, mut found) = (Deframer::default(), Vec::new());
            for mut chunk in stream.chunks(size).map(Bytes::copy_from_slice) {
                while let Some(message) = deframer.next(&mut chunk).unwrap() {
                    found.push(message.to_vec());
                }
                prop_assert!(chunk.is_empty());
            }
            prop_assert_eq!(found, messages);
        }
    }

    #[test]
    fn a_bad_prefix_is_refused_before_its_message_arrives() {
        let next = |mut chunk| Deframer::default().next(&mut chunk);
        assert_eq!(next(frame(&[], MAX_PACKET_BYTES)), Ok(None));
        assert_eq!(next(frame(&[], MAX_PACKET_BYTES + 1)), Err(Error::TooLarge));
        assert_eq!(
            next(Bytes::from_static(&[1, 0, 0, 0, 9])),
            Err(Error::Compressed)
        );
    }
}
