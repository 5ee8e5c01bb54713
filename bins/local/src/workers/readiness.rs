//! Whether a worker is of use yet. After a restart its cluster still shows the state of the last
//! run, so only what is newer than the start counts.

use std::time::Duration;

use hostplane_api::views::ContainerStatus;
use hostplane_engine::Blocked;
use jiff::Timestamp;

use super::{Worker, machine, units};
use crate::kubectl::Kubectl;
use crate::progress::{Progress, or_waiting, starting};
use crate::views::{Node, Pod};
use crate::{files, images, logs};

// Several times what a slow machine needs. Ignition itself would try for ever.
const USER_DATA_LIMIT: Duration = Duration::from_mins(5);
const JOIN_LIMIT: Duration = Duration::from_mins(5);

const AGENTS: [&str; 2] = ["containerd", "kubelet"];
const SERVING_CERTIFICATE: &str = "var/lib/kubelet/pki/kubelet-server-current.pem";

impl Worker<'_> {
    /// `hosted` is for the worker's own cluster.
    pub fn wait_until_ready(&self, hosted: &Kubectl, progress: &Progress) -> anyhow::Result<()> {
        let (name, way) = (self.name(), self.way());
        if !self.node.is_provisioned() {
            progress.wait_for(
                &format!("{way} on {name}"),
                USER_DATA_LIMIT,
                || self.is_provisioned(),
                || logs::tail(&self.node.log(way.log())),
            )?;
        }
        let check = || {
            self.node.check()?;
            self.agents_start()?;
            or_waiting(self.is_ready(hosted))
        };
        let diagnosis = || hosted.diagnosis("kube-system") + &units::journal(&self.node, "kubelet");
        progress.wait_for(&format!("{name} to be Ready"), JOIN_LIMIT, check, diagnosis)
    }

    fn is_provisioned(&self) -> Result<(), Blocked> {
        let (way, node) = (self.way(), &self.node);
        let log = node.log(way.log());
        // First, since a node that ends after this must be explained by the log of its first boot.
        let health = node.check();
        let has_failed =
            (!node.runs()? && log.exists()) || units::keeps_failing(node, machine::JOIN);
        if node.is_provisioned() {
            return Ok(());
        }
        if has_failed {
            let failure = format!("{way} failed on {}{}", self.name(), logs::tail(&log));
            return Err(Blocked::failed(failure));
        }
        health?;
        Err(Blocked::waiting(if node.has_system() {
            "it fetches and writes its files"
        } else {
            "its disk gets a system"
        }))
    }

    fn agents_start(&self) -> Result<(), Blocked> {
        let fails = |unit: &&str| units::keeps_failing(&self.node, unit);
        AGENTS.into_iter().find(fails).map_or(Ok(()), |unit| {
            let journal = units::journal(&self.node, unit);
            Err(Blocked::failed(format!(
                "{unit} keeps failing on {}{journal}",
                self.name()
            )))
        })
    }

    /// Whether it is Ready, has its serving certificate, and runs its share of the add-ons.
    pub fn is_ready(&self, hosted: &Kubectl) -> Result<(), Blocked> {
        let waiting = |reason: &str| Err(Blocked::waiting(reason));
        let Some(started) = self.node.started()? else {
            return waiting("it is stopped");
        };
        let Some(node) = hosted.find::<Node>(&["node", self.name()])? else {
            return waiting("the kubelet has not registered");
        };
        let ready = node.readiness();
        if !is_since(ready.last_heartbeat_time, started) {
            return waiting("the kubelet has not reported since its start");
        }
        if !ready.is_true() {
            return waiting(ready.message.as_deref().unwrap_or("the node is not Ready"));
        }
        // Without root the disk is closed, and the question stays open.
        if matches!(
            files::if_found(
                self.node
                    .root()
                    .join(SERVING_CERTIFICATE)
                    .symlink_metadata()
            ),
            Ok(None)
        ) {
            return waiting("the kubelet has no serving certificate");
        }
        let on_this_node = format!("--field-selector=spec.nodeName={}", self.name());
        let pods = hosted.list::<Pod>(&["pods", "--namespace=kube-system", &on_this_node])?;
        let has_images = |pod: &Pod| {
            let mut containers = pod.spec.containers.iter();
            containers.all(|container| images::can_be_pulled(self.dir, &container.image))
        };
        let late = pods
            .iter()
            .filter(|pod| is_add_on(pod) && has_images(pod) && !runs_since(pod, started));
        starting(late.map(|pod| pod.metadata.name.as_str()))
    }
}

fn is_add_on(pod: &Pod) -> bool {
    let owner = pod.metadata.owner_references.first();
    let is_over = pod.metadata.deletion_timestamp.is_some() || pod.status.phase.has_ended();
    owner.is_some_and(|owner| owner.kind == "DaemonSet" || owner.kind == "ReplicaSet") && !is_over
}

fn runs_since(pod: &Pod, started: Timestamp) -> bool {
    let is_new = |container: &ContainerStatus| {
        let running = container.state.running.as_ref();
        is_since(running.and_then(|running| running.started_at), started)
    };
    let mut conditions = pod.status.conditions.iter();
    conditions.any(|condition| condition.name == "Ready" && condition.is_true())
        && pod.status.container_statuses.iter().all(is_new)
}

/// Kubernetes keeps whole seconds.
fn is_since(time: Option<Timestamp>, started: Timestamp) -> bool {
    time.is_some_and(|time| time.as_second() >= started.as_second())
}
