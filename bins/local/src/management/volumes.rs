//! A pool of PersistentVolumes, each a folder, for claims that name no storage class.

use anyhow::Context;
use serde_json::{Value, json};

use super::NAME;
use crate::files::{self, Access};
use crate::kubectl::Kubectl;
use crate::node::inside;
use crate::state_dir::{self, StateDir};
use crate::views::Volume;

const FREE_VOLUMES: usize = 16;
const PREFIX: &str = "local-";

/// The user that control plane pods run as. For others, the kubelet applies the pod's `fsGroup`.
const OWNER: u32 = 1001;

/// Adds volumes until enough are free. A used one is never handed out again, and keeps its data.
pub fn top_up(dir: &StateDir, kubectl: &Kubectl) -> anyhow::Result<()> {
    let mut ours = kubectl.list::<Volume>(&["persistentvolumes"])?;
    ours.retain(|volume| volume.metadata.name.starts_with(PREFIX));
    let free = ours
        .iter()
        .filter(|volume| volume.spec.claim_ref.is_none())
        .count();

    let folder = dir.join(state_dir::VOLUMES);
    let mut added = Vec::new();
    for name in (0_u32..).map(|number| format!("{PREFIX}{number:02}")) {
        if free + added.len() >= FREE_VOLUMES {
            break;
        }
        let path = folder.join(&name);
        if ours.iter().any(|taken| taken.metadata.name == name) || !files::list(&path)?.is_empty() {
            continue;
        }
        files::make_dir(&path, Access::OwnerOnly)?;
        std::os::unix::fs::chown(&path, Some(OWNER), Some(OWNER))
            .with_context(|| format!("cannot give {} to user {OWNER}", path.display()))?;
        added.push(volume(&name));
    }
    if added.is_empty() {
        Ok(())
    } else {
        kubectl.apply("volumes", &added)
    }
}

fn volume(name: &str) -> Value {
    let on_our_node =
        json!({ "key": "kubernetes.io/hostname", "operator": "In", "values": [NAME] });
    json!({
        "apiVersion": "v1",
        "kind": "PersistentVolume",
        "metadata": { "name": name },
        "spec": {
            // Only for matching claims: nothing is reserved or enforced.
            "capacity": { "storage": "100Gi" },
            "accessModes": ["ReadWriteOnce"],
            "persistentVolumeReclaimPolicy": "Retain",
            "local": { "path": inside(&format!("{}/{name}", state_dir::VOLUMES)) },
            "nodeAffinity": { "required": { "nodeSelectorTerms": [{ "matchExpressions": [on_our_node] }] } },
        },
    })
}
