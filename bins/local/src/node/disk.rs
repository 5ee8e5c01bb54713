//! Booting a worker: the node's first process enters its disk, and there becomes systemd.

use std::fs;
use std::os::unix::process::CommandExt;
use std::path::Path;

use anyhow::{Context, ensure};
use rustix::mount::{UnmountFlags, unmount};

use super::cgroups::Cgroups;
use super::plan::{Machine, inside};
use super::seal::{self, Source};
use super::{DISK, INSTALLED, PROVISIONED, kernel, system};
use crate::files::{self, Access};
use crate::{logs, state_dir};

/// In the disk's folder, which keeps the host's other users out.
pub const ROOT: &str = "root";

/// The disk with nothing mounted on it, which is all that Ignition can write to.
const SYSROOT: &str = "/sysroot";
const OLD_ROOT: &str = "/.host";

/// Made or mounted on while the host's files are in reach, to which a link on the disk could lead.
const PREPARED: [&str; 8] = [
    OLD_ROOT, SYSROOT, "/dev", "/proc", "/run", "/sys", "/var", "/var/log",
];

/// Leaves the host's files for the disk of the node `name`.
pub fn enter(state: &Path, name: &str, machine: &Machine) -> anyhow::Result<()> {
    let folder = format!("{}/{name}", state_dir::NODES);
    let disk = state.join(&folder).join(DISK);
    let root = disk.join(ROOT);
    if let Some(system) = &machine.system {
        system::install(system, &root)?;
        rustix::fs::syncfs(fs::File::open(&root)?).context("cannot flush the disk")?;
        files::write(&state.join(&folder).join(INSTALLED), Access::Everyone, "")?;
    }
    for path in PREPARED {
        ensure!(
            !root.join(&path[1..]).is_symlink(),
            "{path} on the worker's disk is a link, and must be a folder"
        );
    }
    let own = Source::open(state.join(&folder))?;
    let logs = Source::open(state.join(state_dir::LOGS).join(name))?;
    let cgroups = Cgroups::find()?.join(&machine.cgroup)?;

    let old_root = root.join(&OLD_ROOT[1..]);
    files::make_dir(&old_root, Access::OwnerOnly)?;
    Source::open(&root)?.bind(&root)?;
    rustix::process::pivot_root(&root, &old_root).context("cannot change the root")?;
    std::env::set_current_dir("/").context("cannot enter the new root")?;

    seal::mount_new("proc", "/proc", c"")?;
    Source::open("/")?.bind(SYSROOT)?;
    seal::mount_new("sysfs", "/sys", c"")?;
    seal::mount_new("tmpfs", "/run", c"mode=755")?;
    kernel::mount_devices()?;
    cgroups.mount()?;
    kernel::protect()?;
    own.bind(inside(&folder))?;
    logs.bind(seal::LOGS)?;
    unmount(OLD_ROOT, UnmountFlags::DETACH).context("cannot let go of the host's files")?;
    // Never recursively: if a further mount lay under that one, this would be the host's root.
    fs::remove_dir(OLD_ROOT).context("the host's files are still mounted")?;
    seal::finish()
}

/// Returns only on failure. `own` is the node's folder.
pub fn boot(own: &Path, machine: &Machine) -> anyhow::Result<()> {
    if !own.join(PROVISIONED).exists() {
        let log = logs::open(&seal::log_of(&machine.first_boot_log))?;
        let mut shell = seal::command("sh");
        shell
            .args(["-ec", &machine.first_boot])
            .current_dir(own)
            .stdout(log.try_clone()?)
            .stderr(log);
        let status = shell.status().context("cannot run sh")?;
        ensure!(status.success(), "the first boot failed ({status})");
    }
    system::write(&machine.every_boot, Path::new("/"))?;
    let error = seal::command("unshare")
        .args(["--cgroup", "setpriv", kernel::WITHOUT_CAPABILITIES])
        .arg("/sbin/init")
        .env_remove("TMPDIR")
        // By this systemd knows to leave the hardware alone.
        .env("container", "hostplane")
        .exec();
    Err(error).context("cannot start systemd")
}
