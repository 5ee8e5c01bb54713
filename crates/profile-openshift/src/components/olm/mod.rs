//! Operator Lifecycle Manager, which installs the operators that the guest's users subscribe to.

pub mod catalogs;
pub mod profiles;

use hostplane_api::control_plane::PlatformKind;
use hostplane_objects::{Container, Probe, Service, Volume};

use super::aggregated::api_server_watch;
use super::guest_operators::{admin_kubeconfig, has_metrics_services, series};
use crate::component::{Declaration, Parts, Planned};
use crate::context::Context;
use crate::objects::{Scrape, Series};
use crate::workload::{Priority, TunnelProxy, Workload};

const IMAGE: &str = "operator-lifecycle-manager";
const ADMIN: &str = "kubeconfig";
const KUBECONFIG: &str = "/etc/openshift/kubeconfig/kubeconfig";
/// Where the guest's catalogs are declared.
const MARKETPLACE: &str = "openshift-marketplace";
/// Lets a pod name an image by a tag of an ImageStream in its namespace.
const RESOLVE_NAMES: &str = "alpha.image.policy.openshift.io/resolve-names";

const CATALOG_SOURCE: &str = "operators.coreos.com,v1alpha1,CatalogSource";
const APIS: [&str; 5] = [
    CATALOG_SOURCE,
    "operators.coreos.com,v1alpha1,Subscription",
    "operators.coreos.com,v2,OperatorCondition",
    "operators.coreos.com,v1,OperatorGroup",
    "operators.coreos.com,v1,OLMConfig",
];

pub const CATALOG_OPERATOR: Declaration =
    Declaration::new("catalog-operator", plan_catalog_operator);
pub const OPERATOR: Declaration = Declaration::new("olm-operator", plan_operator);
pub const PACKAGE_SERVER: Declaration = Declaration::new("packageserver", plan_package_server);

fn plan_catalog_operator(cx: &Context, parts: &mut Parts) -> Planned {
    let operator = operator(cx, parts.name.0, "profile-collector")
        .command("/bin/catalog")
        .option("namespace", MARKETPLACE)
        .option("kubeconfig", KUBECONFIG)
        .args("--configmapServerImage=$(OPERATOR_REGISTRY_IMAGE) --opmImage=$(OPERATOR_REGISTRY_IMAGE)")
        .args("--util-image $(OLM_OPERATOR_IMAGE) --writeStatusName operator-lifecycle-manager-catalog")
        .env("OLM_OPERATOR_IMAGE", cx.image(IMAGE))
        .env("OPERATOR_REGISTRY_IMAGE", cx.image("operator-registry"))
        .requests("10m", "80Mi");
    parts.workload(tunneled(
        Workload::single(cx, operator).annotate(RESOLVE_NAMES, "*"),
        &[CATALOG_SOURCE],
    ));
    metrics(
        cx,
        parts,
        series(
            "catalogOperator",
            "(subscription_sync_total|olm_resolution_duration_seconds)",
        ),
    )
}

fn plan_operator(cx: &Context, parts: &mut Parts) -> Planned {
    let operator = operator(cx, parts.name.0, "client-ca")
        .command("/bin/olm")
        .args("--namespace $(OPERATOR_NAMESPACE)")
        .args("--writeStatusName operator-lifecycle-manager --writePackageServerStatusName=")
        .env("OPERATOR_NAME", parts.name)
        .env_field("OPERATOR_NAMESPACE", "metadata.namespace")
        .requests("10m", "160Mi");
    parts.workload(tunneled(Workload::single(cx, operator), &APIS));
    metrics(cx, parts, series("olm", "(csv_succeeded|csv_abnormal)"))
}

fn plan_package_server(cx: &Context, parts: &mut Parts) -> Planned {
    let certificate = Volume::secret("packageserver-cert");
    let renamed = certificate
        .clone()
        .item("tls.crt", "apiserver.crt")
        .item("tls.key", "apiserver.key");
    let health = Probe::https(5443, "/healthz");
    let server = program(cx, parts.name.0)
        .command("/bin/package-server")
        .args("-v=4 --secure-port 5443")
        .option("global-namespace", MARKETPLACE)
        .option("kubeconfig", KUBECONFIG)
        .option("authentication-kubeconfig", KUBECONFIG)
        .option("authorization-kubeconfig", KUBECONFIG)
        .env("OPERATOR_CONDITION_NAME", parts.name)
        .port("", 5443)
        .requests("10m", "250Mi")
        .liveness(health.clone().failures(10))
        .readiness(health)
        .mount(Volume::empty("tmpfs"), "/tmp")
        .mount(
            renamed.named("apiservice-cert"),
            "/apiserver.local.config/certificates",
        )
        .mount(
            certificate.named("webhook-cert"),
            "/tmp/k8s-webhook-server/serving-certs",
        );
    let workload = Workload::deployment(cx, server)
        .priority(Priority::ApiCritical)
        .when(
            cx.is(PlatformKind::IbmCloud) && cx.is_highly_available(),
            |workload| workload.replicas(2),
        )
        .spread()
        .with_token()
        .container(api_server_watch(cx));
    parts.workload(tunneled(workload, &[CATALOG_SOURCE]));
    Ok(())
}

/// Each of the three asks the catalogs: those on the workers through the tunnel, and ours directly.
fn program(cx: &Context, name: &str) -> Container {
    let ours = catalogs::ALL
        .iter()
        .map(|catalog| catalog.name)
        .filter(|_| catalogs::are_placed_here(cx));
    Container::new(name, cx.image(IMAGE))
        .env("RELEASE_VERSION", cx.guest_release.version())
        .env("GRPC_PROXY", "socks5://127.0.0.1:8090")
        .env(
            "NO_PROXY",
            Vec::from_iter(["kube-apiserver"].into_iter().chain(ours)).join(","),
        )
        .mount_read_only(admin_kubeconfig(ADMIN), "/etc/openshift/kubeconfig")
}

fn operator(cx: &Context, name: &str, client_volume: &str) -> Container {
    let health = Probe::https(8443, "/healthz");
    program(cx, name)
        .args("--tls-cert /srv-cert/tls.crt --tls-key /srv-cert/tls.key --client-ca /client-ca/ca.crt")
        .env("KUBECONFIG", KUBECONFIG)
        .port("metrics", 8443)
        .liveness(health.clone().after(60))
        .readiness(health)
        .mount_read_only(Volume::secret(&format!("{name}-serving-cert")).named("srv-cert"), "/srv-cert")
        .mount_read_only(Volume::secret("metrics-client").named(client_volume), "/client-ca")
}

fn tunneled<'a>(workload: Workload<'a>, apis: &[&str]) -> Workload<'a> {
    workload
        .tunnel_proxy(TunnelProxy::Socks5, ADMIN, "")
        .awaits_apis(ADMIN, apis, "")
}

fn metrics(cx: &Context, parts: &mut Parts, series: Series) -> Planned {
    if !has_metrics_services(cx) {
        return Ok(());
    }
    let (name, service) = (parts.name.0, format!("{}-metrics", parts.name));
    parts.add(Service::of_app(&service, name).port("https-metrics", 8443, "metrics"));
    parts.monitor(
        cx,
        Scrape::of_services("app", name, "metrics")
            .mutual_tls(&service)
            .series(series),
    )
}

#[cfg(test)]
mod tests {
    use hostplane_api::hypershift;
    use hostplane_engine::kinds;
    use serde_json::json;

    use super::*;
    use crate::components::guest_operators::tests::variable;
    use crate::testing::Example;

    #[test]
    fn catalogs_on_the_workers_are_reached_through_the_tunnel() {
        let direct = |placement: &str| {
            let parts = Example::new(json!({ "olmCatalogPlacement": placement }))
                .plan(&OPERATOR)
                .unwrap();
            variable(parts.container("olm-operator"), "NO_PROXY")
                .unwrap()
                .to_owned()
        };
        assert_eq!(direct("guest"), "kube-apiserver");
        assert!(direct("management").contains(",redhat-operators,"));
    }

    #[test]
    fn an_annotation_takes_the_metrics_service_and_its_monitor_away() {
        let example = Example::new(json!({}));
        assert_eq!(example.plan(&CATALOG_OPERATOR).unwrap().objects.len(), 3);
        let example = example.annotated(hypershift!("disable-monitoring-services"), "");
        let objects = example.plan(&CATALOG_OPERATOR).unwrap().objects;
        assert_eq!(
            Vec::from_iter(objects.iter().map(|object| object.id().kind)),
            [kinds::DEPLOYMENT]
        );
    }
}
