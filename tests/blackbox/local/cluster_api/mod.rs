//! NodePools and the control-plane provider, under Cluster API's real controllers and on real pods.

mod control_plane;
mod controllers;
mod infrastructure;
mod pools;

use std::path::Path;
use std::process::Command;

use hostplane_engine::object::Fields;
use serde_json::Value;

use super::chaos::Patient;
use super::cluster::Cluster;
use crate::support::process::{Process, tools_bin};
use crate::support::{needs_root, stdout_of};

/// A local cluster with Cluster API, and two releases of Kubernetes.
struct Management {
    /// They end before the cluster is purged.
    _controllers: [Process; 2],
    local: Cluster,
    earlier: String,
    later: String,
}

impl Management {
    fn start(folder: &Path) -> Self {
        let (local, earlier) = (Cluster::new(), tools_bin().with_file_name("earlier"));
        local.succeeds(&[
            "up",
            "--nodes=0",
            "--also-release",
            earlier.to_str().unwrap(),
        ]);
        infrastructure::install(&local.kubectl("management", "clusters"));
        let version = |folder: &Path| {
            let said = stdout_of(Command::new(folder.join("kube-apiserver")).arg("--version"));
            said.split_whitespace().last().unwrap().to_owned()
        };
        Self {
            _controllers: controllers::start(&local, folder),
            local,
            earlier: version(&earlier),
            later: version(&tools_bin()),
        }
    }
}

fn holds(object: &Value, condition: &str) -> bool {
    let found = object.condition(condition);
    found.is_some_and(|found| found["status"] == "True")
}

/// Whether the guest has just so many Nodes, all Ready, open to pods, and of that version.
fn has_workers(guest: &Patient, count: usize, version: &str) -> bool {
    if guest.local.pids().len() != count + 1 {
        return false;
    }
    let nodes = guest.hosted.list("nodes");
    let is_fit = |node: &Value| {
        holds(node, "Ready")
            && node["spec"]["taints"].items().is_empty()
            && node["status"]["nodeInfo"]["kubeletVersion"] == version
    };
    nodes.len() == count && nodes.iter().all(is_fit)
}

#[test]
fn a_node_pool_scales_up_rolls_to_a_new_version_and_scales_down() {
    needs_root!();
    if let Some(folder) = controllers::folder() {
        pools::run(&Management::start(&folder));
    }
}

#[test]
fn a_cluster_with_our_control_plane_gets_a_worker_is_upgraded_and_is_deleted() {
    needs_root!();
    if let Some(folder) = controllers::folder() {
        control_plane::run(&Management::start(&folder));
    }
}
