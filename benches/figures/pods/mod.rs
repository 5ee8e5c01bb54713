//! Kubernetes control planes on real pods. This build and the last release each have a local
//! cluster, and take turns.

pub mod idle;
pub mod start;

use std::path::Path;
use std::process::Command;

use hostplane_engine::object::Fields;

use crate::cluster::Cluster;
use crate::support::{HOSTPLANE, stdout_of};

/// Ours, and that of the last release.
pub fn sites(released: &Path) -> [Site; 2] {
    [HOSTPLANE.as_ref(), released].map(Site::up)
}

pub struct Site {
    local: Cluster,
    release: String,
}

impl Site {
    fn up(binary: &Path) -> Self {
        let local = Cluster::run_by(binary);
        // Its own cluster, `example`, brings the images to the node.
        local.succeeds(&["up", "--nodes=0"]);
        let example = (local.kubectl("management", "clusters")).get("hostedcluster example");
        let release = example["spec"]["release"]["image"].text().into();
        Self { local, release }
    }

    fn manage(&self, words: &[&str]) {
        let mut command = Command::new(&self.local.binary);
        command.args(words).arg("--kubeconfig");
        stdout_of(command.arg(self.local.dir.join("management.kubeconfig")));
    }

    fn create(&self, name: &str, flags: &[&str]) {
        let words = ["create", "cluster", name, "--release-image", &self.release];
        self.manage(&[&words, flags, &["--address=10.250.0.1"]].concat());
    }
}
