//! Writing a new database from sorted entries, one page after another.

use std::fs::File;
use std::os::unix::fs::FileExt;

use super::rewrite::{header, leaf};
use super::{BRANCH_PAGE, Database, ELEMENT, Entry, HEADER};

const PAGE_SIZE: usize = 4096;
/// So many of etcd's keys fit in a branch page.
const FAN_OUT: usize = 100;

/// A page, as its parent names it.
struct Child {
    first_key: Vec<u8>,
    page: u64,
}

pub struct Builder<'a> {
    file: &'a File,
    pages: u64,
    buckets: Vec<Entry>,
    /// Of the bucket that is being written.
    leaves: Vec<Child>,
    pending: Vec<Entry>,
    pending_bytes: usize,
}

impl<'a> Builder<'a> {
    /// `file` is empty.
    pub fn new(file: &'a File) -> Self {
        Self {
            file,
            pages: 2,
            buckets: Vec::new(),
            leaves: Vec::new(),
            pending: Vec::new(),
            pending_bytes: 0,
        }
    }

    /// Adds to the present bucket. Keys must come in order.
    pub fn put(&mut self, key: &[u8], value: &[u8]) -> anyhow::Result<()> {
        let bytes = ELEMENT + key.len() + value.len();
        if HEADER + self.pending_bytes + bytes > PAGE_SIZE && !self.pending.is_empty() {
            self.end_leaf()?;
        }
        self.pending.push(Entry::plain(key, value));
        self.pending_bytes += bytes;
        Ok(())
    }

    /// Names the present bucket, and begins another. Names must come in order.
    pub fn end_bucket(&mut self, name: &[u8]) -> anyhow::Result<()> {
        self.end_leaf()?;
        let mut level = std::mem::take(&mut self.leaves);
        while level.len() > 1 {
            let (mut parents, mut rest) = (Vec::new(), &level[..]);
            while !rest.is_empty() {
                // bbolt panics when it rebalances an only child.
                let count = match rest.len() {
                    all @ ..=FAN_OUT => all,
                    more => FAN_OUT.min(more - 2),
                };
                let children;
                (children, rest) = rest.split_at(count);
                parents.push(Child {
                    first_key: children[0].first_key.clone(),
                    page: self.append(branch(self.pages, children))?,
                });
            }
            level = parents;
        }
        self.buckets.extend(level.iter().map(|root| Entry {
            key: name.into(),
            value: [root.page, 0].map(u64::to_ne_bytes).concat(),
            is_bucket: true,
        }));
        Ok(())
    }

    pub fn finish(self) -> anyhow::Result<()> {
        let database = Database {
            file: self.file,
            page_size: PAGE_SIZE as u64,
            root: 0,
            pages: self.pages,
            transaction: 0,
        };
        database.replace_buckets(self.file, &self.buckets)
    }

    fn end_leaf(&mut self) -> anyhow::Result<()> {
        let entries = std::mem::take(&mut self.pending);
        self.pending_bytes = 0;
        let page = self.append(leaf(self.pages, &entries))?;
        let first_key = entries.into_iter().next().map(|first| first.key);
        self.leaves.push(Child {
            first_key: first_key.unwrap_or_default(),
            page,
        });
        Ok(())
    }

    /// Returns the page's number. One that is too long runs on into the next ones.
    fn append(&mut self, mut page: Vec<u8>) -> anyhow::Result<u64> {
        let (id, length) = (self.pages, page.len().div_ceil(PAGE_SIZE));
        page[12..HEADER].copy_from_slice(&u32::try_from(length - 1)?.to_ne_bytes());
        page.resize(length * PAGE_SIZE, 0);
        self.file.write_all_at(&page, id * PAGE_SIZE as u64)?;
        self.pages += length as u64;
        Ok(id)
    }
}

fn branch(id: u64, children: &[Child]) -> Vec<u8> {
    let (mut page, mut keys) = (header(id, BRANCH_PAGE, children.len() as u16), Vec::new());
    for (index, child) in children.iter().enumerate() {
        let distance = (children.len() - index) * ELEMENT + keys.len();
        page.extend(
            [distance, child.first_key.len()]
                .map(|word| (word as u32).to_ne_bytes())
                .concat(),
        );
        page.extend(child.page.to_ne_bytes());
        keys.extend(&child.first_key);
    }
    [page, keys].concat()
}
