//! Labels each Agent with its namespace. A provider that all clusters share looks in every namespace,
//! and a template can select only by labels.

use std::time::Duration;

use hostplane_api::providers::AGENT_NAMESPACE;
use hostplane_engine::{Cluster, Desired, Live, Patch, Reconciler, Subject, Watch, kinds};

pub struct AgentLabels;

impl Reconciler for AgentLabels {
    const NAME: &'static str = "agent";

    fn watches(&self) -> Vec<Watch> {
        vec![Watch::optional(kinds::AGENT)]
    }

    fn affected(&self, _: &Cluster, agent: &Live) -> Vec<Subject> {
        let is_labelled = agent.label(AGENT_NAMESPACE) == Some(agent.namespace());
        Vec::from_iter((!is_labelled).then(|| agent.subject()))
    }

    async fn reconcile(
        &self,
        cluster: &Cluster,
        subject: &Subject,
    ) -> anyhow::Result<Option<Duration>> {
        let namespace = cluster.namespace(&subject.namespace);
        let label = Patch::new().label(AGENT_NAMESPACE, namespace.name);
        let labelled = Desired::if_present(kinds::AGENT.named(&subject.name)).always(label);
        namespace.ensure::<()>(&labelled).await?;
        Ok(None)
    }
}
