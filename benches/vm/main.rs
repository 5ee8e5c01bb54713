//! `make vm`: a worker with a kernel of its own joins a local cluster by cloud-init, and runs pods.
//!
//! The local cluster's workers share the host's kernel, so they cannot show what this machine has:
//! cgroup v2 with the systemd driver, swap, modules to load, and a kubelet that may set sysctls.

#![allow(
    clippy::unwrap_used,
    clippy::panic,
    reason = "a check that goes wrong must stop"
)]
#![allow(
    dead_code,
    unused_imports,
    unused_macros,
    reason = "the tests use the rest of the shared modules"
)]

#[path = "../../tests/blackbox/local/cluster.rs"]
mod cluster;
#[path = "../../tests/blackbox/local/host.rs"]
mod host;
mod machine;
#[path = "../../tests/blackbox/support/mod.rs"]
mod support;
#[path = "../../tests/blackbox/local/workloads.rs"]
mod workloads;

use std::time::{Duration, Instant};

use cluster::{Cluster, Kubectl};
use serde_json::Value;
use support::process::Process;
use support::{assert_contains, hostplane, stdout_of};

/// The name that the shared checks expect.
const NODE: &str = "worker-1";
/// Every instruction is emulated.
const JOIN_LIMIT: Duration = Duration::from_mins(30);

fn main() {
    assert!(
        rustix::process::geteuid().is_root(),
        "a local cluster needs root"
    );
    let local = Cluster::new();
    local.succeeds(&["up", "--nodes=0"]);
    let (clusters, hosted) = (
        local.kubectl("management", "clusters"),
        local.kubectl("example", "default"),
    );
    clusters.eventually("had user data", || {
        clusters.get("nodepool example")["metadata"]["annotations"]["hostplane.dev/user-data"]
            .is_string()
    });
    let user_data = stdout_of(
        hostplane()
            .args([
                "user-data",
                "example",
                "--format=cloud-init",
                "--kubeconfig",
            ])
            .arg(local.dir.join("management.kubeconfig")),
    );
    let networking = &clusters.get("hostedcluster example")["spec"]["networking"];
    let pods = networking["clusterNetwork"][0]["cidr"].as_str().unwrap();

    let mut qemu = machine::boot(&local, NODE, &user_data, pods);
    let booted = Instant::now();
    wait_until_ready(&mut qemu, &hosted);
    println!("Ready {} s after the boot", booted.elapsed().as_secs());

    workloads::a_deployment_runs_on_the_worker(&hosted);
    workloads::the_service_answers_by_name(&hosted, "client");
    systemd_keeps_the_pods_cgroups(&hosted);
    the_machine_swaps_and_its_pods_do_not(&hosted);
    let system = &hosted.get(&format!("node {NODE}"))["status"]["nodeInfo"];
    println!(
        "Pods run with cgroup v2, the systemd driver and swap, on {}, Linux {} and {}",
        system["osImage"], system["kernelVersion"], system["containerRuntimeVersion"]
    );
}

fn wait_until_ready(qemu: &mut Process, hosted: &Kubectl) {
    let deadline = Instant::now() + JOIN_LIMIT;
    while !hosted.succeeds(&format!(
        "wait node/{NODE} --for=condition=Ready --timeout=20s"
    )) {
        assert!(qemu.is_running(), "the virtual machine has ended");
        assert!(Instant::now() < deadline, "the Node never became Ready");
        std::thread::sleep(Duration::from_secs(5));
    }
}

fn systemd_keeps_the_pods_cgroups(hosted: &Kubectl) {
    let of_kubelet = |path| hosted.run(&format!("get --raw=/api/v1/nodes/{NODE}/proxy/{path}"));
    let settings: Value = serde_json::from_str(&of_kubelet("configz")).unwrap();
    assert_eq!(settings["kubeletconfig"]["cgroupDriver"], "systemd");
    assert_contains(of_kubelet("metrics/cadvisor"), "/kubepods.slice/");
}

fn the_machine_swaps_and_its_pods_do_not(hosted: &Kubectl) {
    let file = |path| {
        stdout_of(&mut workloads::curl_in(
            hosted,
            "client",
            &format!("file://{path}"),
        ))
    };
    assert_contains(file("/proc/swaps"), "vdb");
    // Only cgroup v2 has this file.
    assert_eq!(file("/sys/fs/cgroup/memory.swap.max"), "0\n");
}
