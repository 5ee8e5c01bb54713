use hostplane_api::control_plane::PlatformKind;
use hostplane_api::hypershift;
use hostplane_objects::Volume;

use super::health_probe::HealthProbe;
use super::{KUBECONFIG, MANAGER, ini, manager, with_openshift_flags};
use crate::component::{Declaration, Parts, Planned};
use crate::config::Config;
use crate::context::Context;
use crate::objects::config_map;
use crate::workload::{GuestAccount, Workload};

const CONFIG: &str = "aws-cloud-config";
const ENTRY: &str = "aws.conf";
const CREDENTIALS: &str = "cloud-controller-creds";
/// The role's trust policy names it, from the time when that program held the cloud provider.
const ACCOUNT: GuestAccount = GuestAccount {
    namespace: "kube-system",
    name: "kube-controller-manager",
};

pub const COMPONENT: Declaration = Declaration::new("aws-cloud-controller-manager", plan)
    .only_if(|config| config.is(PlatformKind::Aws));

fn plan(cx: &Context, parts: &mut Parts) -> Planned {
    parts.add(config_map(CONFIG, &[(ENTRY, &cloud_config(cx)?)]));
    let manager = with_openshift_flags(manager(cx, "aws", Volume::config_map(CONFIG), ENTRY))
        .flag("authentication-kubeconfig", KUBECONFIG)
        .flag("authorization-kubeconfig", KUBECONFIG)
        .flag("use-service-account-credentials", false)
        .env(
            "AWS_SHARED_CREDENTIALS_FILE",
            "/etc/kubernetes/secrets/cloud-provider/credentials",
        )
        .env("AWS_SDK_LOAD_CONFIG", true)
        .env("AWS_EC2_METADATA_DISABLED", true)
        .env_list(cx.management_proxy(&[]))
        .mount(
            Volume::secret(CREDENTIALS).named("cloud-creds"),
            "/etc/kubernetes/secrets/cloud-provider",
        )
        .mount(Volume::secret(CREDENTIALS), "/etc/aws");
    let workload = Workload::single(cx, manager)
        .select_by("app", MANAGER)
        .recreate();
    parts.workload(workload.cloud_token(ACCOUNT, "kubeconfig"));
    Ok(())
}

fn cloud_config(config: &Config) -> anyhow::Result<String> {
    let mode = hypershift!("aws-load-balancer-health-probe-mode");
    let probe = HealthProbe::new(config, mode, ["Shared", "ServiceNodePort"])?;
    let aws = config.aws();
    let place = aws
        .and_then(|aws| aws.cloud_provider_config.clone())
        .unwrap_or_default();
    let (subnet, port) = (
        place.subnet.unwrap_or_default(),
        probe.port.map(|port| port.to_string()),
    );
    let mut entries = vec![
        ("Zone", place.zone.as_str()),
        ("VPC", &place.vpc),
        ("KubernetesClusterID", &config.spec.infra_id),
        ("SubnetID", &subnet.id),
        ("ClusterServiceLoadBalancerHealthProbeMode", probe.mode),
    ];
    entries.extend(
        probe
            .path
            .map(|path| ("ClusterServiceSharedLoadBalancerHealthProbePath", path)),
    );
    entries.extend(
        port.as_deref()
            .map(|port| ("ClusterServiceSharedLoadBalancerHealthProbePort", port)),
    );
    // HyperShift's file has no last line break, and another byte would restart the pod.
    Ok(ini::section("Global", &entries)?.trim_end().into())
}
