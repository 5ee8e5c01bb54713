//! metrics-server, for `kubectl top` and the autoscaling of pods.

use hostplane_api::guest::METRICS_SERVER as NAME;
use hostplane_api::succession::KEY_STAGE;
use hostplane_api::views::Scale;
use hostplane_api::workers::ClusterSettings;
use hostplane_control_plane::certificates::{CA, METRICS_SERVER, TLS};
use hostplane_engine::{Component, Lister, Manifest, kinds};
use hostplane_objects::rbac::{Binding, Right, account, cluster_role, cluster_role_binding, rules};
use hostplane_objects::{ApiService, Container, Probe, Service, Volume};

use super::add_on::{add_copy, add_on};
use super::workload::{add_budget, replicated, restricted, system_pod};
use super::{access, api_server};
use crate::names::{APP_LABEL, SYSTEM_NAMESPACE};

const ROLE: &str = "hostplane:metrics-server";
const GROUP: &str = "metrics.k8s.io";
const FOLDER: &str = "/etc/metrics-server";
/// The kubelets' port, which firewalls between nodes tend to allow already.
const PORT: u16 = 10250;
const RIGHTS: &[Right] = &[
    ("", "nodes pods", "get list watch"),
    ("", "nodes/metrics", "get"),
];

/// `system` is the guest's `kube-system`.
pub fn plan(settings: &ClusterSettings, home: &dyn Lister, system: &dyn Lister) -> Component {
    add_on(
        NAME,
        settings.metrics_server.as_ref(),
        |component, image| {
            add_rights(component);
            let certificate = METRICS_SERVER.id();
            add_copy(
                component,
                home,
                &certificate,
                &[TLS.certificate, TLS.key, CA.certificate],
            );
            let service = Service::new(NAME)
                .label(APP_LABEL, NAME)
                .select(APP_LABEL, NAME);
            component.add(service.port("https", 443, "https"));
            let pod = system_pod(container(settings, image))
                .service_account(NAME)
                .with(&settings.key_stage, |pod, stage| {
                    pod.annotate(KEY_STAGE, stage)
                });
            component.add(replicated(NAME, NAME, settings, pod));
            add_budget(component, NAME, NAME, settings);

            let api = ApiService {
                group: GROUP,
                version: "v1beta1",
                namespace: SYSTEM_NAMESPACE,
                service: NAME,
                authorities: home.entry(&certificate, CA.certificate).unwrap_or_default(),
            }
            .finish();
            // An API that does not answer fails discovery, and so no namespace could be deleted.
            let deployment = system.get::<Scale>(&kinds::DEPLOYMENT.named(NAME));
            if deployment.is_some_and(|live| live.status.ready_replicas > 0) {
                component.add(api);
            } else {
                component.unwanted.push(api.id);
            }
        },
    )
}

fn add_rights(component: &mut Component) {
    component.add(cluster_role(ROLE, &rules(RIGHTS)));
    access::add_account(component, NAME, ROLE);

    // With these two it learns who its clients are, and what they may read.
    let itself = || account(SYSTEM_NAMESPACE, NAME);
    let delegator = format!("{ROLE}:auth-delegator");
    component.add(cluster_role_binding(
        &delegator,
        "system:auth-delegator",
        itself(),
    ));
    let reader = kinds::ROLE.named("extension-apiserver-authentication-reader");
    component.add(Manifest::of(
        kinds::ROLE_BINDING,
        ROLE,
        &Binding::new(&reader, [itself()]),
    ));

    // The roles `edit` and `admin` include `view`.
    let reading = rules(&[(GROUP, "nodes pods", "get list watch")]);
    component.add(
        cluster_role("hostplane:metrics-reader", &reading)
            .label("rbac.authorization.k8s.io/aggregate-to-view", "true"),
    );
}

/// It verifies kubelets with its pod's `ca.crt`, and takes up a renewed certificate by itself.
fn container(settings: &ClusterSettings, image: &str) -> Container {
    let probe = |path, period| Probe::https(PORT, path).every(period).timeout(5);
    let container = restricted(Container::new(NAME, image))
        .flag("secure-port", PORT)
        .flag("tls-cert-file", format!("{FOLDER}/{}", TLS.certificate))
        .flag("tls-private-key-file", format!("{FOLDER}/{}", TLS.key))
        // A node's name need not resolve.
        .args("--kubelet-preferred-address-types=InternalIP,ExternalIP,Hostname")
        .args("--kubelet-use-node-status-port --metric-resolution=15s")
        .port("https", PORT)
        .mount_read_only(Volume::secret(METRICS_SERVER.secret), FOLDER)
        .liveness(probe("/livez", 30))
        .readiness(probe("/readyz", 5))
        .requests("50m", "100Mi");
    api_server::client(container, settings)
}
