//! Labels each Agent with its namespace. A provider that all clusters share looks in every namespace,
//! and a template can select only by labels.

use std::time::Duration;

use hostplane_api::providers::AGENT_NAMESPACE;
use hostplane_engine::object::Fields;
use hostplane_engine::{Cluster, Reconciler, Subject, Watch, kinds, patch};
use serde_json::json;

pub struct AgentLabels;

impl Reconciler for AgentLabels {
    const NAME: &'static str = "agent";

    fn watches(&self) -> Vec<Watch> {
        vec![Watch::optional(kinds::AGENT)]
    }

    fn affected(&self, _: &Cluster, changed: &hostplane_engine::Live) -> Vec<Subject> {
        let agent = changed.json();
        Vec::from_iter(
            (agent.label(AGENT_NAMESPACE) != Some(agent.namespace())).then(|| Subject::of(agent)),
        )
    }

    async fn reconcile(
        &self,
        cluster: &Cluster,
        subject: &Subject,
    ) -> anyhow::Result<Option<Duration>> {
        let namespace = cluster.namespace(&subject.namespace);
        if let Some(agent) = namespace.get(&kinds::AGENT.named(&subject.name)) {
            let label = json!({ "metadata": { "labels": { AGENT_NAMESPACE: namespace.name } } });
            patch::converge(namespace, kinds::AGENT, &agent, &label).await?;
        }
        Ok(None)
    }
}
