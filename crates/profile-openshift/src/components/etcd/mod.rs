//! A managed etcd.

mod pod;
mod restore;
#[cfg(test)]
mod tests;

use hostplane_api::without_nulls;
use hostplane_control_plane::controller::keys::has_served;
use hostplane_engine::{Manifest, kinds};
use serde_json::{Value, json};

use crate::component::{Declaration, Parts, Planned};
use crate::config::Config;
use crate::context::Context;
use crate::objects::{Monitor, Right, Series, Service, rules, service_account};
use crate::pki;
use crate::workload::{Priority, Workload, replicas};

const NAME: &str = "etcd";
const CLIENT_SERVICE: &str = "etcd-client";
const DISCOVERY_SERVICE: &str = "etcd-discovery";
const CLIENT_PORT: u16 = 2379;
const PEER_PORT: u16 = 2380;
const METRICS_PORT: u16 = 2381;
const CLAIM: &str = "data";
/// The ConfigMap, and its entry, that keep a member without data from starting a new cluster.
const SERVED: &str = "etcd-has-served";

const DEFRAGMENTER: &str = "etcd-defrag-controller";
const DEFRAGMENTER_RIGHTS: &[Right] = &[
    ("coordination.k8s.io", "leases", "*"),
    ("", "events", "create patch update"),
];

const SERIES: Series = Series {
    telemetry: Some(
        "(etcd_disk_wal_fsync_duration_seconds_bucket|etcd_mvcc_db_total_size_in_bytes|\
         etcd_network_peer_round_trip_time_seconds_bucket|etcd_mvcc_db_total_size_in_use_in_bytes|\
         etcd_disk_backend_commit_duration_seconds_bucket|etcd_server_leader_changes_seen_total)",
    ),
    sre_key: NAME,
    dropped: &[],
};

pub const COMPONENT: Declaration = Declaration::new(NAME, plan)
    .after(&[pki::INNER])
    .only_if(|config| config.has_managed_etcd());

fn plan(cx: &Context, parts: &mut Parts) -> Planned {
    let snapshot = restore::pending(cx, parts)?;
    if has_served(cx.object) && snapshot.is_none() {
        parts.add(Manifest::new(
            kinds::CONFIG_MAP,
            SERVED,
            json!({ "data": { SERVED: "true" } }),
        ));
    } else {
        parts.unwanted.push(kinds::CONFIG_MAP.named(SERVED));
    }
    let headless = |service: Service| {
        service
            .headless()
            .port(CLIENT_SERVICE, CLIENT_PORT, "client")
    };
    parts.add(headless(Service::of_app(CLIENT_SERVICE, NAME)).port(
        "metrics",
        METRICS_PORT,
        "metrics",
    ));
    // Members must find each other before any of them is ready.
    let discovery = Service::new(DISCOVERY_SERVICE).set("publishNotReadyAddresses", true.into());
    parts.add(headless(
        discovery
            .select("app", NAME)
            .port("peer", PEER_PORT, "peer"),
    ));
    parts.disruption_budget(cx);
    parts.monitor(cx, monitor())?;

    // A member is away while it is defragmented, so a lone one is not.
    let is_defragmented = cx.is_highly_available();
    if is_defragmented {
        parts.add(service_account(cx, DEFRAGMENTER));
        parts.role(cx, DEFRAGMENTER, DEFRAGMENTER, rules(DEFRAGMENTER_RIGHTS));
    }
    parts.workload(
        Workload::of_kind(cx, kinds::STATEFUL_SET, fixed_fields(cx), pod::member(cx))
            .init(pod::await_own_name(cx))
            .init(pod::rejoin(cx))
            .with(snapshot, |set, url| set.init(pod::restore(cx, url)))
            .container(pod::metrics_proxy(cx))
            .container(pod::health(cx))
            .when(is_defragmented, |set| {
                set.container(pod::defragmenter(cx))
                    .service_account(DEFRAGMENTER)
            })
            .priority(Priority::Etcd)
            .spread()
            .reaches_management(),
    );
    Ok(())
}

fn members(config: &Config) -> impl Iterator<Item = String> + use<> {
    (0..replicas(config, Priority::Etcd, false)).map(|ordinal| format!("{NAME}-{ordinal}"))
}

/// A StatefulSet refuses any change to these, and with it every other change.
fn fixed_fields(config: &Config) -> Value {
    let volume = &config.spec.etcd.managed.storage.persistent_volume;
    // As the API server spells it, so that the plan is the same once it exists.
    let claim = json!({
        "apiVersion": "v1",
        "kind": "PersistentVolumeClaim",
        "metadata": { "name": CLAIM },
        "spec": {
            "accessModes": ["ReadWriteOnce"],
            "resources": { "requests": { "storage": volume.size.as_ref().map_or("8Gi", |size| &size.0) } },
            "storageClassName": volume.storage_class_name,
            "volumeMode": "Filesystem",
        },
        "status": { "phase": "Pending" },
    });
    let fields = [
        ("podManagementPolicy", "Parallel".into()),
        ("revisionHistoryLimit", 10.into()),
        ("serviceName", DISCOVERY_SERVICE.into()),
        ("volumeClaimTemplates", vec![claim].into()),
    ];
    let live = config
        .live
        .get(&kinds::STATEFUL_SET.named(NAME))
        .unwrap_or_default();
    let kept =
        |(name, new): (&'static str, Value)| (name, live["spec"].get(name).cloned().unwrap_or(new));
    without_nulls(fields.into_iter().map(kept).collect())
}

/// Scrapers have an authority of their own, so that their certificate opens nothing but the metrics.
fn monitor() -> Monitor {
    let entry = |key: &str| json!({ "name": "etcd-metrics-client-tls", "key": key });
    let tls = json!({
        "serverName": CLIENT_SERVICE,
        "ca": { "configMap": { "name": "etcd-ca", "key": "ca.crt" } },
        "cert": { "secret": entry("etcd-client.crt") },
        "keySecret": entry("etcd-client.key"),
    });
    Monitor::of_services("app", NAME, "")
        .set("targetPort", Value::Null)
        .set("port", "metrics".into())
        .set("scheme", "https".into())
        .set("tlsConfig", tls)
        .series(SERIES)
}
