//! What the workers of the scenario have in common, however they joined.

use std::io::Write;
use std::process::Command;

use super::cluster::{Cluster, Kubectl};
use super::workloads;
use crate::support::process::tool;
use crate::support::{HOSTPLANE, assert_contains, stdout_of, wait_until};

/// They joined by Ignition, cloud-init, the script and kubeadm. Each has a pod.
pub const WORKERS: [(&str, &str); 4] = [
    ("worker-1", "client"),
    ("worker-2", "far"),
    (BY_SCRIPT, "third"),
    ("worker-4", "fourth"),
];
const BY_SCRIPT: &str = "worker-3";

/// A command of the worker's own system. `words` are split at spaces.
pub fn inside(pid: i32, words: &str) -> Command {
    let mut nsenter = tool("nsenter");
    nsenter
        .env_clear()
        .env("PATH", "/usr/sbin:/usr/bin:/sbin:/bin")
        .args(["--mount", "--pid", "--net", "--uts", "--ipc"])
        .args(["--target", &pid.to_string()])
        .args(words.split(' '));
    nsenter
}

pub fn each_runs_its_pods_under_systemd(cluster: &Cluster, hosted: &Kubectl) {
    for (worker, pod) in &WORKERS[1..] {
        workloads::create_pod(hosted, pod, worker);
    }
    let pids = cluster.pids();
    for (worker, pod) in WORKERS {
        workloads::wait_for_pod(hosted, pod);
        let ask = |words| stdout_of(&mut inside(pids[worker], words));
        assert_eq!(
            ask("systemctl list-units --failed --no-legend"),
            "",
            "{worker}"
        );
        assert_contains(ask("systemctl list-units --type=scope"), "cri-containerd-");
    }
}

/// Also `kubectl exec` on each.
pub fn pods_reach_each_other(hosted: &Kubectl) {
    for (_, pod) in WORKERS {
        workloads::the_service_answers_by_name(hosted, pod);
    }
    // That Service's pod is on the first worker, so this goes between the others.
    for pair in WORKERS.windows(2) {
        let (from, to) = (pair[0].1, pair[1].1);
        let address = hosted.run(&format!("get pod {to} --output=jsonpath={{.status.podIP}}"));
        let mut curl = workloads::curl_in(hosted, from, &format!("http://{address}:8080"));
        assert_eq!(stdout_of(&mut curl), format!("Hello from {to}\n"));
    }
}

pub fn a_second_run_of_the_script_restarts_nothing(cluster: &Cluster) {
    let mut user_data = Command::new(HOSTPLANE);
    user_data
        .args(["user-data", "special", "--format=script", "--kubeconfig"])
        .arg(cluster.dir.join("management.kubeconfig"));
    let mut script = tempfile::tempfile().unwrap();
    script
        .write_all(stdout_of(&mut user_data).as_bytes())
        .unwrap();
    std::io::Seek::rewind(&mut script).unwrap();

    let pid = cluster.pid(BY_SCRIPT);
    let runs = || {
        stdout_of(&mut inside(
            pid,
            "systemctl show --property=InvocationID containerd kubelet",
        ))
    };
    let before = runs();
    let output = inside(pid, "bash").stdin(script).output().unwrap();
    let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(output.status.success(), "{said}");
    assert_contains(said, &format!("is the Node {BY_SCRIPT} of pool special"));
    assert_eq!(runs(), before);
}

pub fn boot_ids(hosted: &Kubectl) -> [String; 4] {
    WORKERS.map(|(worker, _)| {
        hosted.run(&format!(
            "get node {worker} --output=jsonpath={{.status.nodeInfo.bootID}}"
        ))
    })
}

/// `before` are the `boot_ids` of the last boot.
pub fn each_is_back_after_a_reboot(hosted: &Kubectl, before: &[String]) {
    assert!(boot_ids(hosted).iter().all(|id| !before.contains(id)));
    for (_, pod) in WORKERS {
        workloads::the_service_answers_by_name(hosted, pod);
    }
}

pub fn leaving_ends_every_pod(cluster: &Cluster) {
    let pid = cluster.pid(BY_SCRIPT);
    let scopes = || stdout_of(&mut inside(pid, "systemctl list-units --type=scope"));
    assert_contains(scopes(), "cri-containerd-");
    stdout_of(&mut inside(pid, "/usr/local/sbin/hostplane-leave"));
    wait_until("the containers' scopes to end", || {
        !scopes().contains("cri-containerd-")
    });
    assert!(!std::fs::exists(format!("/proc/{pid}/root/var/lib/kubelet/pods")).unwrap());
}
