//! Installing the operating system on a worker's disk. Each disk gets a copy, so that the machine's
//! root can be made anew, and the state folder may lie on any file system.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Context;

use super::plan::{Files, System};
use crate::files::{self, Access};
use crate::tools;

/// Beside the disk's root, until it is part of that.
const UNPACKED: &str = "unpacked";

/// What is in `root` already stays. It can be repeated after a crash.
pub fn install(system: &System, root: &Path) -> anyhow::Result<()> {
    let unpacked = root.with_file_name(UNPACKED);
    files::remove(&unpacked)?;
    files::make_dir(&unpacked, Access::Everyone)?;
    let mut tar = Command::new("tar");
    tar.env("PATH", tools::SYSTEM_PATH)
        .current_dir(&unpacked)
        .args(["--extract", "--numeric-owner", "--force-local"])
        .args(["--exclude=./dev/*", "--file"]);
    tools::output(tar.arg(&system.archive))?;
    write(&system.files, &unpacked)?;
    update_format_2(&unpacked, root)?;
    merge(&unpacked, root)?;
    files::remove(&unpacked)
}

pub fn write(contents: &Files, root: &Path) -> anyhow::Result<()> {
    contents.iter().try_for_each(|(path, content)| {
        let path = root.join(path.trim_start_matches('/'));
        files::write(&path, Access::Everyone, content)
    })
}

/// A disk of the folder's format 2 has no system, but stand-ins for some of a system's files.
fn update_format_2(system: &Path, root: &Path) -> anyhow::Result<()> {
    let is_file = |path: &Path| path.is_file() && !path.is_symlink();
    let etc = root.join("etc");
    if etc.is_symlink() {
        return Ok(());
    }
    for name in ["passwd", "group"] {
        let path = etc.join(name);
        if is_file(&path) {
            let own = files::read(&path)?.unwrap_or_default();
            let of_system = files::read(&system.join("etc").join(name))?.unwrap_or_default();
            files::write(&path, Access::Everyone, with_accounts(&own, &of_system))?;
        }
    }
    let release = etc.join("os-release");
    if is_file(&release) {
        files::remove(&release)?;
    }
    Ok(())
}

/// `own`, and the lines of `more` whose names it lacks.
fn with_accounts(own: &str, more: &str) -> String {
    fn name(line: &str) -> Option<&str> {
        line.split(':').next()
    }
    let is_new = |line: &&str| own.lines().all(|known| name(known) != name(line));
    let lines = own.lines().chain(more.lines().filter(is_new));
    lines.flat_map(|line| [line, "\n"]).collect()
}

/// Moves what `target` lacks. It follows no link, which could lead to the host's files.
fn merge(source: &Path, target: &Path) -> anyhow::Result<()> {
    // An empty folder was only a mount point. Any other stays.
    let _ = fs::remove_dir(target);
    let is_folder = |path: &Path| path.is_dir() && !path.is_symlink();
    if !target.exists() && !target.is_symlink() {
        fs::rename(source, target).with_context(|| format!("cannot make {}", target.display()))?;
    } else if is_folder(source) && is_folder(target) {
        for name in files::list(source)? {
            merge(&source.join(&name), &target.join(&name))?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn contents(files: &[(&str, &str)]) -> Files {
        let owned = |&(path, content): &(&str, &str)| (path.to_owned(), content.to_owned());
        files.iter().map(owned).collect()
    }

    #[test]
    fn a_disk_of_format_2_gets_a_system_and_keeps_its_own_files() {
        let folder = tempfile::tempdir().unwrap();
        let [root, host, archive] =
            ["root", "host", "a:b.tar"].map(|name| folder.path().join(name));
        let packed = tempfile::tempdir().unwrap();
        let of_system = [
            ("/etc/hosts", "the system's"),
            ("/etc/os-release", "ID=debian"),
            ("/etc/passwd", "root:x:0:0:root\nmessagebus:x:100:100:\n"),
            ("/srv/packages/Packages", ""),
            ("/usr/bin/systemctl", "a program"),
        ];
        write(&contents(&of_system), packed.path()).unwrap();
        let mut builder = tar::Builder::new(fs::File::create(&archive).unwrap());
        builder.append_dir_all(".", packed.path()).unwrap();
        builder.finish().unwrap();
        let kept = [
            ("/etc/hosts", "its own"),
            ("/usr/local/bin/tool", "a pool's"),
            ("/var/lib/kubelet/kubeconfig", "its identity"),
        ];
        let stand_ins = [
            ("/etc/os-release", "ID=hostplane"),
            ("/etc/passwd", "root:x:0:0:\ncore:x:1000:1000:\n"),
        ];
        write(&contents(&[&kept[..], &stand_ins].concat()), &root).unwrap();
        fs::create_dir(&host).unwrap();
        std::os::unix::fs::symlink(&host, root.join("srv")).unwrap();

        let system = System {
            archive,
            files: contents(&[("/etc/hosts", "a new one's"), ("/etc/hostname", "worker-1")]),
        };
        let accounts = "root:x:0:0:\ncore:x:1000:1000:\nmessagebus:x:100:100:\n";
        let gained = [
            ("/etc/hostname", "worker-1"),
            ("/etc/os-release", "ID=debian"),
            ("/etc/passwd", accounts),
            ("/usr/bin/systemctl", "a program"),
        ];
        for _ in 0..2 {
            install(&system, &root).unwrap();
            for (path, content) in kept.iter().chain(&gained) {
                assert_eq!(fs::read_to_string(root.join(&path[1..])).unwrap(), *content);
            }
            assert!(files::list(&host).unwrap().is_empty());
        }
    }
}
