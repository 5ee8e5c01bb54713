//! What a workload may do in its namespace of the management cluster.

pub use hostplane_control_plane::Right;
use hostplane_control_plane::rule;
use hostplane_engine::object::Fields;
use hostplane_engine::{Manifest, kinds};
use serde_json::{Value, json};

use crate::component::Parts;
use crate::config::{Config, PULL_SECRET};

pub fn rules(rights: &[Right]) -> Vec<Value> {
    rights.iter().map(rule).collect()
}

pub fn rule_for_names(right: Right, names: &[&str]) -> Value {
    let mut rule = rule(&right);
    rule["resourceNames"] = names.into();
    rule
}

impl Parts {
    /// A ServiceAccount, a Role and their binding, all with the component's name.
    pub fn rights(&mut self, config: &Config, rules: Vec<Value>) {
        self.add(service_account(config, self.name.0));
        self.role(config, self.name.0, self.name.0, rules);
    }

    /// A Role, and a binding of its name that gives it to a ServiceAccount.
    pub fn role(&mut self, config: &Config, name: &str, account: &str, rules: Vec<Value>) {
        let binding = json!({
            "roleRef": { "apiGroup": kinds::ROLE.group, "kind": kinds::ROLE.name, "name": name },
            "subjects": [{ "kind": kinds::SERVICE_ACCOUNT.name, "name": account, "namespace": config.namespace }],
        });
        self.add(Manifest::new(kinds::ROLE, name, json!({ "rules": rules })));
        self.add(Manifest::new(kinds::ROLE_BINDING, name, binding));
    }
}

/// OpenShift adds a pull secret of its own to each account, and would add it again if it were dropped.
pub fn service_account(config: &Config, name: &str) -> Manifest {
    let live = config
        .live
        .get(&kinds::SERVICE_ACCOUNT.named(name))
        .unwrap_or_default();
    let mut secrets = live["imagePullSecrets"].items().to_vec();
    if secrets.iter().all(|secret| secret["name"] != PULL_SECRET) {
        secrets.push(json!({ "name": PULL_SECRET }));
    }
    Manifest::new(
        kinds::SERVICE_ACCOUNT,
        name,
        json!({ "imagePullSecrets": secrets }),
    )
}
