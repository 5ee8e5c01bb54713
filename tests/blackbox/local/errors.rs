//! What the commands say and leave when they cannot do their job.

use std::fs::{self, File, Permissions};
use std::io::{BufRead, BufReader};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};

use super::cluster::{Cluster, names_in};
use super::host::{self, Footprint};
use crate::support::needs_root;
use crate::support::process::{tool, tools_bin};
use crate::support::root::skip;
use crate::support::{HOSTPLANE, assert_contains, error_of, stdout_of};

const MARKER: &str = "hostplane-local.json";
const NOBODY: u32 = 65534;

fn folder_with(files: &[(&str, &str)]) -> Cluster {
    let cluster = Cluster::new();
    fs::create_dir_all(&cluster.dir).unwrap();
    for (name, content) in files {
        fs::write(cluster.dir.join(name), content).unwrap();
    }
    cluster
}

fn stopped_cluster() -> Cluster {
    folder_with(&[(MARKER, r#"{"format": 2, "ports": {}}"#)])
}

/// `up`, with a containerd that exits at once.
fn up_that_fails(cluster: &Cluster, flags: &[&str]) -> Command {
    let tools = cluster.scratch.path().join("tools");
    fs::create_dir_all(tools.join("bin")).unwrap();
    symlink(tool("false").get_program(), tools.join("bin/containerd")).unwrap();
    let path = std::env::var_os("PATH").unwrap_or_default();
    let path = std::env::join_paths(
        [tools_bin()]
            .into_iter()
            .chain(std::env::split_paths(&path)),
    )
    .unwrap();
    let mut command = cluster.command(&[&["up", "--nodes=0"], flags].concat());
    command.env("HOSTPLANE_TOOLS", tools).env("PATH", path);
    command
}

#[test]
fn without_a_cluster_down_succeeds_status_fails_and_neither_makes_the_folder() {
    let cluster = Cluster::new();
    assert_contains(
        cluster.succeeds(&["down", "--purge"]),
        "There is no cluster in",
    );
    cluster.fails(&["status"], "there is no cluster in");
    cluster.fails(&["add-node", "example"], "there is no cluster in");
    assert!(!cluster.dir.exists());
}

#[test]
fn a_stopped_cluster_takes_no_worker_and_gives_no_kubeconfig() {
    let cluster = stopped_cluster();
    for command in ["add-node", "kubeconfig"] {
        cluster.fails(
            &[command, "example"],
            "is stopped; `hostplane local up` starts it",
        );
    }
    assert_eq!(names_in(&cluster.dir), [MARKER]);
}

#[test]
fn purge_refuses_a_folder_that_is_not_ours() {
    let cluster = folder_with(&[("logs", "mine")]);
    cluster.fails(&["down", "--purge"], "is not a folder of `hostplane local`");
    assert_eq!(names_in(&cluster.dir), ["logs"]);
}

#[test]
fn up_refuses_a_folder_that_is_not_ours_or_that_others_can_write_to() {
    needs_root!();
    let cluster = folder_with(&[("notes", "mine")]);
    cluster.fails(&["up"], "is not a folder of `hostplane local`");
    assert_eq!(names_in(&cluster.dir), ["notes"]);

    let cluster = folder_with(&[]);
    fs::set_permissions(&cluster.dir, Permissions::from_mode(0o777)).unwrap();
    cluster.fails(&["up"], "another user can write to");
}

#[test]
fn purge_keeps_files_that_the_user_added() {
    needs_root!();
    let cluster = stopped_cluster();
    fs::create_dir(cluster.dir.join("etcd")).unwrap();
    fs::write(cluster.dir.join("my.kubeconfig"), "mine").unwrap();
    assert_contains(
        cluster.succeeds(&["down", "--purge"]),
        "not ours: my.kubeconfig",
    );
    assert_eq!(names_in(&cluster.dir), ["my.kubeconfig"]);
}

#[test]
fn a_newer_or_damaged_format_is_refused() {
    for (marker, complaint) in [
        (r#"{"format": 4}"#, "use a newer Hostplane"),
        ("{", "is damaged"),
    ] {
        let cluster = folder_with(&[(MARKER, marker)]);
        cluster.fails(&["status"], complaint);
        cluster.fails(&["down", "--purge"], complaint);
        assert_eq!(names_in(&cluster.dir), [MARKER]);
    }
}

#[test]
fn a_second_command_is_turned_away_while_one_is_at_work() {
    needs_root!();
    let cluster = stopped_cluster();
    let first = File::open(&cluster.dir).unwrap();
    first.lock().unwrap();
    cluster.fails(&["up"], "another `hostplane local` command is working on");
    cluster.fails(&["down"], "another `hostplane local` command is working on");
    cluster.fails(&["status"], "is stopped");
}

#[test]
fn without_root_up_says_so() {
    let cluster = Cluster::new();
    // The build folder may be closed to other users.
    let copy = cluster.scratch.path().join("hostplane");
    stdout_of(Command::new("install").arg(HOSTPLANE).arg(&copy));
    fs::set_permissions(cluster.scratch.path(), Permissions::from_mode(0o755)).unwrap();
    let mut up = Command::new(copy);
    if rustix::process::geteuid().is_root() {
        up.uid(NOBODY).gid(NOBODY);
    }
    assert_contains(
        error_of(up.args(["local", "up", "--dir"]).arg(&cluster.dir)),
        "needs root",
    );
    assert!(!cluster.dir.exists());
}

#[test]
fn up_names_every_missing_program() {
    let programs = ["kube-apiserver", "kube-scheduler"];
    let system = ["/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin"].map(Path::new);
    if programs
        .iter()
        .any(|program| system.iter().any(|folder| folder.join(program).exists()))
    {
        return skip("Kubernetes is installed for the whole system, so it cannot be hidden");
    }
    let cluster = Cluster::new();
    let complaint = error_of(
        cluster
            .command(&["up"])
            .env("HOSTPLANE_TOOLS", cluster.scratch.path())
            .env("PATH", ""),
    );
    for part in programs.into_iter().chain(["installs them"]) {
        assert_contains(&complaint, part);
    }
    assert!(!cluster.dir.exists());
}

#[test]
fn a_failed_up_shows_the_log_and_leaves_nothing_running() {
    needs_root!();
    let cluster = Cluster::new();
    let complaint = error_of(&mut up_that_fails(&cluster, &[]));
    for part in [
        "containerd exited with status 1",
        "containerd.log",
        "Nothing is left running",
    ] {
        assert_contains(&complaint, part);
    }
    cluster.fails(&["status"], "is stopped");
    assert!(host::cgroups(&cluster).is_empty());
}

#[test]
fn an_interrupted_up_leaves_nothing_running() {
    needs_root!();
    let cluster = Cluster::new();
    let mut up = cluster
        .command(&["up"])
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(up.stderr.take().unwrap())
        .lines()
        .map(Result::unwrap);
    lines.find(|line| line.contains("Waiting for")).unwrap();
    kill_process(Pid::from_child(&up), Signal::INT).unwrap();
    let rest = lines.collect::<String>();
    assert_eq!(up.wait().unwrap().code(), Some(1));
    assert_contains(&rest, "interrupted while waiting");
    assert_contains(&rest, "Nothing is left running");
    assert!(host::cgroups(&cluster).is_empty());
}

#[test]
fn down_cleans_up_after_a_node_that_was_killed() {
    needs_root!();
    let cluster = Cluster::new();
    assert_contains(
        error_of(&mut up_that_fails(&cluster, &["--keep-on-failure"])),
        "is still running",
    );
    let footprint = Footprint::of(&cluster);
    kill_process(
        Pid::from_raw(cluster.pid("management")).unwrap(),
        Signal::KILL,
    )
    .unwrap();
    cluster.succeeds(&["down"]);
    footprint.assert_gone();
}

#[test]
fn purge_does_not_reach_into_a_users_mount() {
    needs_root!();
    let cluster = stopped_cluster();
    let (mine, point) = (
        cluster.scratch.path().join("mine"),
        cluster.dir.join("volumes/a b"),
    );
    fs::create_dir_all(&point).unwrap();
    fs::create_dir_all(mine.join("data")).unwrap();
    let mut purge = tool("unshare");
    purge.args([
        "--mount",
        "sh",
        "-c",
        r#"mount --bind "$1" "$2" && exec "$3" local down --purge --dir "$4""#,
        "sh",
    ]);
    assert_contains(
        error_of(purge.arg(&mine).arg(point).arg(HOSTPLANE).arg(&cluster.dir)),
        "a b is a mount point",
    );
    assert_eq!(names_in(&mine), ["data"]);
}
