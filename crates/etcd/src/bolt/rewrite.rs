//! Replacing a database's list of buckets. A new root is appended, so no page of data is touched.

use std::fs::File;
use std::os::unix::fs::FileExt;

use super::{Database, ELEMENT, Entry, HEADER, LEAF_PAGE, MAGIC, VERSION, fnv};

const META_PAGE: u16 = 4;
/// With this in place of a list of free pages, bbolt finds them by itself.
const NO_FREE_LIST: u64 = u64::MAX;

impl Entry {
    pub fn plain(key: &[u8], value: &[u8]) -> Self {
        Self {
            key: key.into(),
            value: value.into(),
            is_bucket: false,
        }
    }

    /// A bucket that is small enough to be held in its own entry. `entries` are sorted.
    pub fn bucket(name: &[u8], entries: &[Self]) -> Self {
        Self {
            key: name.into(),
            value: [vec![0; HEADER], leaf(0, entries)].concat(),
            is_bucket: true,
        }
    }
}

impl Database<'_> {
    /// `file` is the one that was opened, and `buckets` are sorted.
    pub fn replace_buckets(self, file: &File, buckets: &[Entry]) -> anyhow::Result<()> {
        let mut root = leaf(self.pages, buckets);
        let length = (root.len() as u64).div_ceil(self.page_size);
        root[12..HEADER].copy_from_slice(&u32::try_from(length - 1)?.to_ne_bytes());
        root.resize((length * self.page_size).try_into()?, 0);
        file.write_all_at(&root, self.pages * self.page_size)?;

        for page in [0, 1] {
            let words = [MAGIC, VERSION, self.page_size.try_into()?, 0]
                .map(u32::to_ne_bytes)
                .concat();
            // The transaction's number tells which of the two pages it belongs in.
            let transaction = (self.transaction | 1).saturating_add(1 + page);
            let numbers = [
                self.pages,
                0,
                NO_FREE_LIST,
                self.pages + length,
                transaction,
            ]
            .map(u64::to_ne_bytes);
            let meta = [words, numbers.concat()].concat();
            let whole = [
                &header(page, META_PAGE, 0)[..],
                &meta,
                &fnv(&meta).to_ne_bytes(),
            ]
            .concat();
            file.write_all_at(&whole, page * self.page_size)?;
        }
        Ok(file.sync_all()?)
    }
}

pub(super) fn leaf(id: u64, entries: &[Entry]) -> Vec<u8> {
    let (mut page, mut content) = (header(id, LEAF_PAGE, entries.len() as u16), Vec::new());
    for (
        index,
        Entry {
            key,
            value,
            is_bucket,
        },
    ) in entries.iter().enumerate()
    {
        let distance = (entries.len() - index) * ELEMENT + content.len();
        page.extend(
            [usize::from(*is_bucket), distance, key.len(), value.len()]
                .map(|word| (word as u32).to_ne_bytes())
                .concat(),
        );
        content.extend(key.iter().chain(value));
    }
    [page, content].concat()
}

pub(super) fn header(id: u64, kind: u16, count: u16) -> Vec<u8> {
    [
        &id.to_ne_bytes()[..],
        &kind.to_ne_bytes(),
        &count.to_ne_bytes(),
        &[0; 4],
    ]
    .concat()
}
