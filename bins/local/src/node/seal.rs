//! Furnishing a node's fresh namespaces so that nothing in them touches the host.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::Context;
use rustix::mount::{
    MountFlags, MountPropagationFlags, mount, mount_bind, mount_bind_recursive, mount_change,
};

use super::SCRATCH;
use super::plan::{PROGRAMS, STATE, inside};
use crate::files::{self, Access};
use crate::state_dir;
use crate::tools::{self, Tools};

pub const LOGS: &str = "/var/log";
const TEMPORARY: &str = "/run/tmp";

/// The kubelet insists on these values, and they belong to no namespace.
const HOST_WIDE_SYSCTLS: [(&str, &str); 6] = [
    ("kernel/keys/root_maxbytes", "25000000"),
    ("kernel/keys/root_maxkeys", "1000000"),
    ("kernel/panic", "10"),
    ("kernel/panic_on_oops", "1"),
    ("vm/overcommit_memory", "1"),
    ("vm/panic_on_oom", "0"),
];

/// Keeps the host's files, but for the folders in which Kubernetes and containerd have paths that
/// no setting moves.
pub fn cover_host(state: &Path, name: &str, tools: &Tools) -> anyhow::Result<()> {
    let state = Source::open(state)?;
    run_folder(Programs::open(tools)?)?;
    state.bind(STATE)?;
    Source::open(inside(&format!("{}/{name}/{SCRATCH}", state_dir::NODES)))?.bind("/var/lib")?;
    Source::open(inside(&format!("{}/{name}", state_dir::LOGS)))?.bind(LOGS)?;
    finish()
}

/// Something to mount. It is held open, because its path may be covered or gone by then.
pub struct Source(File);

impl Source {
    pub fn open(path: impl AsRef<Path>) -> anyhow::Result<Self> {
        let path = path.as_ref();
        File::open(path)
            .map(Self)
            .with_context(|| format!("cannot open {}", path.display()))
    }

    pub fn bind(self, target: impl AsRef<Path>) -> anyhow::Result<()> {
        self.mount(target.as_ref(), |source, target| mount_bind(source, target))
    }

    /// With all that is mounted below it.
    pub fn bind_tree(self, target: impl AsRef<Path>) -> anyhow::Result<()> {
        self.mount(target.as_ref(), |source, target| {
            mount_bind_recursive(source, target)
        })
    }

    fn mount(
        self,
        target: &Path,
        bind: fn(&str, &Path) -> rustix::io::Result<()>,
    ) -> anyhow::Result<()> {
        if self.0.metadata()?.is_dir() {
            files::make_dir(target, Access::Everyone)?;
        } else if !target.exists() {
            files::write(target, Access::OwnerOnly, "")?;
        }
        bind(&format!("/proc/self/fd/{}", self.0.as_raw_fd()), target)
            .with_context(|| format!("cannot mount {}", target.display()))
    }
}

pub struct Programs(Vec<(String, Source)>);

impl Programs {
    pub fn open(tools: &Tools) -> anyhow::Result<Self> {
        let opened = tools
            .iter()
            .map(|(name, path)| Ok((name.to_owned(), Source::open(path)?)));
        opened.collect::<anyhow::Result<_>>().map(Self)
    }
}

/// Mounts an empty `/run`, and the programs in it.
pub fn run_folder(programs: Programs) -> anyhow::Result<()> {
    mount("tmpfs", "/run", "tmpfs", MountFlags::NOSUID, c"mode=755")
        .context("cannot mount /run")?;
    for folder in [STATE, PROGRAMS, TEMPORARY] {
        files::make_dir(Path::new(folder), Access::OwnerOnly)?;
    }
    programs
        .0
        .into_iter()
        .try_for_each(|(name, program)| program.bind(Path::new(PROGRAMS).join(name)))
}

/// The last step for either kind of root.
pub fn finish() -> anyhow::Result<()> {
    shield_sysctls()?;
    // The kubelet's mounts must reach the pods. `unshare` has already cut the link to the host's.
    mount_change(
        "/",
        MountPropagationFlags::SHARED | MountPropagationFlags::REC,
    )
    .context("cannot make the mounts shared")
}

/// Covers each setting with a plain file that already holds what the kubelet wants.
fn shield_sysctls() -> anyhow::Result<()> {
    for (name, value) in HOST_WIDE_SYSCTLS {
        let (stand_in, real) = (
            Path::new("/run/sysctls").join(name),
            Path::new("/proc/sys").join(name),
        );
        if real.exists() {
            files::write(&stand_in, Access::Everyone, format!("{value}\n"))?;
            Source::open(&stand_in)?.bind(&real)?;
        }
    }
    Ok(())
}

/// A program of the node. A bare name is looked up among the tools first.
pub fn command(program: &str) -> Command {
    let mut command = Command::new(program);
    command
        .env("PATH", format!("{PROGRAMS}:{}", tools::SYSTEM_PATH))
        .env("TMPDIR", TEMPORARY);
    command.stdin(Stdio::null());
    command
}

pub fn log_of(service: &str) -> PathBuf {
    Path::new(LOGS).join(format!("{service}.log"))
}
