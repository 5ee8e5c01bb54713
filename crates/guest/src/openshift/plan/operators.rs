//! The objects from which the operators of the network, the image registry and storage take their orders.

use hostplane_api::control_plane::{Empty, PlatformKind};
use hostplane_engine::conditions::Finding;
use hostplane_engine::{Desired, Patch, to_json};
use hostplane_profile_openshift::shared::{Capability, hosts_storage};
use hostplane_runtime::yaml;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::desired::{DesiredExt, entry, ours, singleton};
use super::input::{Guest, fields_of};
use super::output::{Location, Plan};
use crate::kinds;
use crate::openshift::api::ManagementState::{Managed, Removed};
use crate::openshift::api::{
    DefaultNetwork, GatewayConfig, OperatorSpec, OvnConfig, RegistryRequests, RegistryStorage,
    RequestLimits, SdnConfig,
};

/// With OVN's headers, this fits the jumbo frames that KubeVirt's hosts should have.
const GOOD_MTU: u64 = 8800;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct LiveNetwork {
    default_network: DefaultNetwork,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct LiveRegistry {
    management_state: String,
    storage: LiveStorage,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct LiveStorage {
    ibmcos: Option<Map<String, Value>>,
}

pub fn network(guest: &Guest, plan: &mut Plan) -> anyhow::Result<()> {
    let operators = guest.spec.operator_configuration.as_ref();
    let wishes = operators
        .and_then(|all| all.cluster_network_operator.clone())
        .unwrap_or_default();
    let plug_in = |sdn, ovn| OperatorSpec {
        default_network: Some(DefaultNetwork { sdn, ovn }),
        ..Default::default()
    };
    let ovn = |settings| plug_in(None, Some(settings));
    let mut desired = singleton(kinds::NETWORK_OPERATOR)
        .default_spec(&OperatorSpec::in_state(Managed))
        .first_spec(&OperatorSpec {
            disable_network_diagnostics: Some(false),
            ..Default::default()
        })
        .spec(&OperatorSpec {
            disable_multi_network: wishes.disable_multi_network.filter(|is_off| *is_off),
            ..Default::default()
        });
    let network_type = guest
        .spec
        .networking
        .network_type
        .as_deref()
        .unwrap_or_default();
    // A guest on KubeVirt must not use the ports and the range of its host's overlay.
    desired = match (guest.platform, network_type) {
        (PlatformKind::KubeVirt, "OpenShiftSDN") => {
            desired.default_spec(&plug_in(Some(SdnConfig { vxlan_port: 9879 }), None))
        }
        (PlatformKind::KubeVirt, "OVNKubernetes") => desired.default_spec(&ovn(OvnConfig {
            geneve_port: Some(9880),
            v4_internal_subnet: Some("100.66.0.0/16".into()),
            ..Default::default()
        })),
        (PlatformKind::PowerVs, "OVNKubernetes") => desired.spec(&ovn(OvnConfig {
            gateway_config: Some(GatewayConfig {
                routing_via_host: true,
            }),
            ..Default::default()
        })),
        _ => desired,
    };
    let OvnConfig { ipv4, .. } = fields_of(&wishes.ovn_kubernetes_config);
    if !ipv4.is_null() && network_type == "OVNKubernetes" {
        desired = desired.spec(&ovn(OvnConfig {
            ipv4,
            ..Default::default()
        }));
    }
    plan.add(desired);

    let live = guest
        .singleton_spec::<LiveNetwork>(kinds::NETWORK_OPERATOR)
        .default_network;
    if let Some(mtu) = live
        .ovn
        .and_then(|ovn| ovn.mtu)
        .filter(|_| guest.is(PlatformKind::KubeVirt))
    {
        let advice = format!(
            "the guest's MTU is {mtu}, so its packets are split; give the network of its machines' hosts 9000"
        );
        let finding = match mtu < GOOD_MTU {
            true => Finding::new(false, "KubeVirtSuboptimalMTUDetected", advice),
            false => Finding::as_expected(""),
        };
        plan.conditions
            .push(("ValidKubeVirtInfraNetworkMTU", finding));
    }
    Ok(())
}

pub fn registry(guest: &Guest, plan: &mut Plan) -> anyhow::Result<()> {
    // On OpenStack the registry's operator makes it, together with a volume claim.
    if !guest.has(Capability::ImageRegistry)
        || guest.is(PlatformKind::OpenStack) && guest.singleton(kinds::REGISTRY_CONFIG).is_none()
    {
        return Ok(());
    }
    let is_on_ibm = guest.is(PlatformKind::IbmCloud);
    let has_no_bucket =
        is_on_ibm || matches!(guest.platform, PlatformKind::None | PlatformKind::KubeVirt);
    let basics = || OperatorSpec {
        management_state: is_on_ibm.then_some(Removed),
        replicas: Some(if is_on_ibm { 1 } else { guest.replicas() }),
        storage: Some(RegistryStorage {
            empty_dir: has_no_bucket.then_some(Empty {}),
        }),
        ..Default::default()
    };
    let unlimited = RequestLimits {
        max_wait_in_queue: "0s",
    };
    let requests = Some(RegistryRequests {
        read: unlimited,
        write: unlimited,
    });
    let http_secret = Some(&*guest.facts.new_registry_secret);
    plan.add(
        singleton(kinds::REGISTRY_CONFIG)
            .at_creation(
                Patch::new().finalizers(&["imageregistry.operator.openshift.io/finalizer".into()]),
            )
            .first_spec(&OperatorSpec {
                requests,
                ..basics()
            })
            .default_spec(&OperatorSpec {
                http_secret,
                ..OperatorSpec::in_state(Managed)
            }),
    );

    let live: LiveRegistry = guest.singleton_spec(kinds::REGISTRY_CONFIG);
    // The registry's operator can leave a storage behind that it cannot work with.
    if is_on_ibm && live.storage.ibmcos.is_some_and(|bucket| bucket.is_empty()) {
        let mut spec: Map<String, Value> = guest.singleton_spec(kinds::REGISTRY_CONFIG);
        spec.append(&mut fields_of(&basics()));
        plan.add(singleton(kinds::REGISTRY_CONFIG).exactly("spec", &spec));
    }
    if live.management_state == "Removed" && !is_on_ibm && !guest.is(PlatformKind::Azure) {
        stop_pull_secrets(guest, plan)?;
    }
    Ok(())
}

/// Without a registry, no service account needs a secret to pull from it.
fn stop_pull_secrets(guest: &Guest, plan: &mut Plan) -> anyhow::Result<()> {
    const FILE: &str = "config.yaml";
    let id = kinds::CONFIG_MAP.named("openshift-controller-manager-config");
    let controllers = to_json(&["*", "-openshift.io/serviceaccount-pull-secrets"]);
    let file = yaml::documents(&guest.live.text(&id, FILE)?)?.pop();
    if let Some(mut file) =
        file.filter(|file| file.is_object() && file["controllers"] != controllers)
    {
        file["controllers"] = controllers;
        let desired = Desired::if_present(id).always(entry(FILE, Some(&yaml::to_string(&file)?)));
        plan.add_at(Location::Management, guest.namespace, desired);
    }
    Ok(())
}

pub fn storage(guest: &Guest, plan: &mut Plan) -> anyhow::Result<()> {
    let drivers: &[&str] = match guest.platform {
        _ if !hosts_storage(guest) => return Ok(()),
        PlatformKind::Aws => &["ebs.csi.aws.com"],
        PlatformKind::OpenStack => &["cinder.csi.openstack.org", "manila.csi.openstack.org"],
        _ if guest.is_self_managed_azure() => &["disk.csi.azure.com", "file.csi.azure.com"],
        _ => &[],
    };
    let drivers = drivers
        .iter()
        .map(|name| ours(kinds::CLUSTER_CSI_DRIVER, name));
    let operators = [kinds::STORAGE, kinds::SNAPSHOT_CONTROLLER].map(singleton);
    let spec = OperatorSpec {
        log_level: Some("Normal"),
        operator_log_level: Some("Normal"),
        ..OperatorSpec::in_state(Managed)
    };
    plan.extend(
        operators
            .into_iter()
            .chain(drivers)
            .map(|desired| desired.spec(&spec)),
    );
    Ok(())
}
