//! A managed etcd.

mod launcher;
mod pod;
mod restore;
#[cfg(test)]
mod tests;

use hostplane_api::without_nulls;
use hostplane_control_plane::controller::keys::has_served;
use hostplane_engine::{Patch, kinds, to_json};
use hostplane_objects::monitor::Tls;
use hostplane_objects::rbac::rules;
use hostplane_objects::{ObjectMeta, Quantity, k8s};
use hostplane_objects::{Right, Service};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::component::{Declaration, Parts, Planned};
use crate::config::Config;
use crate::context::Context;
use crate::objects::config_map;
use crate::objects::{Scrape, Series};
use crate::pki;
use crate::workload::Controller;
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
        parts.add(config_map(SERVED, &[(SERVED, "true")]));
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
    let discovery = Service::cluster_ip(DISCOVERY_SERVICE)
        .change(|spec| spec.publish_not_ready_addresses = Some(true));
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
        parts.rights_of(cx, DEFRAGMENTER, rules(DEFRAGMENTER_RIGHTS));
    }
    let set = |member| {
        Workload::new(cx, Controller::StatefulSet(fixed_fields(cx)), member)
            .init(pod::await_own_name(cx))
    };
    let set = match &cx.restores {
        Some(told) => launcher::complete(set(launcher::member(cx, told)), told),
        None => set(pod::member(cx))
            .init(pod::rejoin(cx))
            .with(snapshot, |set, url| set.init(pod::restore(cx, url))),
    };
    parts.workload(
        set.container(pod::metrics_proxy(cx))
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

#[derive(Default, Deserialize)]
#[serde(default)]
struct StatefulSet {
    spec: FixedFields,
}

/// A StatefulSet refuses any change to these, and with it every other change.
#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
struct FixedFields {
    pod_management_policy: Option<String>,
    revision_history_limit: Option<i32>,
    service_name: Option<String>,
    volume_claim_templates: Option<Value>,
}

/// Those of the StatefulSet that is there, or else new ones.
fn fixed_fields(config: &Config) -> Patch {
    let live = config
        .live
        .get::<StatefulSet>(&kinds::STATEFUL_SET.named(NAME));
    let live = live.unwrap_or_default().into_view().spec;
    let claims = live
        .volume_claim_templates
        .unwrap_or_else(|| to_json(&[claim(config)]));
    Patch::new().spec(&FixedFields {
        pod_management_policy: live.pod_management_policy.or(Some("Parallel".into())),
        revision_history_limit: live.revision_history_limit.or(Some(10)),
        service_name: live.service_name.or(Some(DISCOVERY_SERVICE.into())),
        volume_claim_templates: Some(without_nulls(claims)),
    })
}

/// As the API server spells it, so that the plan is the same once it exists.
fn claim(config: &Config) -> k8s::PersistentVolumeClaim {
    let volume = &config.spec.etcd.managed.storage.persistent_volume;
    let size = volume.size.clone().unwrap_or(Quantity("8Gi".into()));
    k8s::PersistentVolumeClaim {
        metadata: ObjectMeta {
            name: Some(CLAIM.into()),
            ..Default::default()
        },
        spec: Some(k8s::PersistentVolumeClaimSpec {
            access_modes: Some(vec!["ReadWriteOnce".into()]),
            resources: Some(k8s::VolumeResourceRequirements {
                requests: Some([("storage".into(), size)].into()),
                limits: None,
            }),
            storage_class_name: volume.storage_class_name.clone(),
            volume_mode: Some("Filesystem".into()),
            ..Default::default()
        }),
        status: Some(k8s::PersistentVolumeClaimStatus {
            phase: Some("Pending".into()),
            ..Default::default()
        }),
    }
}

/// Scrapers have an authority of their own, so that their certificate opens nothing but the metrics.
fn monitor() -> Scrape {
    let tls = Tls::trusting(CLIENT_SERVICE, "etcd-ca", "ca.crt");
    Scrape::of_services("app", NAME, "metrics")
        // HyperShift names the Service's port here, and not the pod's.
        .endpoint(|endpoint| endpoint.port = endpoint.target_port.take())
        .tls(tls.client(
            "etcd-metrics-client-tls",
            "etcd-client.crt",
            "etcd-client.key",
        ))
        .series(SERIES)
}
