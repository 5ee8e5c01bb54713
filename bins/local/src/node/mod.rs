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
mod process;
mod seal;
mod supervisor;
mod system;

use std::net::TcpListener;
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use jiff::Timestamp;
use rustix::process::Signal;
use serde::{Deserialize, Serialize};

use self::cgroups::Cgroups;
pub use self::init::init;
pub use self::plan::{Files, Forward, Gate, Machine, Plan, Root, Service, System, inside};
use self::process::Process;
pub use self::supervisor::{ServiceState, ServiceStates};
use crate::files::{self, Access};
use crate::progress::within;
use crate::state_dir::{self, StateDir};
use crate::{logs, tools};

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
const UNSHARE_LIMIT: Duration = Duration::from_secs(20);
const STOP_LIMIT: Duration = Duration::from_secs(40);

/// How to find a started node again.
#[derive(Serialize, Deserialize)]
struct Record {
    /// The `unshare` that waits for the node's first process.
    keeper: Process,
    /// A copy of the state folder has this record too, but must not stop the original's node.
    folder: String,
    #[serde(default)]
    started: Timestamp,
}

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

    /// `None` unless it runs.
    fn record(&self) -> anyhow::Result<Option<Record>> {
        let folder = self.dir.identity()?;
        let record: Option<Record> = files::read_json(&self.file(RECORD))?;
        Ok(record.filter(|record| record.folder == folder && record.keeper.runs()))
    }

    fn keeper(&self) -> anyhow::Result<Option<Process>> {
        Ok(self.record()?.map(|record| record.keeper))
    }

    pub fn started(&self) -> anyhow::Result<Option<Timestamp>> {
        Ok(self.record()?.map(|record| record.started))
    }

    pub fn runs(&self) -> anyhow::Result<bool> {
        Ok(self.keeper()?.is_some())
    }

    /// The host's ID for the node's first process, which `nsenter --target` takes.
    pub fn pid(&self) -> anyhow::Result<Option<i32>> {
        Ok(self
            .keeper()?
            .and_then(|keeper| keeper.child())
            .map(|init| init.id()))
    }

    pub fn services(&self) -> anyhow::Result<ServiceStates> {
        Ok(files::read_json(&self.file(SERVICES))?.unwrap_or_default())
    }

    /// Starts a stopped node. Connections to each listener go to the plan's forward of that index.
    /// `plug` gets the ID of the node's first process, before that sets up its network.
    pub fn start(
        &self,
        plan: &Plan,
        listeners: &[TcpListener],
        plug: impl FnOnce(i32) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        // No container outlives its node, so neither do its logs.
        files::remove(&self.logs())?;
        files::make_dir(&self.logs(), Access::OwnerOnly)?;
        files::make_dir(&self.file(SCRATCH), Access::OwnerOnly)?;
        files::write_json(&self.file(PLAN), plan)?;
        Cgroups::find()?.create(&self.cgroup()?)?;

        let (ours, theirs) =
            std::os::unix::net::UnixStream::pair().context("cannot make a socket pair")?;
        let log = logs::open(&self.log(INIT_LOG))?;
        let keeper = Command::new(tools::UNSHARE.find()?)
            .args([
                "--net",
                "--pid",
                "--mount",
                "--ipc",
                "--uts",
                "--fork",
                "--kill-child",
                "--mount-proc",
            ])
            .arg(std::env::current_exe().context("cannot find our own binary")?)
            .args(["local", "node-init", &self.name, "--dir"])
            .arg(self.dir.path())
            .env_clear()
            .current_dir("/")
            .process_group(0)
            .stdin(OwnedFd::from(theirs))
            .stdout(log.try_clone()?)
            .stderr(log)
            .spawn()
            .context("cannot run unshare")?;

        // The node does nothing until it has the listeners, and ends if we die before sending them.
        // So no node ever runs without a record.
        let handed_over = Process::find(keeper.id())
            .context("unshare has ended")
            .and_then(|keeper| {
                let record = Record {
                    keeper,
                    folder: self.dir.identity()?,
                    started: Timestamp::now(),
                };
                files::write_json(&self.file(RECORD), &record)?;
                // Until `unshare` has a child, it may still be in the host's namespaces.
                within(UNSHARE_LIMIT, || {
                    record.keeper.child().is_some() || !record.keeper.runs()
                });
                plug(
                    record
                        .keeper
                        .child()
                        .context("unshare has started nothing")?
                        .id(),
                )?;
                forward::send(&ours, listeners)
            });
        handed_over.map_err(|error| {
            anyhow::anyhow!(
                "cannot start node {}: {error:#}{}",
                self.name,
                logs::tail(&self.log(INIT_LOG))
            )
        })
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

    /// Ends the node, and removes what it or a crashed predecessor left. True if it was running.
    pub fn stop(&self) -> anyhow::Result<bool> {
        let keeper = self.keeper()?;
        if let Some(keeper) = &keeper {
            // To the pods this is a power cut, which etcd is built for; an orderly end would wait out
            // every pod's grace period.
            keeper
                .child()
                .as_ref()
                .unwrap_or(keeper)
                .signal(Signal::KILL)?;
            // The keeper ends last: the kernel lets it reap the first process only after all others.
            ensure!(
                within(STOP_LIMIT, || !keeper.runs()),
                "node {} (process {}) still runs {} s after SIGKILL",
                self.name,
                keeper.id(),
                STOP_LIMIT.as_secs()
            );
        }
        Cgroups::find()?.remove(&self.cgroup()?)?;
        for name in [SCRATCH, SERVICES, RECORD] {
            files::remove(&self.file(name))?;
        }
        Ok(keeper.is_some())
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
