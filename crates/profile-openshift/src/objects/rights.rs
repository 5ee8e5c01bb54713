//! What a workload may do in its namespace of the management cluster.

use hostplane_api::control_plane::LocalReference;
use hostplane_engine::{Manifest, kinds};
use hostplane_objects::rbac::{self, PolicyRule};
use serde::{Deserialize, Serialize};

use crate::component::Parts;
use crate::config::{Config, PULL_SECRET};

impl Parts {
    /// A ServiceAccount, a Role and their binding, all with the component's name.
    pub fn rights(&mut self, config: &Config, rules: Vec<PolicyRule>) {
        self.rights_of(config, self.name.0, rules);
    }

    /// The same under another name.
    pub fn rights_of(&mut self, config: &Config, name: &str, rules: Vec<PolicyRule>) {
        self.add(service_account(config, name));
        self.add(rbac::role(name, &rules));
        self.add(rbac::role_binding(
            name,
            rbac::account(config.namespace, name),
        ));
    }
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
struct Account {
    image_pull_secrets: Vec<LocalReference>,
}

/// OpenShift adds a pull secret of its own to each account, and would add it again if it were dropped.
pub fn service_account(config: &Config, name: &str) -> Manifest {
    let live = config
        .live
        .get::<Account>(&kinds::SERVICE_ACCOUNT.named(name));
    let mut account = live.unwrap_or_default().into_view();
    let secrets = &mut account.image_pull_secrets;
    if secrets.iter().all(|secret| secret.name != PULL_SECRET) {
        secrets.push(LocalReference {
            name: PULL_SECRET.into(),
        });
    }
    Manifest::of(kinds::SERVICE_ACCOUNT, name, &account)
}
