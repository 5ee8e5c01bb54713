//! ServiceMonitors, where the management cluster has them. Nothing waits for these.

use hostplane_control_plane::certificates::{CA, METRICS_CLIENT, ROOT_BUNDLE, TLS};
use hostplane_control_plane::{MetricsSet, Monitoring, sre_metrics};
use hostplane_engine::{Component, ComponentName};
use hostplane_objects::Monitor;
use hostplane_objects::monitor::{Endpoint, Relabeling, Tls};

use super::{Observed, api_server, controller_manager, etcd, scheduler, server_client};
use crate::Config;
use crate::config::Storage;
use crate::workload::selector;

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
    let sre = sre_metrics::Set::parse(sre_text).unwrap_or_else(|error| {
        component.wait_for(format!("valid YAML in {error} ({})", error.root_cause()));
        sre_metrics::Set::default()
    });
    let has_etcd = matches!(config.storage, Storage::Managed { .. });
    for target in TARGETS
        .iter()
        .filter(|target| has_etcd || target.workload != etcd::NAME)
    {
        let mut rules = match set {
            MetricsSet::All => Vec::new(),
            MetricsSet::Sre => sre
                .rules(target.sre_key)
                .into_iter()
                .map(Relabeling::Given)
                .collect(),
            MetricsSet::Telemetry => {
                let regex = format!("({});.*|{WITHIN_A_SECOND}", target.telemetry.join("|"));
                vec![Relabeling::keep("__name__ le", &regex)]
            }
        };
        rules.extend(
            config
                .spec
                .cluster_id
                .iter()
                .map(|id| Relabeling::set("_id", id)),
        );
        let (name, targets) = (target.workload.0, selector(target.workload));
        component.add(Monitor::new(kind, name, targets, endpoint(target, rules)));
    }
    Some(component)
}

fn endpoint(target: &Target, rules: Vec<Relabeling>) -> Endpoint {
    let tls_config = (target.workload != etcd::NAME).then(|| {
        Tls::trusting(target.workload.0, &ROOT_BUNDLE.id().name, CA.certificate).client(
            &METRICS_CLIENT.id().name,
            TLS.certificate,
            TLS.key,
        )
    });
    Endpoint {
        port: Some(target.port.into()),
        scheme: Some(if tls_config.is_some() {
            "https"
        } else {
            "http"
        }),
        metric_relabelings: Some(rules),
        tls_config,
        ..Endpoint::default()
    }
}
