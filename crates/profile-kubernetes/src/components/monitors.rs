//! ServiceMonitors, where the management cluster has them. Nothing waits for these.

use hostplane_engine::{Component, ComponentName, Manifest};
use serde_json::{Value, json};

use super::{Observed, api_server, controller_manager, etcd, scheduler, server_client};
use crate::Config;
use crate::config::Storage;
use crate::workload::selector;
use hostplane_control_plane::MetricsSet;
use hostplane_control_plane::Monitoring;
use hostplane_control_plane::certificates::CA;
use hostplane_control_plane::certificates::METRICS_CLIENT;
use hostplane_control_plane::certificates::ROOT_BUNDLE;
use hostplane_control_plane::certificates::TLS;
use hostplane_control_plane::sre_metrics;

const NAME: ComponentName = ComponentName("monitors");

/// The one bucket of the API server's latency that the alerts use.
const WITHIN_A_SECOND: &str = r"apiserver_request_sli_duration_seconds_bucket;1(\.0)?";

struct Target {
    workload: ComponentName,
    port: &'static str,
    /// Its list of rules in the SRE set.
    sre_key: &'static str,
    /// The series of the Telemetry set.
    telemetry: &'static [&'static str],
}

const TARGETS: [Target; 4] = [
    Target {
        workload: etcd::NAME,
        port: etcd::METRICS.name,
        sre_key: "etcd",
        telemetry: &[
            "etcd_disk_backend_commit_duration_seconds_bucket",
            "etcd_disk_wal_fsync_duration_seconds_bucket",
            "etcd_mvcc_db_total_size_in_bytes",
            "etcd_mvcc_db_total_size_in_use_in_bytes",
            "etcd_network_peer_round_trip_time_seconds_bucket",
            "etcd_server_leader_changes_seen_total",
        ],
    },
    Target {
        workload: api_server::NAME,
        port: api_server::PORT_NAME,
        sre_key: "kubeAPIServer",
        telemetry: &[
            "apiserver_current_inflight_requests",
            "apiserver_request_sli_duration_seconds_count",
            "apiserver_request_total",
            "apiserver_storage_objects",
        ],
    },
    Target {
        workload: controller_manager::NAME,
        port: server_client::PORT_NAME,
        sre_key: "kubeControllerManager",
        telemetry: &["pv_collector_total_pv_count"],
    },
    Target {
        workload: scheduler::NAME,
        port: server_client::PORT_NAME,
        sre_key: "kubeScheduler",
        telemetry: &["scheduler_pending_pods"],
    },
];

pub fn plan(config: &Config, observed: &Observed) -> Option<Component> {
    let Monitoring { kind, set } = config.settings.monitoring?;
    let mut component = Component::new(NAME);
    let sre_text = observed
        .sre_metrics
        .as_deref()
        .filter(|_| set == MetricsSet::Sre)
        .unwrap_or_default();
    let sre = sre_metrics::parse(sre_text).unwrap_or_else(|error| {
        component.wait_for(format!("valid YAML in {error} ({})", error.root_cause()));
        Value::Null
    });
    let has_etcd = matches!(config.storage, Storage::Managed { .. });
    for target in TARGETS
        .iter()
        .filter(|target| has_etcd || target.workload != etcd::NAME)
    {
        let mut rules = match set {
            MetricsSet::All => Vec::new(),
            MetricsSet::Sre => sre[target.sre_key].as_array().cloned().unwrap_or_default(),
            MetricsSet::Telemetry => {
                let regex = format!("({});.*|{WITHIN_A_SECOND}", target.telemetry.join("|"));
                vec![
                    json!({ "action": "keep", "sourceLabels": ["__name__", "le"], "regex": regex }),
                ]
            }
        };
        let cluster_id = config.spec.cluster_id.iter();
        rules.extend(
            cluster_id
                .map(|id| json!({ "action": "replace", "targetLabel": "_id", "replacement": id })),
        );
        let spec = json!({
            "selector": { "matchLabels": selector(target.workload) },
            "endpoints": [endpoint(target, rules)],
        });
        component.add(Manifest::new(
            kind,
            target.workload.0,
            json!({ "spec": spec }),
        ));
    }
    Some(component)
}

fn endpoint(target: &Target, rules: Vec<Value>) -> Value {
    let mut endpoint = json!({ "port": target.port, "scheme": "http", "metricRelabelings": rules });
    if target.workload != etcd::NAME {
        let client = METRICS_CLIENT.id().name;
        endpoint["scheme"] = "https".into();
        endpoint["tlsConfig"] = json!({
            "serverName": target.workload.0,
            "ca": { "configMap": { "name": ROOT_BUNDLE.id().name, "key": CA.certificate } },
            "cert": { "secret": { "name": client, "key": TLS.certificate } },
            "keySecret": { "name": client, "key": TLS.key },
        });
    }
    endpoint
}
