//! How the cache keeps an object's JSON: as it is, or deflated to less than half.

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use flate2::{Compress, Compression, Decompress, FlushCompress, FlushDecompress, Status};

use crate::hash;

thread_local! {
    // Setting one of these up takes longer than using it on a small object.
    static DEFLATER: RefCell<Compress> = RefCell::new(Compress::new(Compression::new(4), false));
    static INFLATER: RefCell<Decompress> = RefCell::new(Decompress::new(false));
}

/// The first text that was packed with it. What the others share with that takes no room in them.
#[derive(Default)]
pub struct Model(Option<Arc<String>>);

/// Those of one kind. Every control plane has objects of the same names, which differ in little.
#[derive(Default)]
pub struct Models {
    general: Model,
    by_name: BTreeMap<u32, Model>,
    /// The hashes of recent names, each with that of its namespace.
    recent: BTreeMap<u32, u32>,
}

const MOST_MODELS: usize = 256;
const MOST_RECENT: usize = 1024;

impl Models {
    /// A name gets a model of its own when it turns up in a second namespace.
    pub fn suiting(&mut self, namespace: &str, name: &str) -> &mut Model {
        let [namespace, name] = [namespace, name].map(|text| hash::number(text.as_bytes()));
        if self.recent.len() == MOST_RECENT {
            self.recent.clear();
        }
        let is_repeated = *self.recent.entry(name).or_insert(namespace) != namespace;
        if is_repeated && self.by_name.len() < MOST_MODELS {
            self.by_name.entry(name).or_default();
        }
        self.by_name.get_mut(&name).unwrap_or(&mut self.general)
    }
}

/// Beyond this, zlib would take longer over the model than over the text.
const LONGEST_MODEL: usize = 16 << 10;

#[derive(Clone)]
pub enum Text {
    Plain(Box<str>),
    Packed {
        bytes: Box<[u8]>,
        length: usize,
        model: Arc<String>,
    },
}

impl Text {
    /// Text that would not get smaller stays as it is.
    pub fn pack(&mut self, Model(model): &mut Model) {
        let Self::Plain(text) = self else { return };
        let model = model
            .get_or_insert_with(|| Arc::new(text[..text.floor_char_boundary(LONGEST_MODEL)].into()))
            .clone();
        let mut bytes = Vec::with_capacity(text.len());
        let status = DEFLATER.with_borrow_mut(|deflater| {
            deflater.reset();
            deflater.set_dictionary(model.as_bytes())?;
            deflater.compress_vec(text.as_bytes(), &mut bytes, FlushCompress::Finish)
        });
        if matches!(status, Ok(Status::StreamEnd)) {
            // A copy, since shrinking in place would leave a hole beside each object.
            *self = Self::Packed {
                bytes: bytes.as_slice().into(),
                length: text.len(),
                model,
            };
        }
    }

    pub fn read(&self) -> Cow<'_, str> {
        let (bytes, length, model) = match self {
            Self::Plain(text) => return Cow::Borrowed(text),
            Self::Packed {
                bytes,
                length,
                model,
            } => (bytes, length, model),
        };
        // With this much room beyond the end, the fast loop of zlib runs up to it.
        let mut text = Vec::with_capacity(length + 300);
        let _ = INFLATER.with_borrow_mut(|inflater| {
            inflater.reset(false);
            inflater.set_dictionary(model.as_bytes())?;
            inflater.decompress_vec(bytes, &mut text, FlushDecompress::Finish)
        });
        String::from_utf8(text).unwrap_or_default().into()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn what_is_packed_reads_the_same(part in ".{0,200}", repeats in 0..600_usize, first in ".{0,200}") {
            let mut model = Model::default();
            Text::Plain(first.repeat(repeats).into()).pack(&mut model);
            let original = part.repeat(repeats);
            let mut text = Text::Plain(original.as_str().into());
            text.pack(&mut model);
            prop_assert_eq!(text.read(), original.as_str());
            let is_packed = matches!(text, Text::Packed { .. });
            prop_assert!(is_packed || repeats < 10 || original.len() < 100);
        }
    }
}
