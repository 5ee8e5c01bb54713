//! Layers in zstd. One may hold many frames: `zstd:chunked` has one for each file, and keeps its
//! index in frames that a reader skips.

use std::io::{self, BufRead, Read};

use ruzstd::decoding::errors::{FrameDecoderError, ReadFrameHeaderError};
use ruzstd::decoding::{BlockDecodingStrategy, FrameDecoder};

/// A frame says how much of its past the reader must keep in memory. zstd's levels up to 19 need
/// 8 MiB, and the best level of the Go library that container tools use needs at most this.
const MAX_WINDOW_BYTES: u64 = 32 << 20;

/// It does not check the frames' sums, since the layer's digest covers them.
pub struct ZstdDecoder<R> {
    source: R,
    frame: FrameDecoder,
}

impl<R: BufRead> ZstdDecoder<R> {
    pub fn new(source: R) -> Self {
        let mut frame = FrameDecoder::new();
        frame.set_max_window_size(MAX_WINDOW_BYTES);
        Self { source, frame }
    }

    fn start_frame(&mut self) -> io::Result<()> {
        match self.frame.reset(&mut self.source) {
            Err(FrameDecoderError::ReadFrameHeaderError(ReadFrameHeaderError::SkipFrame {
                length,
                ..
            })) => {
                let mut content = self.source.by_ref().take(length.into());
                io::copy(&mut content, &mut io::sink())?;
                match content.limit() {
                    0 => Ok(()),
                    _ => Err(io::ErrorKind::UnexpectedEof.into()),
                }
            }
            Err(FrameDecoderError::WindowSizeTooBig { .. }) => Err(io::Error::other(format!(
                "its zstd window is larger than {} MiB",
                MAX_WINDOW_BYTES >> 20
            ))),
            outcome => outcome.map_err(io::Error::other),
        }
    }
}

impl<R: BufRead> Read for ZstdDecoder<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.frame.can_collect() == 0 {
            if !self.frame.is_finished() {
                self.frame
                    .decode_blocks(&mut self.source, BlockDecodingStrategy::UptoBlocks(1))
                    .map_err(io::Error::other)?;
            } else if self.source.fill_buf()?.is_empty() {
                return Ok(0);
            } else {
                self.start_frame()?;
            }
        }
        self.frame.read(buffer)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// What the `zstd` program makes of `ab` 200,000 times, which takes several blocks.
    const LONG: &[u8] = b"\x28\xb5\x2f\xfd\x04\x58\x54\x00\x00\x10\x61\x62\x01\x00\xfb\xff\xe5\x0e\x0b\x4c\x00\x00\x08\x61\x01\x00\xfc\xff\x39\x10\x02\x4c\x00\x00\x08\x61\x01\x00\xfc\xff\x39\x10\x02\x45\x00\x00\x08\x61\x01\x00\x7c\xda\x03\x21\xd2\x79\xdb\xd2";
    /// And of `end`.
    const SHORT: &[u8] = b"\x28\xb5\x2f\xfd\x04\x58\x19\x00\x00\x65\x6e\x64\x62\x09\xe7\x5e";
    const SKIPPED: &[u8] = b"\x50\x2a\x4d\x18\x05\0\0\0index";

    fn decode(stored: &[u8]) -> io::Result<Vec<u8>> {
        let mut plain = Vec::new();
        ZstdDecoder::new(stored)
            .read_to_end(&mut plain)
            .map(|_| plain)
    }

    #[test]
    fn every_frame_is_read_but_those_to_skip() {
        let plain = decode(&[SKIPPED, LONG, SKIPPED, SHORT, SKIPPED].concat()).unwrap();
        assert!(plain == ("ab".repeat(200_000) + "end").as_bytes());
    }

    #[test]
    fn a_frame_that_is_cut_off_is_an_error() {
        for frame in [LONG, SHORT, SKIPPED] {
            assert!((1..frame.len()).all(|length| decode(&frame[..length]).is_err()));
        }
    }

    #[test]
    fn a_frame_cannot_claim_much_memory() {
        let mut greedy = SHORT.to_vec();
        // The window is 2 to the power of 10 and these five bits.
        greedy[5] = 16 << 3;
        for stored in [greedy.clone(), [SHORT, &greedy].concat()] {
            assert_eq!(
                decode(&stored).unwrap_err().to_string(),
                "its zstd window is larger than 32 MiB"
            );
        }
    }

    proptest! {
        #[test]
        fn damage_causes_no_panic(at in 0..LONG.len(), byte: u8) {
            let mut stored = LONG.to_vec();
            stored[at] = byte;
            let _ = decode(&stored);
        }
    }
}
