//! The files of an image, from its layers. They are read from the top, so a file is written once
//! and the layers below the last wanted file are never fetched.

mod stream;
#[cfg(test)]
mod tests;
mod zstd;

use std::cell::Cell;
use std::collections::BTreeSet;
use std::io::{self, Read};

use reqwest::Response;
use tar::EntryType;

use crate::registry::Cause;
use crate::registry::manifest::Descriptor;

/// Of the selected files, their folders, and the whiteouts among them.
const MAX_PATHS: usize = 10_000;
const MAX_PATH_BYTES: usize = 1024;
/// The tar reader holds an entry's extended headers in memory.
const MAX_HEADER_BYTES: u64 = 1 << 20;

/// Paths from the image's root, without a slash at either end.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Selection {
    pub files: Vec<String>,
    /// Folders, with all that is in them.
    pub trees: Vec<String>,
    /// Of all selected files together.
    pub max_mib: u64,
}

impl Selection {
    fn wants(&self, path: &str) -> bool {
        self.files.iter().any(|file| file == path)
            || self.trees.iter().any(|tree| is_below(path, tree))
    }

    fn is_affected_by(&self, path: &str) -> bool {
        self.wants(path)
            || self
                .files
                .iter()
                .chain(&self.trees)
                .any(|own| own == path || is_below(own, path))
    }
}

/// Takes regular files, whose paths are relative and have no `.` or `..`.
pub trait Sink: Send + 'static {
    fn put(&mut self, path: &str, content: &mut dyn Read) -> Result<(), Cause>;
}

/// What layers say about those below them.
#[derive(Default)]
struct Cover {
    /// Replaced by something other than a folder, or deleted.
    replaced: BTreeSet<String>,
    /// Folders whose lower content is gone.
    opaque: BTreeSet<String>,
    folders: BTreeSet<String>,
}

impl Cover {
    fn hides(&self, path: &str) -> bool {
        self.replaced.contains(path)
            || ancestors(path)
                .any(|folder| self.replaced.contains(folder) || self.opaque.contains(folder))
    }

    fn len(&self) -> usize {
        self.replaced.len() + self.opaque.len() + self.folders.len()
    }
}

pub struct Stack<S> {
    selection: Selection,
    sink: S,
    above: Cover,
    bytes: u64,
}

impl<S: Sink> Stack<S> {
    pub fn new(selection: Selection, sink: S) -> Self {
        Self {
            selection,
            sink,
            above: Cover::default(),
            bytes: 0,
        }
    }

    /// Whether no lower layer can add anything.
    pub fn is_complete(&self) -> bool {
        let Self {
            selection, above, ..
        } = self;
        selection.files.iter().all(|file| above.hides(file))
            && selection
                .trees
                .iter()
                .all(|tree| above.hides(tree) || above.opaque.contains(tree))
    }

    pub fn into_sink(self) -> S {
        self.sink
    }

    /// The sink is lost, with what it took, unless the layer matches its digest.
    pub async fn add_below(
        mut self,
        layer: &Descriptor,
        response: Response,
    ) -> Result<Self, Cause> {
        stream::read(layer, response, move |archive| {
            self.read(archive).map(|()| self)
        })
        .await
    }

    fn read(&mut self, archive: &mut dyn Read) -> Result<(), Cause> {
        let allowance = Cell::new(MAX_HEADER_BYTES);
        let mut archive = tar::Archive::new(Rationed {
            inner: archive,
            allowance: &allowance,
        });
        // A whiteout does not apply to its own layer.
        let mut here = Cover::default();
        for entry in archive.entries().map_err(unreadable)? {
            let mut entry = entry.map_err(unreadable)?;
            let kind = entry.header().entry_type();
            let stored = if kind.is_gnu_sparse() {
                entry.header().entry_size().map_err(unreadable)?
            } else {
                entry.size()
            };
            allowance.set(stored.saturating_add(MAX_HEADER_BYTES));
            let path = clean(&entry.path_bytes())?;
            if self.note(&path, kind, &mut here)? {
                self.bytes = self.bytes.saturating_add(stored);
                if self.bytes > self.selection.max_mib << 20 {
                    let limit = self.selection.max_mib;
                    return Err(Cause::Invalid(format!(
                        "the files to read from it are larger than {limit} MiB"
                    )));
                }
                self.sink.put(&path, &mut entry)?;
            }
        }
        self.above.replaced.append(&mut here.replaced);
        self.above.opaque.append(&mut here.opaque);
        self.above.folders.append(&mut here.folders);
        Ok(())
    }

    /// Records what an entry covers, and says whether it is a file to take.
    fn note(&self, path: &str, kind: EntryType, here: &mut Cover) -> Result<bool, Cause> {
        let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
        let (set, subject) = match name.strip_prefix(".wh.") {
            Some(".wh..opq") => (&mut here.opaque, folder.to_owned()),
            Some(deleted) => (
                &mut here.replaced,
                format!("{folder}/{deleted}").trim_start_matches('/').into(),
            ),
            None if kind.is_dir() || path.is_empty() => (&mut here.folders, path.to_owned()),
            None => (&mut here.replaced, path.to_owned()),
        };
        if !self.selection.is_affected_by(&subject) || self.above.hides(&subject) {
            return Ok(false);
        }
        if path.len() > MAX_PATH_BYTES {
            return Err(Cause::Invalid(format!(
                "a layer has a path longer than {MAX_PATH_BYTES} bytes"
            )));
        }
        let is_whiteout = subject != path;
        set.insert(subject);
        here.folders.extend(ancestors(path).map(String::from));
        if self.above.len() + here.len() > MAX_PATHS {
            return Err(Cause::Invalid(format!(
                "there are more than {MAX_PATHS} paths to read from it"
            )));
        }
        Ok(kind.is_file()
            && !is_whiteout
            && self.selection.wants(path)
            && !self.above.folders.contains(path))
    }
}

/// An absolute path starts at the image's root, as for a container runtime.
fn clean(path: &[u8]) -> Result<String, Cause> {
    let path = String::from_utf8_lossy(path);
    let parts: Vec<_> = path
        .split('/')
        .filter(|part| !matches!(*part, "" | "."))
        .collect();
    if parts.contains(&"..") {
        return Err(Cause::invalid("a layer has a path with `..` in it"));
    }
    Ok(parts.join("/"))
}

/// The root, which is empty, comes first.
fn ancestors(path: &str) -> impl Iterator<Item = &str> {
    std::iter::once("").chain(path.match_indices('/').map(|(end, _)| &path[..end]))
}

fn is_below(path: &str, folder: &str) -> bool {
    folder.is_empty()
        || path
            .strip_prefix(folder)
            .is_some_and(|rest| rest.starts_with('/'))
}

pub fn unreadable(error: io::Error) -> Cause {
    // The tar reader quotes the header that it cannot parse.
    let reason: String = error
        .to_string()
        .chars()
        .take_while(|c| c.is_ascii_graphic() || *c == ' ')
        .take(100)
        .collect();
    Cause::Invalid(format!("a layer is not a usable tar archive: {reason}"))
}

struct Rationed<'a> {
    inner: &'a mut dyn Read,
    allowance: &'a Cell<u64>,
}

impl Read for Rationed<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.inner.read(buffer)?;
        let left = self.allowance.get().checked_sub(count as u64);
        self.allowance
            .set(left.ok_or_else(|| io::Error::other("a header is larger than 1 MiB"))?);
        Ok(count)
    }
}
