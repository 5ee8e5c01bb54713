use std::collections::BTreeMap;

use hostplane_reconcile::kinds;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::conditions::Problem;
use crate::{Inputs, Planned, Template};

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Pool {
    agent_label_selector: Option<Selector>,
}

#[derive(Deserialize, Serialize)]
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

pub fn plan(inputs: &Inputs, planned: &mut Planned) -> Result<(), Problem> {
    let pool: Pool = inputs.pool_block("agent")?;
    planned.template = Some(Template::new(kinds::AGENT_MACHINE_TEMPLATE, json!(pool)));
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixture::Fixture;

    #[test]
    fn the_selector_is_all_that_a_template_holds() {
        assert_eq!(Fixture::new(json!({"type": "Agent"})).machine(), json!({}));
        let agent = |operator| json!({"agentLabelSelector": {"matchLabels": {"rack": ""}, "matchExpressions": [{"key": "gpu", "operator": operator}]}});
        assert_eq!(
            Fixture::new(json!({"type": "Agent", "agent": agent("Exists")})).machine(),
            agent("Exists")
        );
        Fixture::new(json!({"type": "Agent", "agent": agent("Maybe")})).refuses(
            "ValidPlatformConfig",
            "spec.platform.agent.agentLabelSelector.matchExpressions[0].operator",
        );
    }
}
