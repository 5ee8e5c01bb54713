//! Where the files of an image go: into memory, or into a folder of their own.

use std::collections::BTreeMap;
use std::fs::{DirBuilder, File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::Path;

use tempfile::TempDir;

use crate::registry::digest::Hasher;
use crate::registry::layers::{Sink, unreadable};
use crate::registry::{Cause, Digest};

/// Only the owner may read, and every file can be run.
const MODE: u32 = 0o700;

/// A folder `cache-*` of files under their paths in the image, removed when this is dropped.
/// It starts empty and never holds a link, so no path in it leads outside.
pub struct Extracted {
    folder: TempDir,
    files: BTreeMap<String, Digest>,
}

impl Extracted {
    pub(crate) fn new_in(parent: &Path) -> Result<Self, Cause> {
        let mut builder = tempfile::Builder::new();
        let folder = builder
            .prefix("cache-")
            .permissions(Permissions::from_mode(MODE))
            .tempdir_in(parent);
        Ok(Self {
            folder: folder.map_err(disk)?,
            files: BTreeMap::new(),
        })
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Each file's path in the image, and its SHA-256 as it was written.
    pub fn files(&self) -> &BTreeMap<String, Digest> {
        &self.files
    }
}

impl Sink for Extracted {
    fn put(&mut self, path: &str, content: &mut dyn Read) -> Result<(), Cause> {
        let target = self.folder().join(path);
        DirBuilder::new()
            .recursive(true)
            .mode(MODE)
            .create(target.parent().unwrap_or(self.folder()))
            .map_err(disk)?;
        let mut file = File::options()
            .write(true)
            .create(true)
            .truncate(true)
            .mode(MODE)
            .open(target)
            .map_err(disk)?;
        let (mut hasher, mut buffer) = (Hasher::sha256(), vec![0; 64 << 10]);
        while let count @ 1.. = content.read(&mut buffer).map_err(unreadable)? {
            hasher.update(&buffer[..count]);
            file.write_all(&buffer[..count]).map_err(disk)?;
        }
        self.files.insert(path.into(), hasher.finish());
        Ok(())
    }
}

impl Sink for BTreeMap<String, Vec<u8>> {
    fn put(&mut self, path: &str, content: &mut dyn Read) -> Result<(), Cause> {
        let mut bytes = Vec::new();
        content.read_to_end(&mut bytes).map_err(unreadable)?;
        self.insert(path.into(), bytes);
        Ok(())
    }
}

/// The kind alone, since the full text may name the random folder.
fn disk(error: io::Error) -> Cause {
    Cause::Disk(error.kind().to_string())
}
