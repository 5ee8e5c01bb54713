//! Looking at the host, to see what a cluster changes or leaves behind.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::cluster::Cluster;
use crate::support::process::tool;
use crate::support::stdout_of;

/// What a cluster must never change, running or not.
pub fn settings() -> Vec<String> {
    let commands = [
        ("ip", "-4 route show table all"),
        ("ip", "-brief link"),
        // Without counters, which any traffic moves.
        ("nft", "--stateless list ruleset"),
    ];
    let files = [
        "/proc/self/mounts",
        "/proc/net/ip_tables_names",
        "/proc/sys/kernel/hostname",
        "/proc/sys/kernel/panic",
        "/proc/sys/kernel/panic_on_oops",
        "/proc/sys/net/ipv4/ip_forward",
        "/proc/sys/vm/overcommit_memory",
    ];
    let folders = [
        "/etc/cni",
        "/opt/containerd",
        "/run/containerd",
        "/usr/libexec/kubernetes",
        "/var/lib/cni",
        "/var/lib/kubelet",
        "/var/log/pods",
    ];
    let outputs = commands.map(|(program, words)| stdout_of(tool(program).args(words.split(' '))));
    let contents = files.map(|file| format!("{file}: {}", fs::read_to_string(file).unwrap_or_default()));
    let presence = folders.map(|folder| format!("{folder}: {}", Path::new(folder).exists()));
    [&outputs[..], &contents, &presence].concat()
}

/// The processes and cgroups of a running cluster.
pub struct Footprint {
    processes: Vec<Process>,
    cgroups: Vec<PathBuf>,
}

impl Footprint {
    pub fn of(cluster: &Cluster) -> Self {
        let all = Process::all();
        let init = cluster.pid();
        let keeper = all.iter().find(|process| process.pid == init).unwrap().parent;
        let mut processes: Vec<_> = all.iter().filter(|process| process.pid == keeper).copied().collect();
        let mut next = 0;
        while let Some(&Process { pid, .. }) = processes.get(next) {
            processes.extend(all.iter().filter(|process| process.parent == pid));
            next += 1;
        }
        let footprint = Self { processes, cgroups: cgroups(cluster) };
        assert!(footprint.processes.len() > 2 && !footprint.cgroups.is_empty(), "the cluster is not running");
        footprint
    }

    #[track_caller]
    pub fn assert_gone(&self) {
        let same = |old: &Process, now: &Process| (old.pid, old.started) == (now.pid, now.started);
        let mut left = Process::all();
        left.retain(|now| self.processes.iter().any(|old| same(old, now)));
        assert!(left.is_empty(), "still running: {left:?}");
        let left: Vec<_> = self.cgroups.iter().filter(|group| group.exists()).collect();
        assert!(left.is_empty(), "still there: {left:?}");
    }
}

pub fn cgroups(cluster: &Cluster) -> Vec<PathBuf> {
    let folder = fs::metadata(&cluster.dir).unwrap();
    let name = format!("hostplane-{:x}-{:x}-management", folder.dev(), folder.ino());
    let root = Path::new("/sys/fs/cgroup");
    let hierarchies = fs::read_dir(root).unwrap().map(|entry| entry.unwrap().path()).chain([root.to_owned()]);
    hierarchies.map(|hierarchy| hierarchy.join(&name)).filter(|group| group.exists()).collect()
}

#[derive(Clone, Copy, Debug)]
struct Process {
    pid: i32,
    parent: i32,
    started: u64,
}

impl Process {
    /// Without zombies: collecting those is up to the host's init.
    fn all() -> Vec<Self> {
        let read = |entry: fs::DirEntry| {
            let pid = entry.file_name().to_str()?.parse().ok()?;
            let stat = fs::read_to_string(entry.path().join("stat")).ok()?;
            let fields: Vec<_> = stat.rsplit_once(") ")?.1.split(' ').collect();
            (fields[0] != "Z").then_some(Self {
                pid,
                parent: fields[1].parse().ok()?,
                started: fields[19].parse().ok()?,
            })
        };
        fs::read_dir("/proc").unwrap().filter_map(|entry| read(entry.ok()?)).collect()
    }
}
