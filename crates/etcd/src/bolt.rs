//! Just enough of bbolt's file format, version 2, to replace a database's list of buckets.
//!
//! A file is pages in the machine's byte order. The first two say where the root of a B+ tree is,
//! whose entries are the buckets. A new root is appended, so no page of data is touched.

use std::fs::File;
use std::os::unix::fs::FileExt;

use anyhow::{Context, bail, ensure};

const MAGIC: u32 = 0xED0C_DAED;
const VERSION: u32 = 2;
const HEADER: usize = 16;
const ELEMENT: usize = 16;
/// What the checksum of a meta page covers.
const META: usize = 56;
/// With this in place of a list of free pages, bbolt finds them by itself.
const NO_FREE_LIST: u64 = u64::MAX;
const MAX_DEPTH: u32 = 32;
const MAX_PAGE_BYTES: u64 = 64 << 20;
/// Of the small trees that are read whole.
const MAX_ENTRIES: usize = 1024;

const BRANCH_PAGE: u16 = 1;
const LEAF_PAGE: u16 = 2;
const META_PAGE: u16 = 4;

#[derive(Clone)]
pub struct Entry {
    pub key: Vec<u8>,
    pub value: Vec<u8>,
    is_bucket: bool,
}

impl Entry {
    pub fn plain(key: &[u8], value: &[u8]) -> Self {
        Self { key: key.into(), value: value.into(), is_bucket: false }
    }

    /// A bucket that is small enough to be held in its own entry. `entries` are sorted.
    pub fn bucket(name: &[u8], entries: &[Self]) -> Self {
        Self { key: name.into(), value: [vec![0; HEADER], leaf(0, entries)].concat(), is_bucket: true }
    }
}

enum Node {
    Branch(Vec<u64>),
    Leaf(Vec<Entry>),
}

pub struct Database<'a> {
    file: &'a File,
    page_size: u64,
    root: u64,
    pages: u64,
    transaction: u64,
}

impl<'a> Database<'a> {
    pub fn open(file: &'a File) -> anyhow::Result<Self> {
        let first = Self::from_meta(file, 0).context("it is not a database of etcd's")?;
        let second =
            Self::from_meta(file, first.page_size).filter(|second| second.transaction > first.transaction);
        let newest = second.unwrap_or(first);
        ensure!(
            newest.pages.checked_mul(newest.page_size) <= Some(file.metadata()?.len()),
            "the database is cut off"
        );
        Ok(newest)
    }

    fn from_meta(file: &'a File, offset: u64) -> Option<Self> {
        let mut meta = [0; META + 8];
        file.read_exact_at(&mut meta, offset + HEADER as u64).ok()?;
        let (page_size, checksum) = (u32_at(&meta, 8)?, u64_at(&meta, META)?);
        let is_valid =
            (u32_at(&meta, 0)?, u32_at(&meta, 4)?, checksum) == (MAGIC, VERSION, fnv(&meta[..META]));
        (is_valid && (512..=1 << 20).contains(&page_size)).then_some(Self {
            file,
            page_size: page_size.into(),
            root: u64_at(&meta, 16)?,
            pages: u64_at(&meta, 40).filter(|pages| pages.checked_mul(page_size.into()).is_some())?,
            transaction: u64_at(&meta, 48)?,
        })
    }

    pub fn buckets(&self) -> anyhow::Result<Vec<Entry>> {
        self.all_below(self.node(self.root)?)
    }

    pub fn entries(&self, bucket: &Entry) -> anyhow::Result<Vec<Entry>> {
        self.all_below(self.top_of(bucket)?)
    }

    pub fn last_key(&self, bucket: &Entry) -> anyhow::Result<Option<Vec<u8>>> {
        let mut node = self.top_of(bucket)?;
        for _ in 0..MAX_DEPTH {
            match node {
                Node::Leaf(mut entries) => return Ok(entries.pop().map(|entry| entry.key)),
                Node::Branch(children) => node = self.node(*children.last().context("a branch is empty")?)?,
            }
        }
        bail!("a tree is deeper than {MAX_DEPTH} pages")
    }

    /// `buckets` are sorted.
    pub fn replace_buckets(self, buckets: &[Entry]) -> anyhow::Result<()> {
        let mut root = leaf(self.pages, buckets);
        let length = (root.len() as u64).div_ceil(self.page_size);
        root[12..HEADER].copy_from_slice(&u32::try_from(length - 1)?.to_ne_bytes());
        root.resize((length * self.page_size).try_into()?, 0);
        self.file.write_all_at(&root, self.pages * self.page_size)?;

        for page in [0, 1] {
            let words = [MAGIC, VERSION, self.page_size.try_into()?, 0].map(u32::to_ne_bytes).concat();
            // The transaction's number tells which of the two pages it belongs in.
            let transaction = (self.transaction | 1).saturating_add(1 + page);
            let numbers =
                [self.pages, 0, NO_FREE_LIST, self.pages + length, transaction].map(u64::to_ne_bytes);
            let meta = [words, numbers.concat()].concat();
            let whole = [&header(page, META_PAGE, 0)[..], &meta, &fnv(&meta).to_ne_bytes()].concat();
            self.file.write_all_at(&whole, page * self.page_size)?;
        }
        Ok(self.file.sync_all()?)
    }

    fn all_below(&self, top: Node) -> anyhow::Result<Vec<Entry>> {
        let (mut found, mut pending) = (Vec::new(), vec![top]);
        for _ in 0..MAX_ENTRIES {
            match pending.pop() {
                None => return Ok(found),
                Some(Node::Leaf(entries)) => found.extend(entries),
                Some(Node::Branch(children)) if children.len() + pending.len() < MAX_ENTRIES => {
                    for child in children.into_iter().rev() {
                        pending.push(self.node(child)?);
                    }
                }
                Some(Node::Branch(_)) => break,
            }
        }
        bail!("a small tree has more than {MAX_ENTRIES} pages")
    }

    fn top_of(&self, bucket: &Entry) -> anyhow::Result<Node> {
        match u64_at(&bucket.value, 0).filter(|_| bucket.is_bucket).context("a bucket is damaged")? {
            0 => bucket.value.get(HEADER..).and_then(parse).context("a bucket is damaged"),
            page => self.node(page),
        }
    }

    fn node(&self, page: u64) -> anyhow::Result<Node> {
        ensure!(page < self.pages, "page {page} is beyond the end");
        let mut bytes = vec![0; HEADER];
        self.file.read_exact_at(&mut bytes, page * self.page_size)?;
        let size = (u64::from(u32_at(&bytes, 12).unwrap_or_default()) + 1) * self.page_size;
        ensure!(size <= MAX_PAGE_BYTES, "page {page} is too long");
        bytes.resize(size.try_into()?, 0);
        self.file.read_exact_at(&mut bytes, page * self.page_size)?;
        parse(&bytes).with_context(|| format!("page {page} is damaged"))
    }
}

fn parse(page: &[u8]) -> Option<Node> {
    let [kind, count] = [8, 10].map(|at| page.get(at..)?.first_chunk().copied().map(u16::from_ne_bytes));
    let elements = (0..usize::from(count?)).map(|index| HEADER + index * ELEMENT);
    let entry = |at: usize| {
        let [flags, distance, key, value] =
            [0, 4, 8, 12].map(|field| u32_at(page, at + field).map(|word| word as usize));
        let (key, rest) = page.get(at + distance?..)?.split_at_checked(key?)?;
        Some(Entry { key: key.into(), value: rest.get(..value?)?.into(), is_bucket: flags? == 1 })
    };
    match kind? {
        BRANCH_PAGE => elements.map(|at| u64_at(page, at + 8)).collect::<Option<_>>().map(Node::Branch),
        LEAF_PAGE => elements.map(entry).collect::<Option<_>>().map(Node::Leaf),
        _ => None,
    }
}

fn leaf(id: u64, entries: &[Entry]) -> Vec<u8> {
    let (mut page, mut content) = (header(id, LEAF_PAGE, entries.len() as u16), Vec::new());
    for (index, Entry { key, value, is_bucket }) in entries.iter().enumerate() {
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

fn header(id: u64, kind: u16, count: u16) -> Vec<u8> {
    [&id.to_ne_bytes()[..], &kind.to_ne_bytes(), &count.to_ne_bytes(), &[0; 4]].concat()
}

fn u32_at(bytes: &[u8], at: usize) -> Option<u32> {
    bytes.get(at..)?.first_chunk().copied().map(u32::from_ne_bytes)
}

fn u64_at(bytes: &[u8], at: usize) -> Option<u64> {
    bytes.get(at..)?.first_chunk().copied().map(u64::from_ne_bytes)
}

/// 64-bit FNV-1a.
fn fnv(bytes: &[u8]) -> u64 {
    bytes
        .iter()
        .fold(0xcbf2_9ce4_8422_2325, |hash, byte| (hash ^ u64::from(*byte)).wrapping_mul(0x0100_0000_01b3))
}
