//! A node: programs that share their own network, PID, mount, IPC and UTS namespaces.
//!
//! [`Node`] is the view from the host. It writes a [`Plan`] and has `unshare` start [`init`] as the
//! first process of the new namespaces. When that process ends, the kernel ends every other one and
//! drops every mount and interface, so only cgroups and files are left to remove.

pub mod agents;
mod cgroups;
mod disk;
mod forward;
mod init;
mod kernel;
mod plan;
mod power;
mod process;
mod seal;
mod supervisor;
mod system;

use std::path::PathBuf;

use anyhow::{Context, bail, ensure};

pub use self::init::init;
pub use self::plan::{Files, Forward, Gate, Machine, Plan, Root, Service, System, inside};
pub use self::supervisor::{ServiceState, ServiceStates};
use crate::files::{self, Access};
use crate::logs;
use crate::state_dir::{self, StateDir};

// In a node's own folder.
const CONFIG: &str = "config";
const DISK: &str = "disk";
/// There once the disk has an operating system.
const INSTALLED: &str = "installed";
pub const PLAN: &str = "plan.json";
/// There once the user data has been carried out.
pub const PROVISIONED: &str = "provisioned";
const RECORD: &str = "process.json";
const SCRATCH: &str = "scratch";
const SERVICES: &str = "services.json";
pub const USER_DATA: &str = "user-data";

const INIT_LOG: &str = "init";

pub struct Node<'a> {
    dir: &'a StateDir,
    name: String,
}

impl<'a> Node<'a> {
    pub fn new(dir: &'a StateDir, name: &str) -> Self {
        Self {
            dir,
            name: name.to_owned(),
        }
    }

    /// Every node that was ever started from this folder.
    pub fn all(dir: &'a StateDir) -> anyhow::Result<Vec<Self>> {
        Ok(files::list(&dir.join(state_dir::NODES))?
            .into_iter()
            .map(|name| Self { dir, name })
            .collect())
    }

    /// True if any was running. One that will not stop does not keep the others running.
    pub fn stop_all(dir: &StateDir) -> anyhow::Result<bool> {
        let outcomes: Vec<_> = Node::all(dir)?.iter().map(Node::stop).collect();
        outcomes
            .into_iter()
            .try_fold(false, |any, outcome| Ok(outcome? || any))
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    fn folder(&self) -> PathBuf {
        self.dir.join(state_dir::NODES).join(&self.name)
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.folder().join(name)
    }

    /// Where the host sees the files of a node that has a disk.
    pub fn root(&self) -> PathBuf {
        self.file(DISK).join(disk::ROOT)
    }

    /// Gives a new node an empty disk, and the user data for its first boot.
    pub fn give_user_data(&self, config: &str) -> anyhow::Result<()> {
        files::make_dir(&self.file(DISK), Access::OwnerOnly)?;
        files::write(&self.file(USER_DATA), Access::OwnerOnly, config)
    }

    pub fn has_system(&self) -> bool {
        self.file(INSTALLED).exists()
    }

    pub fn is_provisioned(&self) -> bool {
        self.file(PROVISIONED).exists()
    }

    fn logs(&self) -> PathBuf {
        self.dir.join(state_dir::LOGS).join(&self.name)
    }

    pub fn log(&self, service: &str) -> PathBuf {
        self.logs().join(format!("{service}.log"))
    }

    /// The name of the cgroup that holds this node's pods, in every hierarchy.
    pub fn cgroup(&self) -> anyhow::Result<String> {
        Ok(format!("hostplane-{}-{}", self.dir.identity()?, self.name))
    }

    /// Writes a program's configuration, and returns the path at which the node sees it.
    pub fn configure(&self, name: &str, content: &str) -> anyhow::Result<String> {
        files::make_dir(&self.file(CONFIG), Access::OwnerOnly)?;
        files::write(&self.file(CONFIG).join(name), Access::OwnerOnly, content)?;
        Ok(self.config_inside(name))
    }

    fn config_inside(&self, name: &str) -> String {
        self.file_inside(&format!("{CONFIG}/{name}"))
    }

    /// The path at which the node sees a file of its own folder.
    pub fn file_inside(&self, name: &str) -> String {
        inside(&format!("{}/{}/{name}", state_dir::NODES, self.name))
    }

    /// An overlay cannot keep its changes on another overlay, such as a container's root.
    pub fn snapshotter(&self) -> anyhow::Result<&'static str> {
        const OVERLAYFS: rustix::fs::FsWord = 0x794c_7630;
        let found = rustix::fs::statfs(self.dir.path())
            .context("cannot tell the state folder's file system")?;
        Ok(if found.f_type == OVERLAYFS {
            "native"
        } else {
            "overlayfs"
        })
    }

    pub fn services(&self) -> anyhow::Result<ServiceStates> {
        Ok(files::read_json(&self.file(SERVICES))?.unwrap_or_default())
    }

    /// Fails, with the end of the log that tells why, if the node or one of its programs is broken.
    pub fn check(&self) -> anyhow::Result<()> {
        ensure!(
            self.runs()?,
            "node {} has ended{}",
            self.name,
            logs::tail(&self.log(INIT_LOG))
        );
        for (service, state) in self.services()? {
            if state.keeps_failing() {
                bail!("{service} {state}{}", logs::tail(&self.log(&service)));
            }
        }
        Ok(())
    }

    pub fn refuse_mounts(&self) -> anyhow::Result<()> {
        [self.logs(), self.folder()]
            .iter()
            .try_for_each(|folder| files::refuse_mounts_inside(folder))
    }

    /// Ends the node, and deletes all its files.
    pub fn delete(&self) -> anyhow::Result<()> {
        self.refuse_mounts()?;
        self.stop()?;
        files::remove(&self.logs())?;
        files::remove(&self.folder())
    }
}
