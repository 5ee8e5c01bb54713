//! Bytes that wait for their reader.

use std::collections::VecDeque;

use bytes::{Buf, BytesMut};

const SMALLEST_BLOCK: usize = 1024;
const LARGEST_BLOCK: usize = 64 * 1024;

/// It copies what it is given: a slice would keep its whole HTTP/2 frame alive, and small packets
/// are better written together.
#[derive(Default)]
pub struct Queue {
    blocks: VecDeque<BytesMut>,
    length: usize,
}

impl Queue {
    pub fn len(&self) -> usize {
        self.length
    }

    pub fn push(&mut self, mut data: &[u8]) {
        self.length += data.len();
        while !data.is_empty() {
            match self
                .blocks
                .back_mut()
                .filter(|block| block.len() < block.capacity())
            {
                Some(block) => {
                    let (now, later) =
                        data.split_at(data.len().min(block.capacity() - block.len()));
                    block.extend_from_slice(now);
                    data = later;
                }
                None => {
                    let size = self.length.clamp(SMALLEST_BLOCK, LARGEST_BLOCK);
                    self.blocks.push_back(BytesMut::with_capacity(size));
                }
            }
        }
    }

    pub fn front(&self) -> Option<&[u8]> {
        self.blocks.front().map(|block| &block[..])
    }

    /// Removes the first `count` bytes of [`Self::front`].
    pub fn consume(&mut self, count: usize) {
        self.length -= count;
        self.blocks.pop_front_if(|block| {
            block.advance(count);
            block.is_empty()
        });
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn bytes_leave_in_order(steps in vec((vec(any::<u8>(), 0..3000), 0..3000usize), 0..12)) {
            let (mut queue, mut model) = (Queue::default(), Vec::new());
            for (data, wanted) in steps {
                queue.push(&data);
                model.extend(data);
                let front = queue.front().unwrap_or_default();
                prop_assert_eq!(front.is_empty(), model.is_empty());
                let count = wanted.min(front.len());
                prop_assert_eq!(&front[..count], &model[..count]);
                queue.consume(count);
                model.drain(..count);
                prop_assert_eq!(queue.len(), model.len());
            }
        }
    }
}
