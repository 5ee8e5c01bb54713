//! Whether a worker is of use yet. After a restart its cluster still shows the state of the last
//! run, so only what is newer than the start counts.

use std::time::Duration;

use anyhow::bail;
use jiff::Timestamp;
use serde_json::Value;

use super::Worker;
use crate::kubectl::{self, Kubectl};
use crate::progress::{Check, Progress};
use crate::{files, logs, tools};

// Several times what a slow machine needs. Ignition itself would try for ever.
const IGNITION_LIMIT: Duration = Duration::from_mins(2);
const JOIN_LIMIT: Duration = Duration::from_mins(5);

const SERVING_CERTIFICATE: &str = "var/lib/kubelet/pki/kubelet-server-current.pem";

impl Worker<'_> {
    /// `hosted` is for the worker's own cluster.
    pub fn wait_until_ready(&self, hosted: &Kubectl, progress: &Progress) -> anyhow::Result<()> {
        let name = self.name();
        if !self.node.is_provisioned() {
            let log = || logs::tail(&self.node.log(tools::IGNITION.name()));
            progress.wait_for(
                &format!("Ignition on {name}"),
                IGNITION_LIMIT,
                || self.is_provisioned(),
                log,
            )?;
        }
        let check = || {
            self.node
                .check()
                .map(|()| Check::or_waiting(self.is_ready(hosted)))
        };
        let diagnosis =
            || hosted.diagnosis("kube-system") + &logs::tail(&self.node.log(tools::KUBELET.name()));
        progress.wait_for(&format!("{name} to be Ready"), JOIN_LIMIT, check, diagnosis)
    }

    fn is_provisioned(&self) -> anyhow::Result<Check> {
        let (ended, log) = (!self.node.runs()?, self.node.log(tools::IGNITION.name()));
        if self.node.is_provisioned() {
            return Ok(Check::Ready);
        }
        if ended && log.exists() {
            bail!("Ignition failed on {}{}", self.name(), logs::tail(&log));
        }
        self.node.check()?;
        Ok(Check::Waiting(
            "Ignition fetches and writes its files".to_owned(),
        ))
    }

    /// Whether it is Ready, has its serving certificate, and runs its share of the add-ons.
    pub fn is_ready(&self, hosted: &Kubectl) -> anyhow::Result<Check> {
        let waiting = |reason: &str| Ok(Check::Waiting(reason.to_owned()));
        let Some(started) = self.node.started()? else {
            return waiting("it is stopped");
        };
        let Some(node) = hosted.find(&["node", self.name()])? else {
            return waiting("the kubelet has not registered");
        };
        let ready = kubectl::condition(&node, "Ready");
        if !is_since(&ready["lastHeartbeatTime"], started) {
            return waiting("the kubelet has not reported since its start");
        }
        if ready["status"] != "True" {
            return waiting(ready["message"].as_str().unwrap_or("the node is not Ready"));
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
        let pods = hosted.list(&["pods", "--namespace=kube-system", &on_this_node])?;
        let starting = pods
            .iter()
            .filter(|pod| is_add_on(pod) && !runs_since(pod, started));
        Ok(Check::starting(
            starting.filter_map(|pod| pod["metadata"]["name"].as_str()),
        ))
    }
}

fn is_add_on(pod: &Value) -> bool {
    let owner = &pod["metadata"]["ownerReferences"][0]["kind"];
    let is_over = !pod["metadata"]["deletionTimestamp"].is_null()
        || ["Succeeded", "Failed"]
            .iter()
            .any(|phase| pod["status"]["phase"] == *phase);
    (owner == "DaemonSet" || owner == "ReplicaSet") && !is_over
}

fn runs_since(pod: &Value, started: Timestamp) -> bool {
    let mut containers = pod["status"]["containerStatuses"]
        .as_array()
        .into_iter()
        .flatten();
    kubectl::condition(pod, "Ready")["status"] == "True"
        && containers
            .all(|container| is_since(&container["state"]["running"]["startedAt"], started))
}

/// Kubernetes keeps whole seconds.
fn is_since(time: &Value, started: Timestamp) -> bool {
    let time = time
        .as_str()
        .and_then(|time| time.parse::<Timestamp>().ok());
    time.is_some_and(|time| time.as_second() >= started.as_second())
}
