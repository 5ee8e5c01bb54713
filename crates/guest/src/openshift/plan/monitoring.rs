//! What the guest's own Prometheus scrapes of the API server, and alerts on.

use hostplane_engine::Desired;
use hostplane_objects::monitor::{Endpoint, Relabeling, Tls};
use hostplane_objects::{Monitor, selector};
use hostplane_profile_openshift::shared::API_SERVER_SERIES;
use serde::Serialize;
use serde_json::Value;

use super::desired::ours;
use super::input::Guest;
use super::output::Plan;
use crate::kinds;
use crate::views::WithSpec;

const NAMESPACE: &str = "openshift-kube-apiserver";
const TOKEN_FILE: &str = "/var/run/secrets/kubernetes.io/serviceaccount/token";
const CA_FILE: &str = "/var/run/secrets/kubernetes.io/serviceaccount/ca.crt";

#[derive(Serialize)]
struct RuleSpec {
    groups: [Group; 1],
}

#[derive(Serialize)]
struct Group {
    name: &'static str,
    rules: Vec<Alert>,
}

#[derive(Serialize)]
struct Alert {
    alert: &'static str,
    expr: String,
    #[serde(rename = "for")]
    lasting: Option<&'static str>,
    labels: AlertLabels,
    annotations: AlertTexts,
}

#[derive(Serialize)]
struct AlertLabels {
    namespace: &'static str,
    severity: &'static str,
}

#[derive(Serialize)]
struct AlertTexts {
    summary: &'static str,
    description: &'static str,
}

pub fn plan(guest: &Guest, plan: &mut Plan) -> anyhow::Result<()> {
    let dropped = API_SERVER_SERIES.dropped.iter();
    let endpoint = Endpoint {
        port: Some("https".into()),
        scheme: Some("https"),
        path: Some("/metrics"),
        bearer_token_file: Some(TOKEN_FILE),
        tls_config: Some(Tls {
            server_name: "kubernetes.default.svc".into(),
            ca_file: Some(CA_FILE),
            ..Default::default()
        }),
        metric_relabelings: Some(
            dropped
                .map(|(labels, regex)| Relabeling::drop(labels, regex))
                .collect(),
        ),
        ..Default::default()
    };
    let (kind, targets) = (kinds::SERVICE_MONITOR, selector("component", "apiserver"));
    let monitor = Monitor::new(kind, NAMESPACE, targets, endpoint).in_namespace("default");
    let WithSpec::<Value> { spec } = monitor.finish().view();
    plan.add_in(NAMESPACE, ours(kind, NAMESPACE).exactly("spec", &spec));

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
        plan.add_in(
            NAMESPACE,
            rules("api-usage", "pre-release-lifecycle", removals),
        );
    }
    plan.add_in(
        NAMESPACE,
        rules(
            "podsecurity",
            "pod-security-violation",
            ["=", "!="].map(violation).into(),
        ),
    );
    Ok(())
}

fn rules(name: &str, group: &'static str, rules: Vec<Alert>) -> Desired {
    ours(kinds::PROMETHEUS_RULE, name).exactly(
        "spec",
        &RuleSpec {
            groups: [Group { name: group, rules }],
        },
    )
}

fn alert(
    name: &'static str,
    expr: String,
    summary: &'static str,
    description: &'static str,
) -> Alert {
    Alert {
        alert: name,
        expr,
        lasting: None,
        labels: AlertLabels {
            namespace: NAMESPACE,
            severity: "info",
        },
        annotations: AlertTexts {
            summary,
            description,
        },
    }
}

/// `releases` matches the versions of Kubernetes that remove an API.
fn removal(name: &'static str, releases: &str) -> Alert {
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
    alert.lasting = Some("1h");
    alert
}

/// `relation` tells the namespaces of OpenShift from the users'.
fn violation(relation: &str) -> Alert {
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
