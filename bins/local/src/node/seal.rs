//! Furnishing a node's fresh namespaces so that nothing in them touches the host.

use std::ffi::CStr;
use std::fs::File;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::Context;
use rustix::mount::{MountFlags, MountPropagationFlags, mount, mount_bind, mount_change};

use super::SCRATCH;
use super::plan::{PROGRAMS, STATE, inside};
use crate::files::{self, Access};
use crate::state_dir;
use crate::tools::{self, Tools};

pub const LOGS: &str = "/var/log";
const TEMPORARY: &str = "/run/tmp";
const STAND_INS: &str = "/run/stand-ins";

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
    let programs = tools
        .iter()
        .map(|(name, path)| Ok((name, Source::open(path)?)));
    let programs: Vec<_> = programs.collect::<anyhow::Result<_>>()?;
    mount_new("tmpfs", "/run", c"mode=755")?;
    for (name, program) in programs {
        program.bind(Path::new(PROGRAMS).join(name))?;
    }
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
        let target = target.as_ref();
        if self.0.metadata()?.is_dir() {
            files::make_dir(target, Access::Everyone)?;
        } else if !target.exists() {
            files::write(target, Access::OwnerOnly, "")?;
        }
        mount_bind(format!("/proc/self/fd/{}", self.0.as_raw_fd()), target)
            .with_context(|| format!("cannot mount {}", target.display()))
    }
}

pub fn mount_new(kind: &str, target: &str, options: &CStr) -> anyhow::Result<()> {
    files::make_dir(Path::new(target), Access::Everyone)?;
    mount(kind, target, kind, MountFlags::NOSUID, options)
        .with_context(|| format!("cannot mount {target}"))
}

/// The last step for either kind of root.
pub fn finish() -> anyhow::Result<()> {
    files::make_dir(Path::new(TEMPORARY), Access::OwnerOnly)?;
    for (name, value) in HOST_WIDE_SYSCTLS {
        cover(&format!("/proc/sys/{name}"), &format!("{value}\n"))?;
    }
    // The kubelet's mounts must reach the pods. `unshare` has already cut the link to the host's.
    mount_change(
        "/",
        MountPropagationFlags::SHARED | MountPropagationFlags::REC,
    )
    .context("cannot make the mounts shared")
}

/// Mounts a plain file over one of the kernel's, if the kernel has that.
pub fn cover(path: &str, content: &str) -> anyhow::Result<()> {
    if !Path::new(path).exists() {
        return Ok(());
    }
    let stand_in = PathBuf::from(format!("{STAND_INS}{path}"));
    files::write(&stand_in, Access::Everyone, content)?;
    Source::open(stand_in)?.bind(path)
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
