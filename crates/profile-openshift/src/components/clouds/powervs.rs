use hostplane_api::control_plane::PlatformKind;
use hostplane_objects::{Container, Probe, Volume};

use super::{MANAGER, ini};
use crate::component::{Declaration, Parts, Planned};
use crate::components::spec::{missing, require};
use crate::context::Context;
use crate::objects::config_map;
use crate::pki::SERVICE_KUBECONFIG;
use crate::workload::{PATIENT_ELECTION, Workload};

const NAME: &str = "powervs-cloud-controller-manager";
/// A ConfigMap and its entry.
const CONFIG: &str = "ccm-config";
const FIELD: &str = "spec.platform.powervs";
const PORT: u16 = 10258;
/// Of a repeated flag the last counts. Both stay, so that a takeover does not restart the pod.
const COMMAND: &str = "/bin/ibm-cloud-controller-manager --cloud-provider=ibm --cloud-config=/etc/ibm/ccm-config \
    --kubeconfig=/etc/kubernetes/kubeconfig --authentication-skip-lookup --bind-address=$(POD_IP_ADDRESS) \
    --configure-cloud-routes=false --profiling=false --leader-elect=true \
    --use-service-account-credentials=true --use-service-account-credentials=false \
    --tls-cipher-suites=TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256,TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256,\
    TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384,TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384,\
    TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256,TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256,\
    TLS_AES_128_GCM_SHA256,TLS_CHACHA20_POLY1305_SHA256,TLS_AES_256_GCM_SHA384";

pub const COMPONENT: Declaration =
    Declaration::new(NAME, plan).only_if(|config| config.is(PlatformKind::PowerVs));

fn plan(cx: &Context, parts: &mut Parts) -> Planned {
    let cloud = cx.spec.platform.powervs.clone().unwrap_or_default();
    require(
        FIELD,
        &[
            ("accountID", &cloud.account_id),
            ("serviceInstanceID", &cloud.service_instance_id),
            ("resourceGroup", &cloud.resource_group),
            ("region", &cloud.region),
            ("zone", &cloud.zone),
        ],
    )?;
    let vpc = cloud.vpc.ok_or_else(|| missing(FIELD, "vpc"))?;
    require(
        &format!("{FIELD}.vpc"),
        &[("name", &vpc.name), ("region", &vpc.region)],
    )?;
    let credentials = cloud
        .kube_cloud_controller_creds
        .ok_or_else(|| missing(FIELD, "kubeCloudControllerCreds"))?;
    let provider = [
        ("cluster-default-provider", "g2"),
        ("g2Credentials", "/etc/vpc/ibmcloud_api_key"),
        ("g2workerServiceAccountID", &cloud.account_id),
        ("g2ResourceGroupName", &cloud.resource_group),
        ("g2VpcSubnetNames", &vpc.subnet),
        ("g2VpcName", &vpc.name),
        ("accountID", &cloud.account_id),
        ("clusterID", cx.name),
        ("region", &vpc.region),
        ("powerVSCloudInstanceID", &cloud.service_instance_id),
        ("powerVSRegion", &cloud.region),
        ("powerVSZone", &cloud.zone),
    ];
    let sections = [
        ini::section("global", &[("version", "1.1.0")])?,
        ini::section(
            "kubernetes",
            &[("config-file", "/etc/kubernetes/kubeconfig")],
        )?,
        ini::section("provider", &provider)?,
    ];
    parts.add(config_map(CONFIG, &[(CONFIG, &sections.concat())]));

    let manager = Container::new(MANAGER, cx.image(NAME))
        .command(COMMAND)
        .command(PATIENT_ELECTION)
        .env_field("POD_IP_ADDRESS", "status.podIP")
        .env("VPCCTL_CLOUD_CONFIG", format!("/etc/ibm/{CONFIG}"))
        .env("ENABLE_VPC_PUBLIC_ENDPOINT", true)
        .mount(Volume::secret(SERVICE_KUBECONFIG), "/etc/kubernetes")
        .mount(Volume::config_map(CONFIG), "/etc/ibm")
        .mount(
            Volume::secret(&credentials.name).named("cloud-creds"),
            "/etc/vpc",
        )
        .port("https", PORT)
        .liveness(Probe::https(PORT, "/healthz").after(300).timeout(5))
        .requests("75m", "60Mi");
    parts.workload(
        Workload::single(cx, manager)
            .select_by("k8s-app", MANAGER)
            .grace_seconds(90),
    );
    Ok(())
}
