//! The API server's audit policy.

use hostplane_api::control_plane::{Audit, AuditProfile};
use hostplane_engine::{Manifest, kinds};
use serde_json::{Value, json};

pub const ENTRY: &str = "policy.yaml";

pub fn policy(audit: &Audit) -> Manifest {
    let mut rules = vec![
        json!({ "level": "None", "nonResourceURLs": ["/healthz*", "/livez*", "/readyz*", "/version"] }),
        json!({ "level": "None", "resources": [
            { "group": "", "resources": ["events"] },
            { "group": "events.k8s.io" },
        ]}),
        // Heartbeats would be most of an idle cluster's log.
        json!({ "level": "None", "verbs": ["get", "update"], "resources": [{ "group": "coordination.k8s.io" }] }),
    ];
    rules.extend(audit.rules(profile_rules));
    let policy = json!({
        "apiVersion": "audit.k8s.io/v1",
        "kind": "Policy",
        "omitStages": ["RequestReceived"],
        "omitManagedFields": true,
        "rules": rules,
    });
    Manifest::new(
        kinds::CONFIG_MAP,
        "kas-audit-config",
        json!({ "data": { ENTRY: policy.to_string() } }),
    )
}

fn profile_rules(profile: AuditProfile) -> Vec<Value> {
    let metadata = json!({ "level": "Metadata" });
    let without_credentials = json!({ "level": "Metadata", "resources": [
        { "group": "", "resources": ["secrets", "serviceaccounts/token"] },
        { "group": "authentication.k8s.io", "resources": ["tokenreviews"] },
    ]});
    let writes = ["create", "update", "patch", "delete", "deletecollection"];
    match profile {
        AuditProfile::None => vec![json!({ "level": "None" })],
        AuditProfile::Default => vec![metadata],
        AuditProfile::WriteRequestBodies => {
            vec![
                without_credentials,
                json!({ "level": "RequestResponse", "verbs": writes }),
                metadata,
            ]
        }
        AuditProfile::AllRequestBodies => {
            vec![without_credentials, json!({ "level": "RequestResponse" })]
        }
    }
}
