//! The alerts and the dashboard in `deploy/monitoring`, before Prometheus' own checker.

use std::fs;
use std::process::Command;

use hostplane_engine::object::Fields;
use serde_json::{Value, json};

use crate::support::process::tool;
use crate::support::{documents, project_file, stdout_of};

fn groups() -> Value {
    documents(&project_file("deploy/monitoring/alerts.yaml"))[0]["spec"].take()
}

/// `words` end with the name under which `file` is written, beside the alerts in `rules.json`.
fn promtool(words: &str, file: &Value) {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("rules.json"), groups().to_string()).unwrap();
    fs::write(
        folder.path().join(words.rsplit(' ').next().unwrap()),
        file.to_string(),
    )
    .unwrap();
    let mut command: Command = tool("promtool");
    stdout_of(command.current_dir(&folder).args(words.split(' ')));
}

#[test]
fn the_alerts_are_valid_and_each_has_a_place_in_the_manual() {
    promtool("check rules rules.json", &groups());
    let manual = fs::read_to_string(project_file("docs/guides/monitor.md")).unwrap();
    let all = groups();
    let alerts: Vec<_> = all["groups"]
        .items()
        .iter()
        .flat_map(|group| group["rules"].items())
        .collect();
    assert!(alerts.len() >= 8);
    for alert in alerts {
        assert!(
            manual.contains(&format!("`{}`", alert["alert"].text())),
            "{}",
            alert["alert"]
        );
    }
}

#[test]
fn alerts_fire_for_the_clusters_in_trouble_and_not_for_a_hibernated_one() {
    let series = |name: &str, cluster: &str, labels: &str, value: u64| json!({ "series": format!(r#"hostplane_{name}{{control_plane="{cluster}",{labels}}}"#), "values": format!("{value}+0x120") });
    let condition = |cluster, name: &str, value| {
        series(
            "control_plane_condition",
            cluster,
            &format!(r#"type="{name}""#),
            value,
        )
    };
    let expiry = |cluster, days: u64| {
        series(
            "certificate_expiry_timestamp_seconds",
            cluster,
            r#"kind="leaf""#,
            days * 86_400,
        )
    };
    let input = [
        condition("down", "Available", 0),
        condition("asleep", "Available", 0),
        condition("asleep", "Hibernated", 1),
        condition("well", "Available", 1),
        expiry("expiring", 13),
        expiry("well", 29),
        series(
            "hosted_cluster_invalid",
            "invalid",
            r#"type="ValidConfiguration""#,
            1,
        ),
    ];
    let firing = |alert: &str, cluster: &str| json!({ "labels": format!(r#"{{alertname="{alert}",control_plane="{cluster}"}}"#), "value": 1 });
    let expected = [
        firing("HostplaneControlPlaneUnavailable", "down"),
        firing("HostplaneCertificateExpiring", "expiring"),
        firing("HostplaneSpecInvalid", "invalid"),
    ];
    let query =
        r#"count by (alertname, control_plane) (ALERTS{alertstate="firing",control_plane!=""})"#;
    let test = json!({ "interval": "1m", "input_series": input, "promql_expr_test": [{ "expr": query, "eval_time": "100m", "exp_samples": expected }] });
    promtool(
        "test rules test.json",
        &json!({ "rule_files": ["rules.json"], "tests": [test] }),
    );
}

#[test]
fn alerts_fire_for_a_hosted_api_that_fails_or_is_slow_and_for_no_other_api_server() {
    let mut input = Vec::new();
    for (namespace, failed, quick) in [
        ("well", 1, 999),
        ("failing", 100, 999),
        ("slow", 1, 900),
        ("foreign", 100, 900),
    ] {
        let counters = [
            ("total", r#"code="200""#, 1000),
            ("total", r#"code="503""#, failed),
            ("sli_duration_seconds_count", r#"verb="GET""#, 1000),
            (
                "sli_duration_seconds_bucket",
                r#"verb="GET",le="1.0""#,
                quick,
            ),
        ];
        input.extend(counters.map(|(name, labels, step)| {
            let series = format!(
                r#"apiserver_request_{name}{{job="kube-apiserver",namespace="{namespace}",{labels}}}"#
            );
            json!({ "series": series, "values": format!("0+{step}x60") })
        }));
        let available = format!(
            r#"hostplane_control_plane_condition{{type="Available",control_plane="{namespace}"}}"#
        );
        input.extend(
            (namespace != "foreign").then(|| json!({ "series": available, "values": "1+0x60" })),
        );
    }
    let expected = [("Errors", "failing"), ("Slow", "slow")].map(|(alert, namespace)| {
        json!({ "labels": format!(r#"{{alertname="HostplaneHostedAPI{alert}",namespace="{namespace}"}}"#), "value": 1 })
    });
    let query = r#"count by (alertname, namespace) (ALERTS{alertstate="firing",namespace!=""})"#;
    let test = json!({ "interval": "1m", "input_series": input, "promql_expr_test": [{ "expr": query, "eval_time": "50m", "exp_samples": expected }] });
    promtool(
        "test rules test.json",
        &json!({ "rule_files": ["rules.json"], "tests": [test] }),
    );
}

#[test]
fn every_query_of_the_dashboard_is_valid() {
    let dashboard = documents(&project_file("deploy/monitoring/dashboard.json")).remove(0);
    let queries = dashboard["panels"]
        .items()
        .iter()
        .flat_map(|panel| panel["targets"].items());
    let rule = |query: &Value| json!({ "record": "panel", "expr": query["expr"].text().replace("$__rate_interval", "5m") });
    let rules: Vec<_> = queries.map(rule).collect();
    assert!(rules.len() >= 10);
    promtool(
        "check rules --lint=none dashboard.json",
        &json!({ "groups": [{ "name": "dashboard", "rules": rules }] }),
    );
    stdout_of(
        tool("kubectl")
            .arg("kustomize")
            .arg(project_file("deploy/monitoring")),
    );
}
