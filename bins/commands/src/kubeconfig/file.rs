//! One of the user's kubeconfig files. Saving keeps its encoding, links, owner, mode and attributes.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt, OpenOptionsExt, fchown};
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use hostplane_runtime::yaml::{self, Step};
use serde_json::Value;

pub struct UserFile {
    pub path: PathBuf,
    /// `None` if there is no such file.
    stored: Option<Vec<u8>>,
    text: String,
    /// The first one, which alone kubectl reads. It is null in an empty file.
    pub document: Value,
    pub is_changed: bool,
}

/// kubectl's lock: the file `NAME.lock` exists.
pub struct Lock(PathBuf);

impl UserFile {
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        let read = || {
            let stored = content(path)?;
            let text = hostplane_runtime::text::decode(stored.as_deref().unwrap_or_default())?;
            anyhow::Ok(Self {
                path: path.into(),
                document: first_document(&text)?,
                is_changed: false,
                stored,
                text,
            })
        };
        read().with_context(|| format!("cannot read {}", path.display()))
    }

    pub fn exists(&self) -> bool {
        self.stored.is_some()
    }

    /// Changes it in memory.
    pub fn set(&mut self, path: &[Step], value: &Value) -> anyhow::Result<()> {
        self.text = yaml::set(&self.text, path, value)
            .with_context(|| format!("cannot edit {}", self.path.display()))?;
        (self.document, self.is_changed) = (first_document(&self.text)?, true);
        Ok(())
    }

    pub fn lock_path(&self) -> PathBuf {
        self.path.with_added_extension("lock")
    }

    /// `None` if another program has the lock, or has written the file since it was read.
    pub fn lock(&self) -> io::Result<Option<Lock>> {
        if let Some(folder) = self.path.parent() {
            DirBuilder::new()
                .recursive(true)
                .mode(0o700)
                .create(folder)?;
        }
        let lock = match File::create_new(self.lock_path()) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => return Ok(None),
            created => created.map(|_| Lock(self.lock_path()))?,
        };
        Ok((content(&self.path)? == self.stored).then_some(lock))
    }

    /// Opens it for [`Self::save`]. A link that leads nowhere yet gets its target.
    pub fn open(&self) -> anyhow::Result<File> {
        let mut options = OpenOptions::new();
        let file = options
            .write(true)
            .create(true)
            .mode(0o600)
            .open(&self.path)?;
        // Root could write it all the same.
        ensure!(
            !file.metadata()?.permissions().readonly(),
            "it is read-only"
        );
        Ok(file)
    }

    pub fn save(&self, file: &File) -> io::Result<()> {
        let content = self.encoded();
        swap(&self.path, file, &content).or_else(|_| overwrite(file, &content))
    }

    fn encoded(&self) -> Vec<u8> {
        let marked = format!("\u{feff}{}", self.text);
        match self.stored.as_deref().unwrap_or_default() {
            [0xff, 0xfe, ..] => marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            [0xfe, 0xff, ..] => marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            [0xef, 0xbb, 0xbf, ..] => marked.into(),
            _ => self.text.clone().into(),
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.0);
    }
}

fn content(path: &Path) -> io::Result<Option<Vec<u8>>> {
    match fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        read => read.map(Some),
    }
}

fn first_document(text: &str) -> anyhow::Result<Value> {
    let document = yaml::documents(text)?
        .into_iter()
        .next()
        .unwrap_or_default();
    let fields = [
        "clusters",
        "contexts",
        "current-context",
        "preferences",
        "users",
    ];
    let is_config = match document.get("kind") {
        Some(kind) => kind == "Config",
        None => document.as_object().is_some_and(|all| {
            all.keys().all(|key| key == "apiVersion")
                || fields.iter().any(|field| all.contains_key(*field))
        }),
    };
    ensure!(document.is_null() || is_config, "it is no kubeconfig");
    Ok(document)
}

/// Puts a new file in the place of `old` in one step, if that would differ in nothing but content.
fn swap(path: &Path, old: &File, content: &[u8]) -> io::Result<()> {
    let (target, metadata) = (path.canonicalize()?, old.metadata()?);
    let mut new = tempfile::NamedTempFile::new_in(target.parent().unwrap_or(&target))?;
    // Access control lists and security labels are extended attributes.
    let has_attributes =
        |file: &File| rustix::fs::flistxattr(file, &mut [0_u8; 0]).is_ok_and(|size| size > 0);
    if metadata.nlink() > 1 || has_attributes(old) || has_attributes(new.as_file()) {
        return Err(ErrorKind::Unsupported.into());
    }
    fchown(new.as_file(), Some(metadata.uid()), Some(metadata.gid()))?;
    new.as_file().set_permissions(metadata.permissions())?;
    new.write_all(content)?;
    new.as_file().sync_all()?;
    new.persist(target)?;
    Ok(())
}

/// The file first grows by empty lines, so that a full disk leaves it as it was.
fn overwrite(file: &File, content: &[u8]) -> io::Result<()> {
    let (old, new) = (file.metadata()?.len(), content.len() as u64);
    let padding = vec![b'\n'; new.saturating_sub(old) as usize];
    let grown = file
        .write_all_at(&padding, old)
        .and_then(|()| file.sync_all());
    grown.inspect_err(|_| drop(file.set_len(old)))?;
    file.write_all_at(content, 0)?;
    file.set_len(new)?;
    file.sync_all()
}
