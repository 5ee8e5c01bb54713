//! A node's cgroup. It holds the pods of the management node, and all of a worker.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Context;

use super::kernel;
use super::seal::{self, Source};
use crate::files;
use crate::progress::within;

const MOUNT_POINT: &str = "/sys/fs/cgroup";

/// Processes that were killed a moment ago still count as members.
const REMOVAL_LIMIT: Duration = Duration::from_secs(20);

#[derive(Debug, PartialEq, Eq)]
pub enum Cgroups {
    /// A hierarchy per controller, and in the hybrid layout a v2 one that has none.
    V1(Vec<PathBuf>),
    V2(PathBuf),
}

impl Cgroups {
    pub fn find() -> anyhow::Result<Self> {
        Self::at(Path::new(MOUNT_POINT))
    }

    fn at(root: &Path) -> anyhow::Result<Self> {
        if root.join("cgroup.controllers").exists() {
            return Ok(Self::V2(root.to_owned()));
        }
        // `cpu` is often a link to `cpu,cpuacct`.
        let mut hierarchies: Vec<_> = files::list(root)?
            .iter()
            .map(|name| root.join(name))
            .collect();
        hierarchies.retain(|path| !path.is_symlink() && path.join("cgroup.procs").exists());
        anyhow::ensure!(
            !hierarchies.is_empty(),
            "no cgroups are mounted at {}",
            root.display()
        );
        Ok(Self::V1(hierarchies))
    }

    fn hierarchies(&self) -> &[PathBuf] {
        match self {
            Self::V1(hierarchies) => hierarchies,
            Self::V2(root) => std::slice::from_ref(root),
        }
    }

    pub fn create(&self, name: &str) -> anyhow::Result<()> {
        for hierarchy in self.hierarchies() {
            let group = hierarchy.join(name);
            fs::create_dir_all(&group)
                .and_then(|()| match self {
                    Self::V1(_) => inherit_cpuset(hierarchy, &group),
                    Self::V2(_) => delegate_controllers(hierarchy),
                })
                .with_context(|| format!("cannot set up the cgroup {}", group.display()))?;
        }
        Ok(())
    }

    /// Moves this process into the group.
    pub fn join(&self, name: &str) -> anyhow::Result<Joined> {
        let mut groups = Vec::new();
        for hierarchy in self.hierarchies() {
            let group = hierarchy.join(name);
            fs::write(group.join("cgroup.procs"), "0")
                .with_context(|| format!("cannot join the cgroup {}", group.display()))?;
            groups.push((hierarchy.clone(), Source::open(group)?));
        }
        let link = |name: &String| {
            let path = Path::new(MOUNT_POINT).join(name);
            Some((fs::read_link(&path).ok()?, path))
        };
        let links = match self {
            Self::V1(_) => {
                let names = files::list(Path::new(MOUNT_POINT))?;
                Some(names.iter().filter_map(link).collect())
            }
            Self::V2(_) => None,
        };
        Ok(Joined { groups, links })
    }

    pub fn remove(&self, name: &str) -> anyhow::Result<()> {
        for group in self
            .hierarchies()
            .iter()
            .map(|hierarchy| hierarchy.join(name))
        {
            let mut removal = Ok(None);
            within(REMOVAL_LIMIT, || {
                removal = files::if_found(remove_tree(&group));
                !removal
                    .as_ref()
                    .is_err_and(|error| error.kind() == ErrorKind::ResourceBusy)
            });
            removal.with_context(|| format!("cannot remove the cgroup {}", group.display()))?;
        }
        Ok(())
    }
}

/// The groups that this process is in.
pub struct Joined {
    /// By their hierarchy's mount point.
    groups: Vec<(PathBuf, Source)>,
    /// On v1: the target and the path of each link between hierarchies.
    links: Option<Vec<(PathBuf, PathBuf)>>,
}

impl Joined {
    /// Lays them out as the host has its hierarchies. In a cgroup namespace, each is then a root.
    pub fn mount(self) -> anyhow::Result<()> {
        let mut groups = self.groups.into_iter();
        let mut bind = || groups.try_for_each(|(hierarchy, group)| group.bind(hierarchy));
        let Some(links) = self.links else {
            return bind();
        };
        seal::mount_new("tmpfs", MOUNT_POINT, c"mode=755")?;
        bind()?;
        for (target, path) in links {
            std::os::unix::fs::symlink(target, &path)
                .with_context(|| format!("cannot link {}", path.display()))?;
        }
        // Or systemd would try to add the hierarchies that the host lacks.
        kernel::make_read_only(MOUNT_POINT)
    }
}

/// A new v1 cpuset has no processor and no memory, so no process could join it.
fn inherit_cpuset(parent: &Path, group: &Path) -> io::Result<()> {
    for setting in ["cpuset.cpus", "cpuset.mems"] {
        if let Some(value) = files::if_found(fs::read(parent.join(setting)))? {
            fs::write(group.join(setting), value)?;
        }
    }
    Ok(())
}

/// The kubelet refuses a v2 cgroup that lacks one of these, unless the kernel does too.
fn delegate_controllers(parent: &Path) -> io::Result<()> {
    let available = fs::read_to_string(parent.join("cgroup.controllers"))?;
    let needed = available
        .split_whitespace()
        .filter(|name| ["cpu", "cpuset", "hugetlb", "memory", "pids"].contains(name));
    let request: Vec<_> = needed.map(|name| format!("+{name}")).collect();
    fs::write(parent.join("cgroup.subtree_control"), request.join(" ")).map_err(|error| match error.kind() {
    io::ErrorKind::ResourceBusy => io::Error::other(
        "the top cgroup holds processes, as in a container with a cgroup namespace; start it with --cgroupns=host",
    ),
    _ => error,
})
}

/// A cgroup's files cannot be unlinked; they go with their folder.
fn remove_tree(group: &Path) -> io::Result<()> {
    for entry in fs::read_dir(group)? {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            remove_tree(&entry.path())?;
        }
    }
    fs::remove_dir(group)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tree(files: &[(&str, &str)]) -> tempfile::TempDir {
        let root = tempfile::tempdir().unwrap();
        for (name, content) in files {
            files::write(&root.path().join(name), files::Access::Everyone, content).unwrap();
        }
        root
    }

    #[test]
    fn v1_gets_a_group_in_each_hierarchy_and_a_filled_cpuset() {
        let root = tree(&[
            ("cpu,cpuacct/cgroup.procs", ""),
            ("cpuset/cgroup.procs", ""),
            ("cpuset/cpuset.cpus", "0-1"),
        ]);
        let root = root.path();
        std::os::unix::fs::symlink("cpu,cpuacct", root.join("cpu")).unwrap();
        let cgroups = Cgroups::at(root).unwrap();
        assert_eq!(
            cgroups,
            Cgroups::V1(vec![root.join("cpu,cpuacct"), root.join("cpuset")])
        );
        cgroups.create("node").unwrap();
        assert!(root.join("cpu,cpuacct/node").is_dir());
        assert_eq!(
            fs::read_to_string(root.join("cpuset/node/cpuset.cpus")).unwrap(),
            "0-1"
        );
    }

    #[test]
    fn v2_gets_one_group_with_the_needed_controllers_that_the_kernel_has() {
        let root = tree(&[("cgroup.controllers", "cpuset cpu io memory pids misc\n")]);
        let cgroups = Cgroups::at(root.path()).unwrap();
        cgroups.create("node").unwrap();
        let request = fs::read_to_string(root.path().join("cgroup.subtree_control")).unwrap();
        assert_eq!(request, "+cpuset +cpu +memory +pids");
        fs::create_dir_all(root.path().join("node/kubepods/burstable")).unwrap();
        cgroups.remove("node").unwrap();
        assert!(!root.path().join("node").exists());
        cgroups.remove("node").unwrap();
    }
}
