//! What a worker sees of the host's kernel. systemd, a pool's units and a worker's script take the
//! machine for their own, so all that belongs to the whole host is hidden or read-only.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use anyhow::Context;
use rustix::fs::{CWD, FileType, Mode, makedev, mknodat};
use rustix::mount::{MountFlags, mount_remount};

use super::seal::{self, Source};
use crate::files;

/// For `setpriv`. Without these, nothing loads a module, sets the clock, turns on auditing or
/// outranks the host's own processes.
pub const WITHOUT_CAPABILITIES: &str = "--bounding-set=-audit_control,-audit_read,-mac_admin,\
    -sys_module,-sys_rawio,-sys_resource,-sys_time,-syslog,-wake_alarm";

/// Name, major and minor number.
const DEVICES: [(&str, u32, u32); 6] = [
    ("full", 1, 7),
    ("null", 1, 3),
    ("random", 1, 8),
    ("tty", 5, 0),
    ("urandom", 1, 9),
    ("zero", 1, 5),
];

const DEVICE_LINKS: [(&str, &str); 6] = [
    ("fd", "/proc/self/fd"),
    // The kubelet does not start without it.
    ("kmsg", "null"),
    ("ptmx", "pts/ptmx"),
    ("stderr", "fd/2"),
    ("stdin", "fd/0"),
    ("stdout", "fd/1"),
];

pub fn mount_devices() -> anyhow::Result<()> {
    seal::mount_new("tmpfs", "/dev", c"mode=755")?;
    seal::mount_new("tmpfs", "/dev/shm", c"mode=1777")?;
    seal::mount_new("devpts", "/dev/pts", c"ptmxmode=666,mode=620,gid=5")?;
    let folder = Path::new("/dev");
    for (name, major, minor) in DEVICES {
        let (path, device) = (folder.join(name), makedev(major, minor));
        mknodat(CWD, &path, FileType::CharacterDevice, Mode::empty(), device)
            .with_context(|| format!("cannot make /dev/{name}"))?;
        fs::set_permissions(path, fs::Permissions::from_mode(0o666))?;
    }
    DEVICE_LINKS.iter().try_for_each(|(name, target)| {
        symlink(target, folder.join(name)).with_context(|| format!("cannot make /dev/{name}"))
    })
}

/// Call this once `/proc`, `/sys` and `/run` are mounted.
pub fn protect() -> anyhow::Result<()> {
    Source::open("/proc/sys")?.bind("/proc/sys")?;
    // These belong to the node's own network.
    Source::open("/proc/sys/net")?.bind("/proc/sys/net")?;
    for path in ["/proc/sys", "/sys"] {
        make_read_only(path)?;
    }
    // `swapoff -a` turns off what this lists.
    seal::cover("/proc/swaps", "Filename\tType\tSize\tUsed\tPriority\n")?;
    // By this the kubelet and the journal tell one boot from the next.
    let id = files::read(Path::new("/proc/sys/kernel/random/uuid"))?;
    seal::cover("/proc/sys/kernel/random/boot_id", &id.unwrap_or_default())
}

pub fn make_read_only(path: &str) -> anyhow::Result<()> {
    mount_remount(path, MountFlags::BIND | MountFlags::RDONLY, "")
        .with_context(|| format!("cannot make {path} read-only"))
}
