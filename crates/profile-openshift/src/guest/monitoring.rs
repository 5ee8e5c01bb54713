//! What the guest's own Prometheus scrapes of the API server, and alerts on.

use serde_json::{Value, json};

use super::{Guest, Plan, Want, kinds};
use crate::component::Planned;
use crate::components::api_server::monitoring::SERIES;

const NAMESPACE: &str = "openshift-kube-apiserver";
const ACCOUNT: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

pub fn plan(guest: &Guest, plan: &mut Plan) -> Planned {
    let endpoint = json!({
        "port": "https",
        "scheme": "https",
        "path": "/metrics",
        "bearerTokenFile": format!("{ACCOUNT}/token"),
        "tlsConfig": { "caFile": format!("{ACCOUNT}/ca.crt"), "serverName": "kubernetes.default.svc" },
        "metricRelabelings": SERIES.of_all(),
    });
    let selector = json!({ "matchLabels": { "component": "apiserver" } });
    let spec = json!({ "namespaceSelector": { "matchNames": ["default"] }, "selector": selector, "endpoints": [endpoint] });
    plan.add(Want::new(kinds::SERVICE_MONITOR, NAMESPACE, NAMESPACE).exactly("spec", spec));

    let minor = guest
        .facts
        .kubernetes_version
        .split('.')
        .nth(1)
        .and_then(|minor| minor.parse::<u32>().ok());
    if let Some(next) = minor.map(|minor| minor.saturating_add(1)) {
        let removals = vec![
            removal("APIRemovedInNextReleaseInUse", &format!(r#"="1.{next}""#)),
            removal(
                "APIRemovedInNextEUSReleaseInUse",
                &format!(r#"=~"1\\.({next}|{})""#, next.saturating_add(1)),
            ),
        ];
        plan.add(rules("api-usage", "pre-release-lifecycle", removals));
    }
    plan.add(rules(
        "podsecurity",
        "pod-security-violation",
        ["=", "!="].map(violation).into(),
    ));
    Ok(())
}

fn rules(name: &str, group: &str, rules: Vec<Value>) -> Want {
    Want::new(kinds::PROMETHEUS_RULE, NAMESPACE, name).exactly(
        "spec",
        json!({ "groups": [{ "name": group, "rules": rules }] }),
    )
}

fn alert(name: &str, expression: String, summary: &str, description: &str) -> Value {
    json!({
        "alert": name,
        "expr": expression,
        "labels": { "namespace": NAMESPACE, "severity": "info" },
        "annotations": { "summary": summary, "description": description },
    })
}

/// `releases` matches the versions of Kubernetes that remove an API.
fn removal(name: &str, releases: &str) -> Value {
    let others =
        r#"system_client!="kube-controller-manager",system_client!="cluster-policy-controller""#;
    let expression = format!(
        "group(apiserver_requested_deprecated_apis{{removed_release{releases}}}) by (group,version,resource) and \
         (sum by(group,version,resource) (rate(apiserver_request_total{{{others}}}[4h]))) > 0"
    );
    let description = "A client uses {{ $labels.resource }}.{{ $labels.version }}.{{ $labels.group }}. \
                       The APIRequestCount of that name shows which.";
    let mut alert = alert(
        name,
        expression,
        "An API is in use that an upgrade will remove.",
        description,
    );
    alert["for"] = "1h".into();
    alert
}

/// `relation` tells the namespaces of OpenShift from the users'.
fn violation(relation: &str) -> Value {
    let denied =
        format!(r#"decision="deny",mode="audit",resource="pod",ocp_namespace{relation}"""#);
    let expression = format!(
        "sum(increase(pod_security_evaluations_total{{{denied}}}[1d])) by (policy_level, ocp_namespace) > 0"
    );
    let description = "Pods were made that the level {{ $labels.policy_level }} would refuse. The audit log names them.";
    alert(
        "PodSecurityViolation",
        expression,
        "Some pods do not meet their namespace's security level.",
        description,
    )
}
