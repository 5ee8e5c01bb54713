//! A layer of an image. The same files always give the same bytes, and so the same digest.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::Context;
use tar::{EntryType, Header};

use hostplane_runtime::libraries;

pub const USER: u32 = 1001;
pub const LIBRARY_FOLDER: &str = "/usr/lib";

enum Entry {
    Folder { mode: u32 },
    Executable { source: PathBuf },
    Text(String),
    Link { target: String },
}

/// By path, which puts each folder before its content.
pub struct Layer(BTreeMap<PathBuf, Entry>);

impl Layer {
    /// Holds the program `source` at `target`, and what it needs to start.
    pub fn with_program(source: &Path, target: &str) -> anyhow::Result<Self> {
        let mut layer = Self(BTreeMap::new());
        layer.add("/tmp", Entry::Folder { mode: 0o1777 });
        layer.add(
            "/etc/nsswitch.conf",
            Entry::Text("hosts: files dns\n".to_owned()),
        );
        layer.add(
            "/etc/passwd",
            Entry::Text(format!("nonroot:x:{USER}:{USER}::/tmp:/sbin/nologin\n")),
        );
        layer.add("/etc/protocols", Entry::Text(super::PROTOCOLS.to_owned()));
        layer.add_program(source, target)?;
        Ok(layer)
    }

    pub fn add_program(&mut self, source: &Path, target: &str) -> anyhow::Result<()> {
        self.add(
            target,
            Entry::Executable {
                source: source.to_owned(),
            },
        );
        let needs = libraries::needed_by(source)
            .with_context(|| format!("cannot tell which libraries {} needs", source.display()))?;
        if let Some(needs) = needs {
            self.add(
                &needs.loader,
                Entry::Executable {
                    source: needs.loader.clone(),
                },
            );
            for (name, source) in needs.libraries {
                self.add(
                    Path::new(LIBRARY_FOLDER).join(name),
                    Entry::Executable { source },
                );
            }
        }
        Ok(())
    }

    /// At the path that it has here.
    pub fn add_file(&mut self, source: PathBuf) {
        self.add(source.clone(), Entry::Executable { source });
    }

    pub fn link(&mut self, path: &str, target: &str) {
        self.add(
            path,
            Entry::Link {
                target: target.to_owned(),
            },
        );
    }

    fn add(&mut self, path: impl AsRef<Path>, entry: Entry) {
        let path = path.as_ref().strip_prefix("/").unwrap_or(path.as_ref());
        for folder in path
            .ancestors()
            .skip(1)
            .filter(|folder| !folder.as_os_str().is_empty())
        {
            self.0
                .entry(folder.to_owned())
                .or_insert(Entry::Folder { mode: 0o755 });
        }
        self.0.insert(path.to_owned(), entry);
    }

    /// As an uncompressed tar file: it never leaves the machine.
    pub fn write_to(&self, output: impl Write) -> anyhow::Result<()> {
        let mut archive = tar::Builder::new(io::BufWriter::with_capacity(1 << 20, output));
        for (path, entry) in &self.0 {
            entry
                .append(path, &mut archive)
                .with_context(|| format!("cannot pack /{}", path.display()))?;
        }
        Ok(archive.into_inner()?.flush()?)
    }
}

impl Entry {
    fn append(&self, path: &Path, archive: &mut tar::Builder<impl Write>) -> io::Result<()> {
        let header = |kind, mode, size| {
            let mut header = Header::new_gnu();
            header.set_entry_type(kind);
            header.set_mode(mode);
            header.set_size(size);
            header.set_uid(0);
            header.set_gid(0);
            header
        };
        match self {
            Self::Folder { mode } => archive.append_data(
                &mut header(EntryType::Directory, *mode, 0),
                path,
                io::empty(),
            ),
            Self::Executable { source } => {
                let file = File::open(source)?;
                archive.append_data(
                    &mut header(EntryType::Regular, 0o755, file.metadata()?.len()),
                    path,
                    file,
                )
            }
            Self::Text(text) => {
                let mut header = header(EntryType::Regular, 0o644, text.len() as u64);
                archive.append_data(&mut header, path, text.as_bytes())
            }
            Self::Link { target } => {
                archive.append_link(&mut header(EntryType::Symlink, 0o777, 0), path, target)
            }
        }
    }
}
