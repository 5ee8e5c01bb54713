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
        "/etc/hosts",
        "/etc/passwd",
        "/etc/resolv.conf",
        "/proc/self/mounts",
        "/proc/net/ip_tables_names",
        "/proc/sys/fs/file-max",
        "/proc/sys/fs/nr_open",
        "/proc/sys/kernel/core_pattern",
        "/proc/sys/kernel/hostname",
        "/proc/sys/kernel/panic",
        "/proc/sys/kernel/panic_on_oops",
        "/proc/sys/kernel/pid_max",
        "/proc/sys/net/ipv4/ip_forward",
        "/proc/sys/net/netfilter/nf_conntrack_max",
        "/proc/sys/vm/overcommit_memory",
    ];
    let folders = [
        "/etc/cloud/cloud.cfg.d/90-local.cfg",
        "/etc/cni",
        "/etc/default/kubelet",
        "/etc/from-the-pool",
        "/etc/kubernetes",
        "/etc/selinux/config",
        "/etc/systemd/system/kubelet.service",
        "/opt/bin",
        "/opt/cni",
        "/opt/containerd",
        "/run/containerd",
        "/sysroot",
        "/usr/libexec/kubernetes",
        "/var/lib/cni",
        "/var/lib/kubelet",
        "/var/log/pods",
    ];
    let outputs = commands.map(|(program, words)| stdout_of(tool(program).args(words.split(' '))));
    let contents =
        files.map(|file| format!("{file}: {}", fs::read_to_string(file).unwrap_or_default()));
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
        Self::new(
            cluster
                .pids()
                .into_values()
                .flat_map(Process::of_node)
                .collect(),
            cgroups(cluster),
        )
    }

    pub fn of_node(cluster: &Cluster, name: &str) -> Self {
        let mut cgroups = cgroups(cluster);
        cgroups.retain(|group| group.to_str().unwrap().ends_with(name));
        Self::new(Process::of_node(cluster.pid(name)), cgroups)
    }

    fn new(processes: Vec<Process>, cgroups: Vec<PathBuf>) -> Self {
        let footprint = Self { processes, cgroups };
        assert!(
            footprint.processes.len() > 2 && !footprint.cgroups.is_empty(),
            "the cluster is not running"
        );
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

/// Of all its nodes.
pub fn cgroups(cluster: &Cluster) -> Vec<PathBuf> {
    let folder = fs::metadata(&cluster.dir).unwrap();
    let prefix = format!("/hostplane-{:x}-{:x}-", folder.dev(), folder.ino());
    let below = |folder: &Path| {
        fs::read_dir(folder)
            .into_iter()
            .flatten()
            .map(|entry| entry.unwrap().path())
    };
    let root = Path::new("/sys/fs/cgroup");
    let hierarchies = below(root)
        .filter(|path| !path.to_str().unwrap().contains(&prefix))
        .chain([root.to_owned()]);
    let mut groups: Vec<_> = hierarchies
        .flat_map(|hierarchy| below(&hierarchy))
        .collect();
    groups.retain(|group| group.to_string_lossy().contains(&prefix));
    groups.sort();
    groups
}

/// The interfaces that are up in a process's network namespace.
pub fn links_of(pid: i32) -> Vec<String> {
    let mut ip = tool("nsenter");
    ip.args(["--net", "--target", &pid.to_string()])
        .arg(tool("ip").get_program());
    let listing = stdout_of(ip.args(["-brief", "link", "show", "up"]));
    listing
        .lines()
        .map(|line| line.split([' ', '@']).next().unwrap().to_owned())
        .collect()
}

/// The ID of a process of that name in a pod of the management node.
pub fn process_in_a_pod(cluster: &Cluster, name: &str) -> i32 {
    processes_in_pods(cluster, name, &[])[0]
}

/// Those whose command line holds all of `parts`.
pub fn processes_in_pods(cluster: &Cluster, name: &str, parts: &[String]) -> Vec<i32> {
    let init = cluster.pid("management");
    let network = |pid: i32| fs::read_link(format!("/proc/{pid}/ns/net")).ok();
    let read = |pid: i32, file: &str| {
        fs::read_to_string(format!("/proc/{pid}/{file}"))
            .unwrap_or_default()
            .replace('\0', " ")
    };
    let fits = |pid: i32| {
        read(pid, "comm").trim() == name
            && parts.iter().all(|part| read(pid, "cmdline").contains(part))
    };
    let pids = Process::of_node(init)
        .into_iter()
        .map(|process| process.pid);
    pids.filter(|&pid| fits(pid) && network(pid) != network(init))
        .collect()
}

#[derive(Clone, Copy, Debug)]
struct Process {
    pid: i32,
    parent: i32,
    started: u64,
}

impl Process {
    /// The `unshare` above a node's first process, and all below it.
    fn of_node(init: i32) -> Vec<Self> {
        let all = Self::all();
        let keeper = all
            .iter()
            .find(|process| process.pid == init)
            .unwrap()
            .parent;
        let mut processes: Vec<_> = all
            .iter()
            .filter(|process| process.pid == keeper)
            .copied()
            .collect();
        let mut next = 0;
        while let Some(&Self { pid, .. }) = processes.get(next) {
            processes.extend(all.iter().filter(|process| process.parent == pid));
            next += 1;
        }
        processes
    }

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
        fs::read_dir("/proc")
            .unwrap()
            .filter_map(|entry| read(entry.ok()?))
            .collect()
    }
}
