//! Installs the release's manifests in the guest.

mod payload;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use anyhow::bail;
use hostplane_api::control_plane::LogLevel;
use hostplane_api::hypershift;
use hostplane_objects::rbac::rules;
use hostplane_objects::{Container, Service, Volume, literal};
use serde_json::{Value, json};

use super::guest_operators::{
    API_SERVERS, admin_kubeconfig, has_metrics_services, series, uses_rhobs,
};
use crate::component::{Declaration, Parts, Planned};
use crate::config::Config;
use crate::context::Context;
use crate::objects::Scrape;
use crate::workload::Workload;

const NAME: &str = "cluster-version-operator";
/// The set of a release's manifests for clusters whose control plane is elsewhere, on any platform.
const PROFILE: &str = "ibm-cloud-managed";
const PAYLOAD: &str = "/var/payload";
/// Network policies let such a pod through to the management cluster's Prometheus.
const READS_METRICS: &str = hypershift!("need-metrics-server-access");
const TELEMETRY: &str = "(cluster_version|cluster_version_available_updates|cluster_operator_up|\
                         cluster_operator_conditions|cluster_version_payload|cluster_installer)";
/// All of this release but `baremetal`, which must be asked for.
const USUAL_CAPABILITIES: &str = "Build CSISnapshot CloudControllerManager CloudCredential Console \
    DeploymentConfig ImageRegistry Ingress Insights MachineAPI NodeTuning OperatorLifecycleManager \
    OperatorLifecycleManagerV1 Storage marketplace openshift-samples";

pub const COMPONENT: Declaration = Declaration::new(NAME, plan).after(API_SERVERS);

fn plan(cx: &Context, parts: &mut Parts) -> Planned {
    let (payload, kubeconfig) = (Volume::empty("payload"), admin_kubeconfig("kubeconfig"));
    // By digest, because nodes use their mirrors only for those.
    let prepare = Container::new("prepare-payload", cx.release.pinned.to_string())
        .script(include_str!("scripts/prepare-payload.sh"))
        .args("prepare-payload /")
        .arg(PAYLOAD)
        .arg(&payload::removals(cx)?)
        .arg_list(payload::left_out(cx))
        .requests("10m", "20Mi")
        .mount(payload.clone(), PAYLOAD);
    let bootstrap = Container::new("bootstrap", cx.image("cli"))
        .script(include_str!("scripts/bootstrap.sh"))
        .args("bootstrap")
        .arg(PAYLOAD)
        .env("KUBECONFIG", "/etc/kubernetes/kubeconfig")
        .env("CLUSTER_VERSION_JSON", cluster_version(cx))
        .requests("10m", "10Mi")
        .mount(kubeconfig.clone(), "/etc/kubernetes")
        .mount(payload.clone(), PAYLOAD);
    // A release image is built on the operator's.
    let image = cx
        .release
        .optional_image(NAME)
        .unwrap_or_else(|| cx.release_image().into());
    let update_service = &cx.spec.update_service;
    let operator = Container::new(NAME, image)
        .command(NAME)
        .args("start --release-image $(RELEASE_IMAGE) --enable-auto-update=false --hypershift=true")
        .args("--kubeconfig /etc/openshift/kubeconfig/kubeconfig --listen=0.0.0.0:8443")
        .args("--serving-cert-file=/etc/kubernetes/certs/server/tls.crt")
        .args("--serving-key-file=/etc/kubernetes/certs/server/tls.key")
        .flag("v", verbosity(cx)?)
        .when(!update_service.is_empty(), |operator| {
            operator.option("update-service", literal(update_service))
        })
        .env("PAYLOAD_OVERRIDE", PAYLOAD)
        .env("CLUSTER_PROFILE", PROFILE)
        .env("RELEASE_IMAGE", cx.guest_release.pinned)
        .env_field("NODE_NAME", "spec.nodeName")
        .port("https", 8443)
        .requests("20m", "70Mi")
        .mount(kubeconfig, "/etc/openshift/kubeconfig")
        .mount(payload, PAYLOAD)
        .mount(
            Volume::secret("cvo-server").named("server-crt"),
            "/etc/kubernetes/certs/server",
        )
        .mount(Volume::empty("update-payloads"), "/etc/cvo/updatepayloads");
    let mut workload = Workload::single(cx, operator)
        .select_by("app", NAME)
        .select_by("k8s-app", NAME)
        .init(prepare)
        .init(bootstrap)
        .awaits_apis("kubeconfig", &[], "");
    if let Some(url) = prometheus(cx) {
        parts.rights(cx, rules(&[("metrics.k8s.io", "pods", "get")]));
        workload = reading_metrics(workload, &url);
    }
    parts.workload(workload);

    if has_metrics_services(cx) {
        let service = Service::of_app(NAME, NAME)
            .select("k8s-app", NAME)
            .label("k8s-app", NAME);
        parts.add(service.port("https", 8443, "https").dual_stack());
        let monitor = Scrape::of_services("app", NAME, "https").select("k8s-app", NAME);
        parts.monitor(cx, monitor.https(NAME).series(series("cvo", TELEMETRY)))?;
    }
    Ok(())
}

pub fn cluster_version(cx: &Config) -> Value {
    let mut enabled: BTreeSet<_> = USUAL_CAPABILITIES.split(' ').collect();
    if let Some(wishes) = &cx.spec.capabilities {
        enabled.retain(|name| wishes.disabled.iter().all(|disabled| disabled != name));
        enabled.extend(wishes.enabled.iter().map(String::as_str));
    }
    let capabilities =
        json!({ "baselineCapabilitySet": "None", "additionalEnabledCapabilities": enabled });
    json!({
        "apiVersion": "config.openshift.io/v1",
        "kind": "ClusterVersion",
        "metadata": { "name": "version" },
        "spec": { "clusterID": cx.cluster_id(), "capabilities": capabilities },
        "status": { "capabilities": {}, "desired": {}, "observedGeneration": 0, "versionHash": "" },
    })
}

fn verbosity(cx: &Context) -> anyhow::Result<u8> {
    const FIELD: &str = "operatorConfiguration.clusterVersionOperator.operatorLogLevel";
    let operators = cx.spec.operator_configuration.as_ref();
    let settings = operators.and_then(|operators| operators.cluster_version_operator.as_ref());
    Ok(
        match settings.map(|settings| &settings.operator_log_level) {
            None | Some(LogLevel::Unset | LogLevel::Normal | LogLevel::Debug) => 4,
            Some(LogLevel::Trace) => 6,
            Some(LogLevel::TraceAll) => 8,
            Some(LogLevel::Other(_)) => {
                bail!("spec.{FIELD}: expected Normal, Debug, Trace or TraceAll")
            }
        },
    )
}

/// Where the operator may ask whether the known risks of an update apply to this cluster.
fn prometheus(cx: &Context) -> Option<String> {
    let mut tags = cx
        .spec
        .platform
        .aws
        .iter()
        .flat_map(|aws| &aws.resource_tags);
    let is_managed = tags.any(|tag| tag.key == "red-hat-managed" && tag.value == "true");
    let usual = if is_managed && uses_rhobs(cx) {
        "http://hypershift-monitoring-stack-prometheus.openshift-observability-operator.svc:9090"
            .into()
    } else if cx.environment.version_operator_reads_metrics {
        format!(
            "https://thanos-querier.openshift-monitoring.svc:9092?namespace={}",
            cx.namespace
        )
    } else {
        return None;
    };
    Some(cx.environment.prometheus_url.clone().unwrap_or(usual))
}

fn reading_metrics<'a>(workload: Workload<'a>, url: &str) -> Workload<'a> {
    let workload = workload
        .label(READS_METRICS, "true")
        .annotate(READS_METRICS, "true");
    workload.service_account(NAME).with_token().change_main(|operator| {
        operator
            .args("--use-dns-for-services=true")
            .args("--metrics-ca-bundle-file=/var/run/secrets/kubernetes.io/serviceaccount/service-ca.crt")
            .flag("metrics-url", url)
    })
}
