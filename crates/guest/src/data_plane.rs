//! Whether the API server reaches the workers: it is asked for a pod's log, as `kubectl logs` does.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, anyhow};
use hostplane_api::ConditionStatus;
use hostplane_api::views::Pod;
use hostplane_api::workers::AddOn;
use hostplane_engine::conditions::Finding;
use hostplane_engine::{Cluster, Live, Reconciler, Subject, Watch, kinds};
use hostplane_release::Profile;
use hostplane_runtime::describe;
use serde::Deserialize;
use serde_json::Value;

use crate::context::Context;
use crate::controller::{GuestController, whole_guest};
use crate::names::{AGENT, APP_LABEL, MANAGED_SELECTOR, SYSTEM_NAMESPACE};
use crate::views::Node;

const RECHECK_WHEN_GOOD: Duration = Duration::from_secs(60);
const RECHECK_OTHERWISE: Duration = Duration::from_secs(5);
const TIMEOUT: Duration = Duration::from_secs(10);
const PODS_TO_LIST: usize = 30;
const PODS_TO_TRY: usize = 3;

#[derive(Deserialize)]
struct PodList {
    items: Option<Vec<Value>>,
}

pub struct DataPlane(Arc<Context>);

impl GuestController for DataPlane {
    fn new(context: Arc<Context>) -> Self {
        Self(context)
    }

    fn affected_from_outside(_: &Context, changed: &Live) -> Vec<Subject> {
        whole_guest(changed.kind() == kinds::CONTROL_PLANE)
    }
}

impl Reconciler for DataPlane {
    const NAME: &'static str = "dataplane";

    fn watches(&self) -> Vec<Watch> {
        vec![
            Watch::all(kinds::NODE),
            Watch::labelled(kinds::DAEMON_SET, MANAGED_SELECTOR),
        ]
    }

    /// The agents' DaemonSet changes when a worker comes or goes, and Nodes change all the time.
    fn affected(&self, _: &Cluster, changed: &Live) -> Vec<Subject> {
        whole_guest(changed.kind() == kinds::DAEMON_SET)
    }

    async fn reconcile(&self, guest: &Cluster, _: &Subject) -> anyhow::Result<Option<Duration>> {
        let finding = match self.lack_of_workers(guest) {
            Some(message) => Finding {
                status: ConditionStatus::Unknown,
                ..Finding::new(false, "NoWorkerNodesAvailable", message)
            },
            None => self
                .probe()
                .await
                .unwrap_or_else(|error| Finding::unknown(describe(&*error))),
        };
        let due = if finding.holds() {
            RECHECK_WHEN_GOOD
        } else {
            RECHECK_OTHERWISE
        };
        self.0
            .status
            .set_condition("DataPlaneConnectionAvailable", finding);
        Ok(Some(due))
    }
}

impl DataPlane {
    /// Kubernetes' agents run before there is a pod network, and so on a Node that is not Ready.
    fn lack_of_workers(&self, guest: &Cluster) -> Option<&'static str> {
        let names = guest.root().names(kinds::NODE);
        if names.is_empty() {
            return Some("the cluster has no node");
        }
        let mut nodes = names
            .iter()
            .filter_map(|name| guest.root().get(&kinds::NODE.named(name)));
        let is_in_service = |node: Live<Node>| !node.spec.unschedulable && node.holds("Ready");
        (self.0.profile == Profile::OpenShift && !nodes.any(is_in_service))
            .then_some("no node is ready and schedulable")
    }

    /// The label that holds the agents' name, if the cluster has agents.
    fn agents_label(&self) -> anyhow::Result<Option<&'static str>> {
        if self.0.profile == Profile::OpenShift {
            return Ok(Some("app"));
        }
        let settings = self.0.cluster_settings()?.unwrap_or_default();
        Ok(
            (settings.tunnel.is_some() && settings.add_ons.contains_key(&AddOn::TunnelAgent))
                .then_some(APP_LABEL),
        )
    }

    async fn probe(&self) -> anyhow::Result<Finding> {
        let label = self.agents_label()?;
        let selector = label.map_or(MANAGED_SELECTOR.into(), |label| format!("{label}={AGENT}"));

        let pods = format!("/api/v1/namespaces/{SYSTEM_NAMESPACE}/pods");
        let query = format!(
            "labelSelector={selector}&fieldSelector=status.phase=Running&limit={PODS_TO_LIST}"
        );
        let list = self
            .get(&format!("{pods}?{query}"))
            .await
            .context("cannot list pods")?;
        let list: PodList = serde_json::from_str(&list)?;
        let running = list.items.into_iter().flatten();
        let mut running: Vec<_> = running
            .map(|pod| Live::<Pod>::new(kinds::POD, pod))
            .collect();
        running.sort_by_key(|pod| !pod.holds("Ready"));

        let mut first_failure = None;
        for pod in running.iter().take(PODS_TO_TRY) {
            let Err(error) = self
                .get(&format!("{pods}/{}/log?limitBytes=1", pod.name()))
                .await
            else {
                return Ok(Finding::as_expected(""));
            };
            let node = pod.spec.node_name.as_deref().unwrap_or_default();
            first_failure.get_or_insert(format!(
                "cannot read a log on node {node}: {}",
                describe(&*error)
            ));
        }
        Ok(match first_failure {
            Some(message) => Finding::new(false, "LogsAccessFailed", message),
            None if label.is_some() => Finding::new(
                false,
                "KonnectivityAgentPodsNotFound",
                format!("no pod of {AGENT} is running"),
            ),
            None => {
                Finding::unknown("no pod of an add-on is running, so there is no log to ask for")
            }
        })
    }

    async fn get(&self, path: &str) -> anyhow::Result<String> {
        let client = self.0.uncached_guest.client();
        let answer = client.request_text(http::Request::get(path).body(Vec::new())?);
        match tokio::time::timeout(TIMEOUT, answer).await {
            Ok(Ok(text)) => Ok(text),
            // A log's first byte need not be a whole character.
            Ok(Err(kube::Error::FromUtf8(_))) => Ok(String::new()),
            Ok(Err(kube::Error::Api(status))) => Err(anyhow!(status.message)),
            Ok(Err(error)) => Err(error.into()),
            Err(_) => Err(anyhow!("no answer within {TIMEOUT:?}")),
        }
    }
}
