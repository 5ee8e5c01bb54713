//! Furnishing a node's fresh namespaces so that nothing in them touches the host.

use std::fs::{self, File};
use std::net::Ipv4Addr;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Context;
use rustix::mount::{MountFlags, MountPropagationFlags, mount, mount_bind, mount_change};

use super::plan::{PROGRAMS, STATE, inside};
use crate::files::{self, Access};
use crate::tools::{self, Tools};

pub const LOGS: &str = "/var/log";
pub const TEMPORARY: &str = "/run/tmp";

/// The bridge that holds the node's address, and that further nodes can be plugged into.
const BRIDGE: &str = "nodes";

/// The kubelet insists on these values, and they belong to no namespace.
const HOST_WIDE_SYSCTLS: [(&str, &str); 6] = [
    ("kernel/keys/root_maxbytes", "25000000"),
    ("kernel/keys/root_maxkeys", "1000000"),
    ("kernel/panic", "10"),
    ("kernel/panic_on_oops", "1"),
    ("vm/overcommit_memory", "1"),
    ("vm/panic_on_oom", "0"),
];

/// Replaces the folders in which Kubernetes and containerd have paths that no setting moves.
/// `scratch` and `logs` are relative to the state folder.
pub fn file_systems(state: &Path, scratch: &str, logs: &str, tools: &Tools) -> anyhow::Result<()> {
    // Opened first, because they may lie below a folder that is about to be covered.
    let open = |path: &Path| File::open(path).with_context(|| format!("cannot open {}", path.display()));
    let state = open(state)?;
    let programs: Vec<_> =
        tools.iter().map(|(name, path)| Ok((name, open(path)?))).collect::<anyhow::Result<_>>()?;

    mount("tmpfs", "/run", "tmpfs", MountFlags::NOSUID, c"mode=755").context("cannot mount /run")?;
    for folder in [STATE, PROGRAMS, TEMPORARY] {
        files::make_dir(Path::new(folder), Access::OwnerOnly)?;
    }
    bind(&path_of(&state), Path::new(STATE))?;
    for (name, program) in programs {
        let target = Path::new(PROGRAMS).join(name);
        files::write(&target, Access::OwnerOnly, "")?;
        bind(&path_of(&program), &target)?;
    }
    bind(Path::new(&inside(scratch)), Path::new("/var/lib"))?;
    bind(Path::new(&inside(logs)), Path::new(LOGS))?;
    shield_sysctls()?;

    // The kubelet's mounts must reach the pods. `unshare` has already cut the link to the host's.
    mount_change("/", MountPropagationFlags::SHARED | MountPropagationFlags::REC)
        .context("cannot make the mounts shared")
}

/// Covers each setting with a plain file that already holds what the kubelet wants.
fn shield_sysctls() -> anyhow::Result<()> {
    for (name, value) in HOST_WIDE_SYSCTLS {
        let (stand_in, real) = (Path::new("/run/sysctls").join(name), Path::new("/proc/sys").join(name));
        if real.exists() {
            files::write(&stand_in, Access::Everyone, format!("{value}\n"))?;
            bind(&stand_in, &real)?;
        }
    }
    Ok(())
}

fn path_of(file: &File) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_raw_fd()).into()
}

fn bind(source: &Path, target: &Path) -> anyhow::Result<()> {
    mount_bind(source, target).with_context(|| format!("cannot mount {}", target.display()))
}

/// Gives the node a name and an address. No interface leads to the host.
pub fn network(name: &str, address: Ipv4Addr) -> anyhow::Result<()> {
    rustix::system::sethostname(name.as_bytes()).context("cannot set the host name")?;
    for change in [
        "link set lo up".to_owned(),
        format!("link add {BRIDGE} type bridge"),
        format!("address add {address}/24 dev {BRIDGE}"),
        format!("link set {BRIDGE} up"),
        // It leads nowhere, but a packet to a Service needs some route before it is translated.
        format!("route add default dev {BRIDGE}"),
    ] {
        tools::output(Command::new(Path::new(PROGRAMS).join(tools::IP.name())).args(change.split(' ')))
            .with_context(|| format!("cannot run `ip {change}`"))?;
    }
    fs::write("/proc/sys/net/ipv4/ip_forward", "1").context("cannot turn on forwarding in the node")
}
