//! A worker's own root. As on Fedora CoreOS, `/usr` is the system's and read-only, here the host's,
//! and Ignition fills in the rest at the first start.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::process::Stdio;

use anyhow::{Context, ensure};
use rustix::mount::{MountFlags, UnmountFlags, mount, mount_remount, unmount};

use super::plan::{MachineImage, inside};
use super::seal::{self, Source};
use super::{DISK, PROVISIONED, SCRATCH, USER_DATA};
use crate::files::{self, Access};
use crate::tools::{self, Tools};
use crate::{logs, state_dir};

/// In the disk's folder, which keeps the host's other users out.
pub const ROOT: &str = "root";

/// The disk with nothing mounted on it, which is all that Ignition can write to.
const SYSROOT: &str = "/sysroot";
const OLD_ROOT: &str = "/.host";
const SYSTEM_FOLDERS: [&str; 5] = ["/usr", "/bin", "/sbin", "/lib", "/lib64"];

/// Made or mounted on while the host's files are in reach, to which a link of Ignition's could lead.
const PREPARED: [&str; 13] = [
    OLD_ROOT,
    SYSROOT,
    "/dev",
    "/proc",
    "/run",
    "/sys",
    "/tmp",
    "/usr",
    "/usr/local",
    "/var",
    "/var/lib",
    "/var/lib/containerd",
    "/var/log",
];

/// Leaves the host's files for the disk of the node `name`.
pub fn enter(state: &Path, name: &str, tools: &Tools) -> anyhow::Result<()> {
    let folder = format!("{}/{name}", state_dir::NODES);
    let (own, logs) = (
        Source::open(state.join(&folder))?,
        Source::open(state.join(state_dir::LOGS).join(name))?,
    );
    let (devices, kernel, programs) = (
        Source::open("/dev")?,
        Source::open("/sys")?,
        seal::Programs::open(tools)?,
    );
    let (mut links, mut system) = (Vec::new(), Vec::new());
    for path in SYSTEM_FOLDERS
        .map(Path::new)
        .into_iter()
        .filter(|path| path.exists())
    {
        match fs::read_link(path) {
            Ok(target) => links.push((path, target)),
            Err(_) => system.push((path, Source::open(path)?)),
        }
    }
    links.push((Path::new("/var/run"), "../run".into()));

    let root = state.join(&folder).join(DISK).join(ROOT);
    for path in PREPARED {
        ensure!(
            !root.join(&path[1..]).is_symlink(),
            "{path} on the worker's disk is a link, and must be a folder"
        );
    }
    let old_root = root.join(&OLD_ROOT[1..]);
    files::make_dir(&old_root, Access::OwnerOnly)?;
    Source::open(&root)?.bind(&root)?;
    rustix::process::pivot_root(&root, &old_root).context("cannot change the root")?;
    std::env::set_current_dir("/").context("cannot enter the new root")?;

    for folder in ["/proc", "/run", "/tmp", "/var/lib", "/usr/local"] {
        files::make_dir(Path::new(folder), Access::Everyone)?;
    }
    fs::set_permissions("/tmp", fs::Permissions::from_mode(0o1777))
        .context("cannot open /tmp to all")?;
    mount("proc", "/proc", "proc", MountFlags::NOSUID, None).context("cannot mount /proc")?;
    Source::open("/")?.bind(SYSROOT)?;
    devices.bind_tree("/dev")?;
    kernel.bind_tree("/sys")?;
    for (path, source) in system {
        source.bind(path)?;
        mount_remount(path, MountFlags::BIND | MountFlags::RDONLY, "")
            .with_context(|| format!("cannot make {} read-only", path.display()))?;
    }
    Source::open(format!("{SYSROOT}/usr/local"))?.bind("/usr/local")?;
    for (path, target) in links.iter().filter(|(path, _)| !path.is_symlink()) {
        symlink(target, path).with_context(|| format!("cannot link {}", path.display()))?;
    }

    seal::run_folder(programs)?;
    own.bind(inside(&folder))?;
    logs.bind(seal::LOGS)?;
    Source::open(inside(&format!("{folder}/{SCRATCH}")))?.bind("/var/lib/containerd")?;
    unmount(OLD_ROOT, UnmountFlags::DETACH).context("cannot let go of the host's files")?;
    // Never recursively: if a further mount lay under that one, this would be the host's root.
    fs::remove_dir(OLD_ROOT).context("the host's files are still mounted")?;
    seal::finish()
}

/// Makes the disk ready to start services from. `own` is the node's folder.
pub async fn boot(own: &Path, image: &MachineImage) -> anyhow::Result<()> {
    let write = |(path, content): (&String, &String)| {
        files::write(Path::new(path), Access::Everyone, content)
    };
    if !own.join(PROVISIONED).exists() {
        image.first_start.iter().try_for_each(write)?;
        // The stage `disks` is left out: the only disks in sight are the host's.
        for stage in ["fetch", "files"] {
            ignition(stage, &own.join(USER_DATA)).await?;
        }
        rustix::fs::syncfs(fs::File::open(SYSROOT)?).context("cannot flush the disk")?;
        files::write(&own.join(PROVISIONED), Access::Everyone, "")?;
    }
    image.every_start.iter().try_for_each(write)
}

async fn ignition(stage: &str, user_data: &Path) -> anyhow::Result<()> {
    let mut command = seal::command(tools::IGNITION.name());
    command.args([
        "-platform",
        "file",
        "-root",
        SYSROOT,
        "-log-to-stdout",
        "-stage",
        stage,
    ]);
    command
        .env("IGNITION_CONFIG_FILE", user_data)
        .stdout(logs::open(&seal::log_of(tools::IGNITION.name()))?);
    // After a failure it prints the whole config there, credentials included.
    command.stderr(Stdio::null());
    let status = tokio::process::Command::from(command)
        .status()
        .await
        .context("cannot run Ignition")?;
    ensure!(
        status.success(),
        "Ignition's stage {stage} failed ({status})"
    );
    Ok(())
}
