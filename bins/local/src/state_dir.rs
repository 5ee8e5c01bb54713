//! The folder that holds a local cluster: its layout, its format version and its lock.

use std::collections::BTreeMap;
use std::fs::{self, File, TryLockError};
use std::net::{Ipv4Addr, SocketAddrV4, TcpListener};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use serde::{Deserialize, Serialize};

use crate::files::{self, Access};

/// Raise this when an older Hostplane would misread the folder.
const FORMAT: u64 = 3;
/// Its workers get their operating system at their next start.
const OLDEST_FORMAT: u64 = 2;

/// In the place of a cluster's name: the proxy that leads to every node port.
pub const NODE_PORT_PROXY: &str = "node-port-proxy";

/// Its presence is what makes a folder ours.
pub const MARKER: &str = "hostplane-local.json";

pub const ETCD: &str = "etcd";
pub const LOGS: &str = "logs";
pub const MANIFESTS: &str = "manifests";
pub const MIRROR: &str = "mirror";
pub const NODES: &str = "nodes";
pub const PKI: &str = "pki";
pub const REGISTRY: &str = "registry";
pub const VOLUMES: &str = "volumes";

const FOLDERS: [(&str, Access); 8] = [
    (ETCD, Access::OwnerOnly),
    (LOGS, Access::OwnerOnly),
    (MANIFESTS, Access::Everyone),
    (MIRROR, Access::Everyone),
    (NODES, Access::Everyone),
    (PKI, Access::OwnerOnly),
    (REGISTRY, Access::Everyone),
    (VOLUMES, Access::OwnerOnly),
];

#[derive(Serialize, Deserialize)]
struct Marker {
    format: u64,
    /// For each cluster, the port of its API server on the host's loopback.
    ports: BTreeMap<String, u16>,
}

pub struct StateDir {
    path: PathBuf,
    /// The lock is on the folder itself, so that a purge has no lock file to race with.
    handle: File,
}

impl StateDir {
    /// Locks the folder, after making it ours if it is missing or empty.
    pub fn create_locked(path: &Path) -> anyhow::Result<Self> {
        files::make_dir(path, Access::Everyone)?;
        let dir = Self::at(path)?.with_context(|| format!("{} has vanished", path.display()))?;
        dir.lock()?;
        if dir.is_empty()? {
            files::write_json(
                &dir.join(MARKER),
                &Marker {
                    format: FORMAT,
                    ports: BTreeMap::new(),
                },
            )?;
        }
        dir.marker()?;
        for (name, access) in FOLDERS {
            files::make_dir(&dir.join(name), access)?;
        }
        Ok(dir)
    }

    /// `None` if the folder is missing or empty; an error if it holds something else.
    pub fn open(path: &Path) -> anyhow::Result<Option<Self>> {
        match Self::at(path)? {
            Some(dir) if !dir.is_empty()? => dir.marker().map(|_| Some(dir)),
            _ => Ok(None),
        }
    }

    pub fn existing(path: &Path) -> anyhow::Result<Self> {
        Self::open(path)?.with_context(|| format!("there is no cluster in {}", path.display()))
    }

    fn at(path: &Path) -> anyhow::Result<Option<Self>> {
        let opened = fs::canonicalize(path).and_then(|path| {
            Ok(Self {
                handle: File::open(&path)?,
                path,
            })
        });
        files::if_found(opened).with_context(|| format!("cannot open {}", path.display()))
    }

    /// Keeps other commands from changing the folder until this one ends.
    pub fn lock(&self) -> anyhow::Result<()> {
        let path = self.path.display();
        // Root runs programs as this folder's files describe them.
        let found = self
            .handle
            .metadata()
            .with_context(|| format!("cannot inspect {path}"))?;
        let trusted = found.uid() == 0 || sudo_user().is_some_and(|(user, _)| user == found.uid());
        ensure!(
            trusted && found.mode() & 0o002 == 0,
            "another user can write to {path}; choose a folder of your own with --dir"
        );
        match self.handle.try_lock() {
            Ok(()) => Ok(()),
            Err(TryLockError::WouldBlock) => {
                bail!("another `hostplane local` command is working on {path}")
            }
            Err(TryLockError::Error(error)) => {
                Err(error).with_context(|| format!("cannot lock {path}"))
            }
        }
    }

    fn is_empty(&self) -> anyhow::Result<bool> {
        Ok(files::list(&self.path)?
            .iter()
            .all(|name| name.starts_with(files::UNFINISHED_PREFIX)))
    }

    fn marker(&self) -> anyhow::Result<Marker> {
        let (path, file) = (self.path.display(), self.join(MARKER));
        let marker: serde_json::Value = files::read_json(&file)?.with_context(|| {
            format!(
                "{path} is not a folder of `hostplane local`: it has other files, and no {MARKER}"
            )
        })?;
        // Another format may have any other shape, so the version is read first.
        if let Some(format) = marker["format"]
            .as_u64()
            .filter(|format| !(OLDEST_FORMAT..=FORMAT).contains(format))
        {
            let advice = if format > FORMAT {
                "use a newer Hostplane"
            } else {
                "choose another with --dir"
            };
            bail!(
                "{path} has format {format}, and this Hostplane knows only {OLDEST_FORMAT} to {FORMAT}: {advice}"
            );
        }
        serde_json::from_value(marker).with_context(|| format!("{} is damaged", file.display()))
    }

    /// Call this before writing what an older Hostplane would misread.
    pub fn raise_format(&self) -> anyhow::Result<()> {
        let marker = Marker {
            format: FORMAT,
            ..self.marker()?
        };
        files::write_json(&self.join(MARKER), &marker)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn join(&self, name: impl AsRef<Path>) -> PathBuf {
        self.path.join(name)
    }

    /// Unique on this machine. A renamed folder keeps it, and a copy gets its own.
    pub fn identity(&self) -> anyhow::Result<String> {
        let found = self
            .handle
            .metadata()
            .with_context(|| format!("cannot inspect {}", self.path.display()))?;
        Ok(format!("{:x}-{:x}", found.dev(), found.ino()))
    }

    pub fn kubeconfig(&self, cluster: &str) -> PathBuf {
        self.join(format!("{cluster}.kubeconfig"))
    }

    /// Under sudo, the file goes to the user who asked for the cluster.
    pub fn write_kubeconfig(&self, cluster: &str, text: &str) -> anyhow::Result<()> {
        files::write_with(&self.kubeconfig(cluster), Access::OwnerOnly, |file| {
            if let Some((user, group)) = sudo_user() {
                std::os::unix::fs::fchown(&*file, Some(user), Some(group))?;
            }
            Ok(std::io::Write::write_all(file, text.as_bytes())?)
        })
    }

    /// The URL of a cluster's API server, as the host reaches it.
    pub fn server(&self, cluster: &str) -> anyhow::Result<String> {
        Ok(format!("https://{}", self.address(cluster)?))
    }

    pub fn node_port_proxy(&self) -> anyhow::Result<String> {
        Ok(format!("http://{}", self.address(NODE_PORT_PROXY)?))
    }

    fn address(&self, name: &str) -> anyhow::Result<SocketAddrV4> {
        let port = self
            .marker()?
            .ports
            .remove(name)
            .with_context(|| format!("{MARKER} has no port for {name}"))?;
        Ok(SocketAddrV4::new(Ipv4Addr::LOCALHOST, port))
    }

    /// Listens on the cluster's port of last time or, if that is taken, on a free one.
    pub fn listen(&self, cluster: &str) -> anyhow::Result<TcpListener> {
        let mut marker = self.marker()?;
        let bind = |port| TcpListener::bind((Ipv4Addr::LOCALHOST, port));
        let remembered = marker.ports.get(cluster).and_then(|&port| bind(port).ok());
        let listener = remembered
            .map_or_else(|| bind(0), Ok)
            .context("cannot listen on loopback")?;
        marker
            .ports
            .insert(cluster.to_owned(), listener.local_addr()?.port());
        files::write_json(&self.join(MARKER), &marker)?;
        Ok(listener)
    }

    /// Deletes what is ours, and then the folder. Returns the names of other files, which keep it.
    pub fn purge(self) -> anyhow::Result<Vec<String>> {
        let kubeconfigs: Vec<_> = self
            .marker()?
            .ports
            .keys()
            .map(|cluster| self.kubeconfig(cluster))
            .collect();
        for (folder, _) in FOLDERS {
            files::refuse_mounts_inside(&self.join(folder))?;
        }
        let mut others = Vec::new();
        for name in files::list(&self.path)? {
            let path = self.join(&name);
            let ours = FOLDERS.iter().any(|(folder, _)| *folder == name)
                || name.starts_with(files::UNFINISHED_PREFIX)
                || kubeconfigs.contains(&path);
            if ours {
                files::remove(&path)?;
            } else if name != MARKER {
                others.push(name);
            }
        }
        // The marker goes last, so that an interrupted purge can be run again.
        files::remove(&self.join(MARKER))?;
        match fs::remove_dir(&self.path) {
            // A mount point is busy, and was there before us.
            Err(error) if others.is_empty() && error.kind() != std::io::ErrorKind::ResourceBusy => {
                Err(error).with_context(|| format!("cannot remove {}", self.path.display()))
            }
            _ => Ok(others),
        }
    }
}

fn sudo_user() -> Option<(u32, u32)> {
    let number = |name| std::env::var(name).ok()?.parse().ok();
    number("SUDO_UID").zip(number("SUDO_GID"))
}
