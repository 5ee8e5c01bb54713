//! The API server's audit policy.

use hostplane_api::control_plane::{Audit, AuditProfile};
use hostplane_engine::{Manifest, to_json};
use serde::Serialize;

use crate::workload::config_map;

pub const ENTRY: &str = "policy.yaml";

type Words = &'static [&'static str];

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Policy<'a> {
    api_version: &'static str,
    kind: &'static str,
    omit_stages: Words,
    omit_managed_fields: bool,
    rules: Vec<Rule<'a>>,
}

/// The first rule that matches a request sets its level. An empty list matches all.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Rule<'a> {
    level: Level,
    #[serde(rename = "nonResourceURLs", skip_serializing_if = "<[_]>::is_empty")]
    paths: Words,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    resources: &'static [Resources],
    #[serde(skip_serializing_if = "Vec::is_empty")]
    user_groups: Vec<&'a str>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    verbs: Words,
}

#[derive(Serialize)]
enum Level {
    None,
    Metadata,
    RequestResponse,
}

#[derive(Serialize)]
struct Resources {
    group: &'static str,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    resources: Words,
}

const fn of(group: &'static str, resources: Words) -> Resources {
    Resources { group, resources }
}

const EVENTS: &[Resources] = &[of("", &["events"]), of("events.k8s.io", &[])];
const LEASES: &[Resources] = &[of("coordination.k8s.io", &[])];
/// Their bodies hold keys or tokens.
const CREDENTIALS: &[Resources] = &[
    of("", &["secrets", "serviceaccounts/token"]),
    of("authentication.k8s.io", &["tokenreviews"]),
];

pub fn policy(audit: &Audit) -> Manifest {
    let mut rules = vec![
        Rule {
            paths: &["/healthz*", "/livez*", "/readyz*", "/version"],
            ..all(Level::None)
        },
        Rule {
            resources: EVENTS,
            ..all(Level::None)
        },
        // Heartbeats would be most of an idle cluster's log.
        Rule {
            verbs: &["get", "update"],
            resources: LEASES,
            ..all(Level::None)
        },
    ];
    for custom in &audit.custom_rules {
        let for_group = |rule| Rule {
            user_groups: vec![&custom.group],
            ..rule
        };
        rules.extend(profile_rules(custom.profile).into_iter().map(for_group));
    }
    rules.extend(profile_rules(audit.profile));
    let policy = Policy {
        api_version: "audit.k8s.io/v1",
        kind: "Policy",
        omit_stages: &["RequestReceived"],
        omit_managed_fields: true,
        rules,
    };
    config_map("kas-audit-config", ENTRY, to_json(&policy).to_string())
}

fn profile_rules<'a>(profile: AuditProfile) -> Vec<Rule<'a>> {
    let without_credentials = Rule {
        resources: CREDENTIALS,
        ..all(Level::Metadata)
    };
    let writes = Rule {
        verbs: &["create", "update", "patch", "delete", "deletecollection"],
        ..all(Level::RequestResponse)
    };
    match profile {
        AuditProfile::None => vec![all(Level::None)],
        AuditProfile::Default => vec![all(Level::Metadata)],
        AuditProfile::WriteRequestBodies => vec![without_credentials, writes, all(Level::Metadata)],
        AuditProfile::AllRequestBodies => vec![without_credentials, all(Level::RequestResponse)],
    }
}

fn all<'a>(level: Level) -> Rule<'a> {
    Rule {
        level,
        paths: &[],
        resources: &[],
        user_groups: Vec::new(),
        verbs: &[],
    }
}
