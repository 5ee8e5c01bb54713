//! The API server's metrics, and the series that OpenShift's telemetry takes from a control plane.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::json;

use super::{NAME, PORT_NAME};
use crate::component::{Parts, Planned};
use crate::config::Config;
use crate::objects::{Scrape, Series};

pub const SERIES: Series = Series {
    telemetry: Some(
        "(apiserver_storage_objects|apiserver_request_total|apiserver_current_inflight_requests)",
    ),
    sre_key: "kubeAPIServer",
    dropped: &[
        ("__name__", "etcd_(debugging|disk|server).*"),
        (
            "__name__",
            "apiserver_admission_controller_admission_latencies_seconds_.*",
        ),
        (
            "__name__",
            "apiserver_admission_step_admission_latencies_seconds_.*",
        ),
        (
            "__name__",
            "scheduler_(e2e_scheduling_latency_microseconds|scheduling_algorithm_predicate_evaluation|\
             scheduling_algorithm_priority_evaluation|scheduling_algorithm_preemption_evaluation|\
             scheduling_algorithm_latency_microseconds|binding_latency_microseconds|scheduling_latency_seconds)",
        ),
        (
            "__name__",
            "apiserver_(request_count|request_latencies|request_latencies_summary|dropped_requests|\
             storage_data_key_generation_latencies_microseconds|storage_transformation_failures_total|\
             storage_transformation_latencies_microseconds|proxy_tunnel_sync_latency_secs)",
        ),
        (
            "__name__",
            "docker_(operations|operations_latency_microseconds|operations_errors|operations_timeout)",
        ),
        (
            "__name__",
            "reflector_(items_per_list|items_per_watch|list_duration_seconds|lists_total|short_watches_total|\
             watch_duration_seconds|watches_total)",
        ),
        (
            "__name__",
            "etcd_(helper_cache_hit_count|helper_cache_miss_count|helper_cache_entry_count|\
             request_cache_get_latencies_summary|request_cache_add_latencies_summary|request_latencies_summary)",
        ),
        (
            "__name__",
            "transformation_(transformation_latencies_microseconds|failures_total)",
        ),
        (
            "__name__",
            "network_plugin_operations_latency_microseconds|sync_proxy_rules_latency_microseconds|\
             rest_client_request_latency_seconds",
        ),
        (
            "__name__ le",
            "apiserver_request_duration_seconds_bucket;\
             (0.15|0.25|0.3|0.35|0.4|0.45|0.6|0.7|0.8|0.9|1.25|1.5|1.75|2.5|3|3.5|4.5|6|7|8|9|15|25|30|50)(\\.0)?",
        ),
    ],
};

const RECORDS: [(&str, &str); 5] = [
    (
        "instance:etcd_object_counts:sum",
        "sum by (instance) (apiserver_storage_objects)",
    ),
    (
        "code:apiserver_request_total:rate:sum",
        r#"sum(rate(apiserver_request_total{job="apiserver"}[10m])) BY (code)"#,
    ),
    (
        "cluster:apiserver_current_inflight_requests:sum:max_over_time:2m",
        "max_over_time(sum(apiserver_current_inflight_requests{apiserver=~\"openshift-apiserver|kube-apiserver\"}) \
         by (apiserver,request_kind)[2m:])",
    ),
    (
        "cluster:kube_persistentvolume_plugin_type_counts:sum",
        "sum by(plugin_name, volume_mode)(pv_collector_total_pv_count)",
    ),
    (
        "nto_custom_profiles:count",
        "count by (_id) (nto_profile_calculated_total{profile!~\"openshift-node\",\
         profile!~\"openshift-control-plane\",profile!~\"openshift\"})",
    ),
];
const ETCD_SIZES: [&str; 2] = [
    "etcd_mvcc_db_total_size_in_bytes",
    "etcd_mvcc_db_total_size_in_use_in_bytes",
];
const ETCD_LATENCIES: [&str; 3] = [
    "etcd_disk_wal_fsync_duration_seconds",
    "etcd_disk_backend_commit_duration_seconds",
    "etcd_network_peer_round_trip_time_seconds",
];
const QUANTILE: &str = "0.99";

#[derive(Serialize)]
struct Rule<'a> {
    record: String,
    expr: String,
    labels: BTreeMap<&'static str, &'a str>,
}

pub fn add(config: &Config, parts: &mut Parts) -> Planned {
    let rule = |record: &str, expr: &str| Rule {
        record: record.into(),
        expr: expr.into(),
        labels: [("_id", config.cluster_id())].into(),
    };
    let mut rules = Vec::from(RECORDS.map(|(record, expr)| rule(record, expr)));
    for size in ETCD_SIZES {
        rules.push(rule(
            &format!("instance:{size}:sum"),
            &format!(r#"sum by (instance) ({size}{{job="etcd"}})"#),
        ));
    }
    for latency in ETCD_LATENCIES {
        let rates = format!(r#"sum by (instance, le) (rate({latency}_bucket{{job="etcd"}}[5m]))"#);
        let record = format!("instance:{latency}:histogram_quantile");
        let rule = rules.push_mut(rule(
            &record,
            &format!("histogram_quantile({QUANTILE}, {rates})"),
        ));
        rule.labels.insert("quantile", QUANTILE);
    }
    let groups = json!({ "groups": [{ "name": "hypershift.rules", "rules": rules }] });
    parts.prometheus_rule(config, "recording-rules", &groups);
    parts.monitor(
        config,
        Scrape::of_services("app", NAME.0, PORT_NAME)
            .mutual_tls(NAME.0)
            .series(SERIES),
    )
}
