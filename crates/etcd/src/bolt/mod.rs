//! Just enough of bbolt's file format, version 2, to read and check all of a database.
//!
//! A file is pages in the machine's byte order. The first two say where the root of a B+ tree is,
//! whose entries are the buckets, and each bucket is such a tree again. Only those two pages have a
//! checksum, so damage shows as a page that contradicts its place in a tree.

mod build;
mod rewrite;

use std::collections::HashSet;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use anyhow::{Context, ensure};

pub use self::build::Builder;

const MAGIC: u32 = 0xED0C_DAED;
const VERSION: u32 = 2;
const HEADER: usize = 16;
const ELEMENT: usize = 16;
/// What the checksum of a meta page covers.
const META: usize = 56;
/// Where the second meta page may be, if the first cannot tell.
const USUAL_PAGE_SIZES: [u64; 3] = [4 << 10, 16 << 10, 64 << 10];
const MAX_DEPTH: u32 = 32;
const MAX_PAGE_BYTES: u64 = 64 << 20;
const MAX_BUCKETS: usize = 1024;

const BRANCH_PAGE: u16 = 1;
const LEAF_PAGE: u16 = 2;

/// Bytes that can be read in any order.
pub trait ReadAt {
    fn size(&self) -> io::Result<u64>;
    fn fill(&self, buffer: &mut [u8], offset: u64) -> io::Result<()>;
}

impl ReadAt for File {
    fn size(&self) -> io::Result<u64> {
        Ok(self.metadata()?.len())
    }

    fn fill(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        self.read_exact_at(buffer, offset)
    }
}

pub struct Entry {
    pub key: Vec<u8>,
    value: Vec<u8>,
    is_bucket: bool,
}

/// The pages that a walk has met. None may be in two places, which also bounds the work.
#[derive(Default)]
pub struct Visited(HashSet<u64>);

struct Element<'a> {
    key: &'a [u8],
    content: Content<'a>,
}

enum Content<'a> {
    Page(u64),
    Value(&'a [u8]),
    Bucket(&'a [u8]),
}

/// What a page's place in its tree demands of it.
#[derive(Clone, Copy, Default)]
struct Place<'a> {
    first: &'a [u8],
    end: Option<&'a [u8]>,
    depth: u32,
}

type Visit<'a> = dyn FnMut(&Element) -> anyhow::Result<()> + 'a;

pub struct Database<'a> {
    file: &'a dyn ReadAt,
    page_size: u64,
    root: u64,
    pages: u64,
    transaction: u64,
}

impl<'a> Database<'a> {
    pub fn open(file: &'a dyn ReadAt) -> anyhow::Result<Self> {
        let size = file.size()?;
        let meta_at = |offset: u64| {
            let mut page = [0; HEADER + META + 8];
            if offset + page.len() as u64 <= size {
                file.fill(&mut page, offset)?;
            }
            io::Result::Ok(Self::from_meta(file, &page[HEADER..]))
        };
        let mut newest = meta_at(0)?;
        for offset in newest
            .as_ref()
            .map_or(USUAL_PAGE_SIZES.to_vec(), |first| vec![first.page_size])
        {
            let second = meta_at(offset)?.filter(|second| second.page_size == offset);
            newest = newest
                .into_iter()
                .chain(second)
                .max_by_key(|meta| meta.transaction);
        }
        let newest = newest.context("it is not a database of etcd's")?;
        ensure!(
            newest.pages * newest.page_size <= size,
            "the database is cut off"
        );
        Ok(newest)
    }

    fn from_meta(file: &'a dyn ReadAt, meta: &[u8]) -> Option<Self> {
        let (page_size, checksum) = (u32_at(meta, 8)?, u64_at(meta, META)?);
        let is_valid =
            (u32_at(meta, 0)?, u32_at(meta, 4)?, checksum) == (MAGIC, VERSION, fnv(&meta[..META]));
        (is_valid && (512..=1 << 20).contains(&page_size)).then_some(Self {
            file,
            page_size: page_size.into(),
            root: u64_at(meta, 16)?,
            pages: u64_at(meta, 40)
                .filter(|pages| pages.checked_mul(page_size.into()).is_some())?,
            transaction: u64_at(meta, 48)?,
        })
    }

    pub fn buckets(&self, visited: &mut Visited) -> anyhow::Result<Vec<Entry>> {
        let mut buckets = Vec::new();
        self.walk(
            &self.page(self.root, visited)?,
            Place::default(),
            visited,
            &mut |element| {
                let Content::Bucket(value) = element.content else {
                    anyhow::bail!("the list of buckets is damaged")
                };
                ensure!(
                    buckets.len() < MAX_BUCKETS,
                    "it has more than {MAX_BUCKETS} buckets"
                );
                buckets.push(Entry {
                    key: element.key.into(),
                    value: value.into(),
                    is_bucket: true,
                });
                Ok(())
            },
        )?;
        Ok(buckets)
    }

    /// Visits each key and value of a bucket, in order.
    pub fn scan(
        &self,
        bucket: &Entry,
        visited: &mut Visited,
        mut visit: impl FnMut(&[u8], &[u8]) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let top = match u64_at(&bucket.value, 0).context("a bucket is damaged")? {
            0 => bucket
                .value
                .get(HEADER..)
                .context("a bucket is damaged")?
                .to_vec(),
            page => self.page(page, visited)?,
        };
        self.walk(
            &top,
            Place::default(),
            visited,
            &mut |element| match element.content {
                Content::Value(value) => visit(element.key, value),
                _ => anyhow::bail!("a bucket holds another"),
            },
        )
    }

    fn walk(
        &self,
        page: &[u8],
        place: Place,
        visited: &mut Visited,
        visit: &mut Visit,
    ) -> anyhow::Result<()> {
        let damaged = || format!("page {} is damaged", u64_at(page, 0).unwrap_or_default());
        let elements = parse(page).with_context(damaged)?;
        let is_in_place = place.depth < MAX_DEPTH
            && elements.is_sorted_by(|one, next| one.key < next.key)
            && elements
                .first()
                .is_none_or(|first| place.first <= first.key)
            && elements
                .last()
                .zip(place.end)
                .is_none_or(|(last, end)| last.key < end);
        ensure!(is_in_place, damaged());
        for (index, element) in elements.iter().enumerate() {
            let Content::Page(child) = element.content else {
                visit(element)?;
                continue;
            };
            let end = elements.get(index + 1).map(|next| next.key).or(place.end);
            let below = Place {
                first: element.key,
                end,
                depth: place.depth + 1,
            };
            self.walk(&self.page(child, visited)?, below, visited, visit)?;
        }
        Ok(())
    }

    fn page(&self, id: u64, visited: &mut Visited) -> anyhow::Result<Vec<u8>> {
        ensure!((2..self.pages).contains(&id), "page {id} is beyond the end");
        let mut bytes = vec![0; self.page_size.try_into()?];
        self.file.fill(&mut bytes, id * self.page_size)?;
        let length = u64::from(u32_at(&bytes, 12).unwrap_or_default()) + 1;
        let fits = length <= self.pages - id && length * self.page_size <= MAX_PAGE_BYTES;
        let is_sound = fits
            && u64_at(&bytes, 0) == Some(id)
            && (id..id + length).all(|id| visited.0.insert(id));
        ensure!(is_sound, "page {id} is damaged");
        let first = bytes.len();
        bytes.resize((length * self.page_size).try_into()?, 0);
        self.file
            .fill(&mut bytes[first..], (id + 1) * self.page_size)?;
        Ok(bytes)
    }
}

/// Each element's bytes follow those of the one before, and the first's follow the list of elements.
fn parse(page: &[u8]) -> Option<Vec<Element<'_>>> {
    let [kind, count] = [8, 10].map(|at| {
        page.get(at..)?
            .first_chunk()
            .copied()
            .map(u16::from_ne_bytes)
    });
    let (kind, count) = (kind?, usize::from(count?));
    let mut next = HEADER + count * ELEMENT;
    let mut take = |length: usize| {
        let bytes = page.get(next..)?.get(..length)?;
        next += length;
        Some((next - length, bytes))
    };
    let element = |index: usize| {
        let at = HEADER + index * ELEMENT;
        let word = |field: usize| u32_at(page, at + field * 4).map(|word| word as usize);
        let (distance, key) = if kind == BRANCH_PAGE {
            (word(0)?, word(1)?)
        } else {
            (word(1)?, word(2)?)
        };
        let (_, key) =
            take(key).filter(|(start, key)| *start == at + distance && !key.is_empty())?;
        let content = match (kind, word(0)?) {
            (BRANCH_PAGE, _) => Content::Page(u64_at(page, at + 8)?),
            (_, 0) => Content::Value(take(word(3)?)?.1),
            (_, 1) => Content::Bucket(take(word(3)?)?.1),
            _ => return None,
        };
        Some(Element { key, content })
    };
    (kind == LEAF_PAGE || kind == BRANCH_PAGE && count > 0)
        .then(|| (0..count).map(element).collect())?
}

fn u32_at(bytes: &[u8], at: usize) -> Option<u32> {
    bytes
        .get(at..)?
        .first_chunk()
        .copied()
        .map(u32::from_ne_bytes)
}

fn u64_at(bytes: &[u8], at: usize) -> Option<u64> {
    bytes
        .get(at..)?
        .first_chunk()
        .copied()
        .map(u64::from_ne_bytes)
}

/// 64-bit FNV-1a.
fn fnv(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0xcbf2_9ce4_8422_2325, |hash, byte| {
        (hash ^ u64::from(*byte)).wrapping_mul(0x0100_0000_01b3)
    })
}
