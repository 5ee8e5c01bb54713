use hostplane_api::control_plane::PlatformKind;
use hostplane_api::hypershift;
use hostplane_objects::Volume;

use super::health_probe::HealthProbe;
use super::{MANAGER, manager, with_openshift_flags};
use crate::azure::{Azure, CONFIG_ENTRY, CloudConfig, Identity};
use crate::component::{Declaration, Parts, Planned};
use crate::config::Config;
use crate::context::Context;
use crate::objects::{config_map, secret, service_account};
use crate::workload::{GuestAccount, Workload};

const NAME: &str = "azure-cloud-controller-manager";
/// A Secret for the manager, and a ConfigMap for the workers.
const CONFIG: &str = "azure-cloud-config";
const IDENTITY: Identity = Identity::CloudProvider;
const ACCOUNT: GuestAccount = GuestAccount {
    namespace: "kube-system",
    name: "azure-cloud-provider",
};

pub const COMPONENT: Declaration =
    Declaration::new(NAME, plan).only_if(|config| config.is(PlatformKind::Azure));

fn plan(cx: &Context, parts: &mut Parts) -> Planned {
    let is_managed = cx.is_managed_azure();
    let azure = Azure::new(cx);
    let own = cloud_config(cx, &azure)?;
    parts.add(secret(CONFIG, &[(CONFIG_ENTRY, &own.text()?)]));
    // A worker of managed Azure signs in as the machine that it is.
    let workers = CloudConfig {
        use_managed_identity_extension: is_managed,
        use_instance_metadata: true,
        credentials_path: String::new(),
        ..own
    };
    parts.add(config_map(CONFIG, &[(CONFIG_ENTRY, &workers.text()?)]));

    if is_managed {
        parts.add(IDENTITY.provider_class(cx)?);
    } else {
        let account = service_account(cx, NAME)
            .annotation("azure.workload.identity/client-id", IDENTITY.client_id(cx)?)
            .annotation("azure.workload.identity/tenant-id", &azure.tenant_id);
        parts.add(account);
    }

    let manager = with_openshift_flags(manager(cx, "azure", Volume::secret(CONFIG), CONFIG_ENTRY))
        // A DaemonSet on the workers initialises each Node.
        .args("--controllers=*,-cloud-node --route-reconciliation-period=10s --bind-address=127.0.0.1 --v=4")
        .flag("cluster-name", &cx.spec.infra_id)
        .when(is_managed, |manager| IDENTITY.mount(manager));
    parts.workload(
        Workload::single(cx, manager)
            .select_by("app", MANAGER)
            .recreate()
            .when(!is_managed, |workload| workload.service_account(NAME))
            .cloud_token(ACCOUNT, "kubeconfig"),
    );
    Ok(())
}

fn cloud_config(config: &Config, azure: &Azure) -> anyhow::Result<CloudConfig> {
    let mode = hypershift!("azure-load-balancer-health-probe-mode");
    let probe = HealthProbe::new(config, mode, ["shared", "servicenodeport"])?;
    let security_group = azure.security_group()?;
    Ok(CloudConfig {
        subnet_name: azure.subnet()?.name,
        security_group_name: security_group.name,
        security_group_resource_group: security_group.group,
        cloud_provider_backoff: true,
        cloud_provider_backoff_duration: 6,
        use_instance_metadata: !config.is_managed_azure(),
        load_balancer_name: config.spec.infra_id.clone(),
        load_balancer_sku: "standard",
        disable_outbound_snat: true,
        probe_mode: probe.mode.into(),
        probe_path: probe.path.map(Into::into),
        probe_port: probe.port,
        ..CloudConfig::in_network(config, IDENTITY)?
    })
}
