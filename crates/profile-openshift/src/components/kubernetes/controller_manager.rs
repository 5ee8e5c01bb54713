use hostplane_api::control_plane::PlatformKind;
use hostplane_engine::kinds;
use hostplane_objects::{Probe, Service, Volume};
use serde_json::{Value, json};

use super::{CERTIFICATE_FOLDER, CONFIG_ENTRY, CONFIG_FOLDER, program};
use crate::component::{Declaration, Parts, Planned};
use crate::context::Context;
use crate::objects::{Scrape, Series, config_map};
use crate::pki;
use crate::workload::Workload;

const NAME: &str = "kube-controller-manager";
const PORT: u16 = 10257;
const KUBECONFIG_FOLDER: &str = "/etc/kubernetes/secrets/svc-kubeconfig";
/// The config operator copies it from the guest, once that has one.
const SERVICE_CA: &str = "service-serving-ca";

/// It is in the configuration file too, from which OpenShift's patches read it.
const ELECTION: [(&str, &str); 3] = [
    ("leader-elect", "true"),
    ("leader-elect-renew-deadline", "12s"),
    ("leader-elect-retry-period", "3s"),
];
const CONTROLLERS: &str = "--controllers=* --controllers=-ttl --controllers=-bootstrapsigner \
    --controllers=-tokencleaner --controllers=selinux-warning-controller \
    --use-service-account-credentials=true --leader-elect-resource-lock=leases \
    --kube-api-qps=150 --kube-api-burst=300 --concurrent-gc-syncs=5 --terminated-pod-gc-threshold=1000";
/// The network operator hands out the nodes' ranges and routes them.
const NETWORK: &str = "--allocate-node-cidrs=false --configure-cloud-routes=false";
const STORAGE: &str = "--enable-dynamic-provisioning=true \
    --flex-volume-plugin-dir=/etc/kubernetes/kubelet-plugins/volume/exec \
    --pv-recycler-pod-template-filepath-nfs=/etc/kubernetes/recycler-config/recycler-pod.yaml";

const SERIES: Series = Series {
    telemetry: Some("pv_collector_total_pv_count"),
    sre_key: "kubeControllerManager",
    dropped: &[
        ("__name__", "etcd_(debugging|disk|request|server).*"),
        (
            "__name__",
            "rest_client_request_latency_seconds_(bucket|count|sum)",
        ),
        (
            "__name__",
            "root_ca_cert_publisher_sync_duration_seconds_(bucket|count|sum)",
        ),
    ],
};

pub const COMPONENT: Declaration = Declaration::new(NAME, plan);

fn plan(cx: &Context, parts: &mut Parts) -> Planned {
    let service_ca = cx
        .live
        .has(&kinds::CONFIG_MAP.named(SERVICE_CA))
        .then(|| Volume::config_map(SERVICE_CA));
    let config = json!({
        "apiVersion": "kubecontrolplane.config.openshift.io/v1",
        "kind": "KubeControllerManagerConfig",
        "extendedArguments": ELECTION.iter().map(|(name, value)| (*name, vec![*value])).collect::<Value>(),
        "serviceServingCert": { "certFile": service_ca.as_ref().map(|_| certs("service-ca/service-ca.crt")) },
    });
    parts.add(config_map(
        "kcm-config",
        &[(
            CONFIG_ENTRY,
            &hostplane_api::without_nulls(config).to_string(),
        )],
    ));
    parts.add(config_map(
        "recycler-config",
        &[("recycler-pod.yaml", &recycler(cx).to_string())],
    ));
    pki::add_controller_manager_kubeconfig(cx, parts);
    parts.add(
        Service::of_app(NAME, NAME)
            .dual_stack()
            .port("client", PORT, "client"),
    );
    parts.monitor(
        cx,
        Scrape::of_services("app", NAME, "client")
            .mutual_tls(NAME)
            .series(SERIES),
    )?;

    let first =
        |ranges: &[ipnet::IpNet]| ranges.first().map(ToString::to_string).unwrap_or_default();
    let probe = Probe::https(PORT, "healthz").timeout(10);
    let manager = program(cx, NAME, PORT, KUBECONFIG_FOLDER)?
        .flag("kubeconfig", format!("{KUBECONFIG_FOLDER}/kubeconfig"))
        .flag(
            "openshift-config",
            format!("{CONFIG_FOLDER}/{CONFIG_ENTRY}"),
        )
        .mount(Volume::config_map("kcm-config"), CONFIG_FOLDER)
        .with(ELECTION, |manager, (name, value)| manager.flag(name, value))
        .args(CONTROLLERS)
        .args(NETWORK)
        .flag("cluster-cidr", first(&cx.network.pods))
        .flag("service-cluster-ip-range", first(&cx.network.services))
        .flag(
            "node-monitor-grace-period",
            if cx.is(PlatformKind::IbmCloud) {
                "55s"
            } else {
                "50s"
            },
        )
        .when(cx.is(PlatformKind::Azure), |manager| {
            manager.flag("cloud-provider", "external")
        })
        .args(STORAGE)
        .mount(
            Volume::config_map("recycler-config"),
            "/etc/kubernetes/recycler-config",
        )
        .flag("cluster-signing-cert-file", certs("cluster-signer/ca.crt"))
        .flag("cluster-signing-key-file", certs("cluster-signer/ca.key"))
        .flag("cluster-signing-duration", "17520h")
        .mount(
            Volume::secret("cluster-signer-ca").named("cluster-signer"),
            &certs("cluster-signer"),
        )
        .flag(
            "service-account-private-key-file",
            certs("service-signer/service-account.key"),
        )
        .mount(
            Volume::secret("sa-signing-key").named("service-signer"),
            &certs("service-signer"),
        )
        .flag("root-ca-file", certs("root-ca/ca.crt"))
        .mount(Volume::config_map("root-ca"), &certs("root-ca"))
        .flag("tls-cert-file", certs("server/tls.crt"))
        .flag("tls-private-key-file", certs("server/tls.key"))
        .mount(
            Volume::secret("kcm-server").named("server-crt"),
            &certs("server"),
        )
        .with(service_ca, |manager, volume| {
            manager.mount(volume, &certs("service-ca"))
        })
        .mount(Volume::empty("logs"), "/var/log/kube-controller-manager")
        .mount(Volume::empty("certs"), CERTIFICATE_FOLDER)
        .env_list(cx.management_proxy(&[]))
        .port("client", PORT)
        .readiness(probe.clone())
        .liveness(probe.after(45))
        .requests("100m", "600Mi");
    parts.workload(
        Workload::deployment(cx, manager)
            .spread()
            .rolling(3, 1)
            .awaits_api_server(),
    );
    Ok(())
}

fn certs(path: &str) -> String {
    format!("/etc/kubernetes/certs/{path}")
}

/// The pod that empties a released NFS volume. It runs on a worker, and the controller fills in `vol`.
fn recycler(cx: &Context) -> Value {
    let container = json!({
        "name": "recycler-container",
        "image": cx.guest_release.image("tools"),
        "command": ["/bin/bash"],
        "args": ["-c", include_str!("scripts/recycle.sh"), "recycle", "/scrub"],
        "volumeMounts": [{ "name": "vol", "mountPath": "/scrub" }],
        "securityContext": { "runAsUser": 0 },
        "resources": { "requests": { "cpu": "10m", "memory": "50Mi" } },
        // Where OpenShift has it, although only a pod has such a field.
        "priorityClassName": "openshift-user-critical",
    });
    let placement = json!({ "target.workload.openshift.io/management": r#"{"effect": "PreferredDuringScheduling"}"# });
    json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": { "name": "recycler-pod", "namespace": "openshift-infra", "annotations": placement },
        "spec": {
            "containers": [container],
            "volumes": [{ "name": "vol" }],
            "serviceAccountName": "pv-recycler-controller",
            "restartPolicy": "Never",
            "activeDeadlineSeconds": 60,
        },
    })
}
