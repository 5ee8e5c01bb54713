use std::collections::BTreeMap;

use hostplane_api::providers::AGENT_NAMESPACE;
use hostplane_engine::kinds;
use serde::{Deserialize, Serialize};

use crate::templates::conditions::FailedCondition;
use crate::templates::inputs::given;
use crate::templates::{Inputs, Planned, Template};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Cluster {
    #[serde(default)]
    agent_namespace: String,
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Pool {
    agent_label_selector: Option<Selector>,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Selector {
    match_labels: Option<BTreeMap<String, String>>,
    match_expressions: Option<Vec<Requirement>>,
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
struct Requirement {
    key: String,
    operator: Operator,
    values: Option<Vec<String>>,
}

#[derive(Deserialize, Serialize)]
enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
}

pub fn plan(inputs: &Inputs, planned: &mut Planned) -> Result<(), FailedCondition> {
    let mut pool: Pool = inputs.pool_block("agent")?;
    let Cluster { agent_namespace } = inputs.cluster_block("agent")?;
    let template = |pool: &Pool| Template::new(kinds::AGENT_MACHINE_TEMPLATE, pool);
    // A new selector replaces every machine, so a pool that selects in all namespaces does so until its own changes.
    let is_unchanged = inputs
        .live_machine
        .is_some_and(|live| template(&pool).gives(live));
    if !is_unchanged {
        let labels = pool
            .agent_label_selector
            .get_or_insert_default()
            .match_labels
            .get_or_insert_default();
        let namespace = given(&agent_namespace).unwrap_or(inputs.pool.namespace());
        labels.insert(AGENT_NAMESPACE.into(), namespace.into());
    }
    planned.template = Some(template(&pool));
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::templates::fixtures::Fixture;
    use serde_json::json;

    #[test]
    fn a_template_selects_in_the_agents_namespace_unless_that_would_replace_machines() {
        let agent = |operator| json!({"agentLabelSelector": {"matchLabels": {"rack": "", AGENT_NAMESPACE: "other"}, "matchExpressions": [{"key": "gpu", "operator": operator}]}});
        let mut pool = Fixture::new(json!({"type": "Agent", "agent": agent("Exists")}))
            .in_cluster(json!({"agent": {"agentNamespace": "own"}}));
        let mut confined = agent("Exists");
        confined["agentLabelSelector"]["matchLabels"][AGENT_NAMESPACE] = "own".into();
        for (live, expected) in [
            (None, &confined),
            (Some(agent("In")), &confined),
            (Some(agent("Exists")), &agent("Exists")),
        ] {
            pool.live_machine = live;
            assert_eq!(pool.machine(), *expected);
        }
        Fixture::new(json!({"type": "Agent", "agent": agent("Maybe")})).refuses(
            "ValidPlatformConfig",
            "spec.platform.agent.agentLabelSelector.matchExpressions[0].operator",
        );
    }
}
