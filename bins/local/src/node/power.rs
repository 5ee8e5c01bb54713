//! Starting a node, finding it again, and ending it.

use std::net::TcpListener;
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, ensure};
use jiff::Timestamp;
use rustix::process::Signal;
use serde::{Deserialize, Serialize};

use super::cgroups::Cgroups;
use super::process::Process;
use super::{INIT_LOG, Node, PLAN, Plan, RECORD, SCRATCH, SERVICES, forward};
use crate::files::{self, Access};
use crate::progress::within;
use crate::{logs, tools};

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

impl Node<'_> {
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
}
