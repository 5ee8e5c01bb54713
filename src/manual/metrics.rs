//! Writes the manual's page of metrics, and checks its names and help texts against the source.

use super::{code_list, expect_page, source};

struct Section {
    heading: &'static str,
    introduction: &'static str,
    metrics: &'static [Metric],
}

struct Metric {
    kind: &'static str,
    name: &'static str,
    labels: &'static [&'static str],
    /// The text that the program serves, word for word.
    help: &'static str,
}

/// Each entry is `type name [label label] "help"`.
macro_rules! metrics {
    ($($kind:ident $name:ident [$($label:ident)*] $help:literal)*) => {
        &[$(Metric {
            kind: stringify!($kind),
            name: stringify!($name),
            labels: &[$(stringify!($label)),*],
            help: $help,
        }),*]
    };
}

const SECTIONS: &[Section] = &[
    Section {
        heading: "Controllers",
        introduction: "Every operator has these. ignition-server has those for passes and \
                       requests, under the controllers `token` and `payload`, and etcd-defrag \
                       with a lease has the last three. Lists and watches of the cache do not \
                       count as requests. In a settled operator, only the writes of `Lease` \
                       rise.",
        metrics: metrics! {
            counter controller_runtime_reconcile_total [controller result] "Passes"
            counter controller_runtime_reconcile_errors_total [controller] "Failed passes"
            histogram controller_runtime_reconcile_time_seconds [controller] "Length of a pass"
            counter rest_client_requests_total [code method] "Requests, except watches"
            counter hostplane_writes_total [kind] "Requests that may change an object"
            gauge leader_election_master_status [name] "1 while this process holds the lease"
        },
    },
    Section {
        heading: "Clusters",
        introduction: "`operator` has all of these, and `run` the first two. The label \
                       `control_plane` is the control plane's namespace. Only the conditions \
                       that the alerts and the dashboard use are exported, and none while it is \
                       Unknown. A certificate's `kind` is `authority`, `leaf` or `supplied`.",
        metrics: metrics! {
            gauge hostplane_control_plane_condition [control_plane name type]
                "1 while the condition is True, 0 while it is False"
            gauge hostplane_certificate_expiry_timestamp_seconds [control_plane name kind secret]
                "When the first certificate of this kind expires"
            gauge hostplane_hosted_cluster_invalid [control_plane name type]
                "1 while this condition of the HostedCluster is False, so that no change of it \
                 is applied"
            gauge hostplane_backup_last_success_timestamp_seconds [control_plane name]
                "When the last scheduled backup ended; before the first, when the schedule \
                 began"
            gauge hostplane_backup_continuous [control_plane name]
                "1 while the last seconds can be restored from the continuous backup"
            gauge hostplane_backup_key_saved [control_plane name]
                "1 if the key of the scheduled backups is known to exist outside the management \
                 cluster"
        },
    },
    Section {
        heading: "An OpenShift guest",
        introduction: "hosted-cluster-config-operator has these.",
        metrics: metrics! {
            gauge cluster_infrastructure_provider [type region] "1 if the cluster has a platform"
            gauge cluster_feature_set [name] "1 if the cluster has the default feature set"
            gauge cluster_proxy_enabled [type]
                "1 for each part of the proxy's configuration that is set"
        },
    },
    Section {
        heading: "ignition-server",
        introduction: "The label `nodePool` is the token Secret's annotation. Only builds that \
                       succeed are timed.",
        metrics: metrics! {
            counter ign_server_get_request [nodePool] "Payloads served"
            counter ign_server_token_rotation_total [] "Tokens that this replica rotated"
            gauge ign_server_payload_cache_total [] "Tokens that have a payload"
            counter ign_server_payload_cache_miss_total [] "Attempts to build a payload"
            histogram ign_server_payload_generation_seconds [] "Time to build a payload"
        },
    },
    Section {
        heading: "etcd-defrag",
        introduction: "A `result` is `success`, `skipped` or `error`.",
        metrics: metrics! {
            counter hostplane_etcd_defrag_passes_total [result] "Passes over the members"
            counter hostplane_etcd_defrag_members_total [] "Times that a member was defragmented"
            counter hostplane_etcd_defrag_reclaimed_bytes_total []
                "By how much the databases shrank"
            counter hostplane_etcd_defrag_alarms_cleared_total [] "Times that NOSPACE was cleared"
        },
    },
    Section {
        heading: "The tunnel",
        introduction: "The server and the agent each have the names with their own prefix. Both \
                       have those under `hostplane_tunnel_`, except the first, which is the \
                       server's, and the last, which is the agent's.",
        metrics: metrics! {
            gauge konnectivity_network_proxy_server_ready_backend_connections [] "Links to agents"
            gauge konnectivity_network_proxy_server_established_connections []
                "Open connections in the tunnel"
            gauge konnectivity_network_proxy_server_pending_backend_dials []
                "Dials that wait for an agent's answer"
            histogram konnectivity_network_proxy_server_dial_duration_seconds []
                "How long successful dials took"
            counter konnectivity_network_proxy_server_dial_failure_count [reason]
                "Dials that failed"
            gauge konnectivity_network_proxy_agent_open_server_connections [] "Links to servers"
            gauge konnectivity_network_proxy_agent_known_server_count []
                "How many servers there are said to be"
            gauge konnectivity_network_proxy_agent_open_endpoint_connections []
                "Open connections in the tunnel"
            counter konnectivity_network_proxy_agent_endpoint_dial_failure_total [reason]
                "Dials of a target that failed"
            gauge hostplane_tunnel_apiserver_connections []
                "Connections from pods to the API server"
            counter hostplane_tunnel_bytes_total [direction]
                "Data sent to and received from the other end"
            gauge hostplane_tunnel_reserved_bytes []
                "Room promised to connections beyond the least"
            counter hostplane_tunnel_stalled_connections_total []
                "Connections closed because their reader held up an upstream peer"
            counter hostplane_tunnel_link_failures_total [] "Failed attempts to reach a server"
        },
    },
    Section {
        heading: "Proxies",
        introduction: "These are served only with `--metrics-addr`, because HyperShift's pods \
                       have no port set aside for them. A `result` is `ok`, `bad_request` or \
                       `unreachable`.",
        metrics: metrics! {
            counter hostplane_proxy_requests_total [result] "Requests"
            gauge hostplane_proxy_open_connections [] "Connections that are being relayed"
            counter hostplane_proxy_bytes_total [] "Bytes relayed, in both directions"
        },
    },
];

/// Label names and values that look like a metric's name.
const NOT_METRICS: [&str; 3] = ["bad_request", "control_plane", "trusted_ca"];

fn all() -> impl Iterator<Item = &'static Metric> {
    SECTIONS.iter().flat_map(|section| section.metrics)
}

/// Each name with our prefix, and each name in snake case in a file that uses the metrics library.
/// Some programs join a name from two parts, so this may be only its start or its end.
fn candidates(code: &str) -> impl Iterator<Item = &str> {
    let has_metrics = code.contains("prometheus::");
    source::quoted_names(code).filter(move |name| {
        let is_snake_case = name.contains('_') && !name.contains(char::is_uppercase);
        is_snake_case && (has_metrics || name.starts_with("hostplane_"))
    })
}

#[test]
fn the_manual_has_the_tables_of_metrics() {
    let mut body = "Each program serves its metrics at `/metrics`. \
                    [Security](../concepts/security.md#ports) has the ports.\n"
        .to_owned();
    for section in SECTIONS {
        body += &format!("\n## {}\n\n{}\n\n", section.heading, section.introduction);
        body += "| Metric | Type | Labels | Help |\n|---|---|---|---|\n";
        for one in section.metrics {
            let labels = code_list(one.labels);
            body += &format!(
                "| `{}` | {} | {labels} | {} |\n",
                one.name, one.kind, one.help
            );
        }
    }
    expect_page("metrics.md", "Metrics", &body);
}

#[test]
fn every_metric_in_the_source_is_in_the_table() {
    let is_listed = |part: &str| {
        all().any(|metric| metric.name.starts_with(part) || metric.name.ends_with(part))
    };
    let mut missing = source::collect(candidates);
    missing.retain(|part| !is_listed(part) && !NOT_METRICS.contains(part));
    assert!(
        missing.is_empty(),
        "add {missing:?} to src/manual/metrics.rs"
    );
}

#[test]
fn every_metric_in_the_table_has_its_name_and_help_in_the_source() {
    let found = source::collect(candidates);
    for Metric { name, help, .. } in all() {
        assert!(
            found.iter().any(|end| name.ends_with(end)),
            "{name} is gone"
        );
        assert!(
            source::contains(&format!("\"{help}\"")),
            "the help of {name} differs"
        );
    }
}
