//! The audit log of kube-apiserver, OpenShift's two API servers and the OAuth server.

use hostplane_api::control_plane::{Audit, AuditProfile, LocalReference};
use hostplane_engine::Manifest;
use hostplane_objects::{Container, Volume};
use serde::Serialize;
use serde_json::{Value, json};

use crate::config::Config;
use crate::objects::config_map;
use crate::workload::Workload;

/// The entry of the ConfigMap.
pub const POLICY: &str = "policy.yaml";
/// In the folder of the logs.
pub const LOG: &str = "audit.log";
/// The Service that a webhook in the control plane's namespace has by convention. No proxy leads there.
pub const WEBHOOK_SERVICE: &str = "audit-webhook";
/// The entry of `spec.auditWebhook`.
pub const WEBHOOK_KUBECONFIG: &str = "webhook-kubeconfig";

pub const WEBHOOK_FOLDER: &str = "/etc/kubernetes/auditwebhook";
const API_VERSION: &str = "audit.k8s.io/v1";
const FOLLOW: &str = include_str!("scripts/follow.sh");

/// An API group, and its resources with spaces between them. None stands for all.
type Resources = (&'static str, &'static str);

/// Their bodies hold keys or tokens.
const CONFIDENTIAL: [Resources; 5] = [
    ("route.openshift.io", "routes routes/status"),
    ("", "secrets serviceaccounts/token"),
    ("authentication.k8s.io", "tokenreviews tokenrequests"),
    ("oauth.openshift.io", "oauthclients tokenreviews"),
    ("machineconfiguration.openshift.io", ""),
];
/// Their bodies tie a user's name to an account at the identity provider.
const LOGINS: [Resources; 2] = [
    ("user.openshift.io", "identities"),
    (
        "oauth.openshift.io",
        "oauthaccesstokens oauthauthorizetokens",
    ),
];

/// The policy of an API server.
pub fn policy(config: &Config, name: &str) -> Manifest {
    let audit = settings(config);
    let mut rules = vec![
        json!({
            "level": "None",
            "userGroups": words("system:authenticated system:unauthenticated"),
            "nonResourceURLs": words("/api* /version /healthz /readyz /livez"),
        }),
        json!({
            "level": "None",
            "users": ["system:apiserver"],
            "resources": resources(&[("apiserver.openshift.io", "apirequestcounts apirequestcounts/*")]),
            "namespaces": [""],
        }),
    ];
    rules.extend(audit.rules(profile_rules));
    let policy = json!({
        "apiVersion": API_VERSION,
        "kind": "Policy",
        "metadata": { "name": "policy" },
        "omitManagedFields": true,
        "omitStages": ["RequestReceived"],
        "rules": rules,
    });
    with_profile(config, name, &policy)
}

/// The OAuth server sees passwords, so no profile makes it log a body.
pub fn oauth_server_policy(config: &Config, name: &str) -> Manifest {
    let policy = json!({
        "apiVersion": API_VERSION,
        "kind": "Policy",
        "rules": [
            { "level": "None", "nonResourceURLs": words("/healthz* /logs /metrics /version") },
            { "level": "Metadata" },
        ],
    });
    with_profile(config, name, &policy)
}

/// Names without dashes, and values. Empty without `spec.auditWebhook`.
pub fn webhook_flags(config: &Config) -> Vec<(&'static str, String)> {
    let flags = [
        (
            "audit-webhook-config-file",
            format!("{WEBHOOK_FOLDER}/{WEBHOOK_KUBECONFIG}"),
        ),
        ("audit-webhook-mode", "batch".into()),
        ("audit-webhook-initial-backoff", "5s".into()),
    ];
    webhook_secret(config).map_or_else(Vec::new, |_| flags.into())
}

/// Gives the server the Secret that [`webhook_flags`] point into, if there is one.
pub fn mount_webhook(config: &Config, server: Container, volume: &str) -> Container {
    server.with(webhook_secret(config), |server, secret| {
        server.mount(Volume::secret(secret).named(volume), WEBHOOK_FOLDER)
    })
}

impl Workload<'_> {
    /// The sidecar that prints [`LOG`], which the server writes into `folder` on `volume`.
    pub fn audit_logs(self, volume: &str, folder: &str) -> Self {
        let audit = settings(self.cx);
        let mut profiles = audit
            .custom_rules
            .iter()
            .map(|rule| rule.profile)
            .chain([audit.profile]);
        if profiles.all(|profile| profile == AuditProfile::None) {
            return self;
        }
        let follower = Container::new("audit-logs", self.cx.image("cli"))
            .script(FOLLOW)
            .arg("audit-logs")
            .arg(&format!("{folder}/{LOG}"))
            .requests("5m", "10Mi")
            .mount(Volume::existing(volume), folder);
        self.container(follower)
    }
}

fn settings<'a>(config: &'a Config) -> &'a Audit {
    &config.spec.configuration.api_server.audit
}

pub fn webhook_secret<'a>(config: &'a Config) -> Option<&'a str> {
    config
        .spec
        .audit_webhook
        .as_ref()
        .and_then(LocalReference::get)
}

fn with_profile(config: &Config, name: &str, policy: &Value) -> Manifest {
    let profile = format!("{:?}", settings(config).profile);
    config_map(
        name,
        &[(POLICY, &policy.to_string()), ("profile", &profile)],
    )
}

fn profile_rules(profile: AuditProfile) -> Vec<Value> {
    let confidential = json!({ "level": "Metadata", "resources": resources(&CONFIDENTIAL) });

    let the_rest = json!({ "level": "Metadata", "omitStages": ["RequestReceived"] });
    match profile {
        AuditProfile::None => vec![json!({ "level": "None" })],
        AuditProfile::Default => {
            let logins = json!({
                "level": "RequestResponse",
                "verbs": words("create update patch delete"),
                "resources": resources(&LOGINS),
            });
            vec![logins, the_rest]
        }
        AuditProfile::WriteRequestBodies => {
            vec![
                confidential,
                json!({ "level": "RequestResponse", "verbs": words("update patch create delete deletecollection") }),
                the_rest,
            ]
        }
        AuditProfile::AllRequestBodies => vec![confidential, json!({ "level": "RequestResponse" })],
    }
}

#[derive(Serialize)]
struct GroupResources {
    #[serde(skip_serializing_if = "str::is_empty")]
    group: &'static str,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    resources: Vec<&'static str>,
}

fn resources(groups: &[Resources]) -> Vec<GroupResources> {
    let entry = |&(group, names): &Resources| GroupResources {
        group,
        resources: words(names),
    };
    groups.iter().map(entry).collect()
}

fn words(text: &str) -> Vec<&str> {
    text.split_whitespace().collect()
}

#[cfg(test)]
mod tests {
    use hostplane_engine::kinds;
    use hostplane_engine::object::Fields;

    use super::*;
    use crate::components::api_server;
    use crate::testing::{Example, script};

    /// The levels of the rules for a group or for all, and whether the log is printed.
    fn levels(audit: Value, group: Value) -> (Vec<String>, bool) {
        let example = Example::new(json!({ "configuration": { "apiServer": { "audit": audit } } }));
        let parts = example.plan(&api_server::COMPONENT).unwrap();
        let text = parts.body(kinds::CONFIG_MAP, "kas-audit-config")["data"][POLICY].text();
        let policy: Value = serde_json::from_str(text).unwrap();
        let rules = policy["rules"].items()[2..]
            .iter()
            .filter(|rule| rule["userGroups"][0] == group);
        (
            rules.map(|rule| rule["level"].text().into()).collect(),
            !parts.container("audit-logs").is_null(),
        )
    }

    #[test]
    fn a_groups_log_is_printed_even_if_nobody_elses_is_kept() {
        assert_eq!(
            levels(json!({ "profile": "None" }), Value::Null),
            (vec!["None".into()], false)
        );
        let audit = json!({ "profile": "None", "customRules": [{ "group": "ops", "profile": "AllRequestBodies" }] });
        assert_eq!(
            levels(audit, "ops".into()),
            (vec!["Metadata".into(), "RequestResponse".into()], true)
        );
    }

    #[test]
    fn the_log_is_printed_from_its_start_across_a_rotation_until_the_pod_ends() {
        let driver = r#"
            echo first >'a log'
            bash -c "$FOLLOW" audit-logs 'a log' >printed &
            until grep -qs first printed; do sleep 0.05; done
            mv 'a log' old && echo second >'a log'
            until grep -q second printed; do sleep 0.05; done
            kill $! && wait $!"#;
        let sandbox = script(&[]);
        assert!(sandbox.run(driver, &[("FOLLOW", FOLLOW)]).status.success());
        assert_eq!(sandbox.read("printed").unwrap(), "first\nsecond\n");
    }
}
