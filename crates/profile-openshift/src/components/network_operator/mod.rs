//! Runs the guest's pod network, with parts on the workers and parts in the control plane.

mod operands;
#[cfg(test)]
mod tests;

use hostplane_api::control_plane::{PlatformKind, PublishingMethod, ServiceName};
use hostplane_objects::{Container, Volume, literal};
use hostplane_runtime::links::TOKEN_MINTER;

pub use self::operands::OPERANDS;
use super::guest_operators::{
    API_SERVERS, ImageVariable, admin_kubeconfig, images, named_operator, operands_user, uses_rhobs,
};
use crate::azure::Identity;
use crate::component::{Declaration, Parts, Planned};
use crate::context::Context;
use crate::workload::{ContainerExt, TunnelProxy};

const NAME: &str = "cluster-network-operator";
const GUEST_NAMESPACE: &str = "openshift-network-operator";
const ADMIN: &str = "hosted-etc-kube";
const TOKEN: &str = "client-token";
const CONFIGS: &str = "/configs";

const APIS: [&str; 3] = [
    "operator.openshift.io,v1,Network",
    "network.operator.openshift.io,v1,EgressRouter",
    "network.operator.openshift.io,v1,OperatorPKI",
];
const SETTINGS: [(&str, &str); 8] = [
    ("HYPERSHIFT", "true"),
    ("CA_CONFIG_MAP", "root-ca"),
    ("CA_CONFIG_MAP_KEY", "ca.crt"),
    ("OVN_CONTROLLER_INACTIVITY_PROBE", "180000"),
    ("OVN_NB_INACTIVITY_PROBE", "60000"),
    ("OVN_NB_RAFT_ELECTION_TIMER", "10"),
    ("OVN_NORTHD_PROBE_INTERVAL", "5000"),
    ("OVN_SB_RAFT_ELECTION_TIMER", "16"),
];
const IN_THE_CONTROL_PLANE: [ImageVariable; 6] = [
    ("CLI_CONTROL_PLANE_IMAGE", "cli"),
    (
        "CLOUD_NETWORK_CONFIG_CONTROLLER_IMAGE",
        "cloud-network-config-controller",
    ),
    (
        "MULTUS_ADMISSION_CONTROLLER_IMAGE",
        "multus-admission-controller",
    ),
    ("OVN_CONTROL_PLANE_IMAGE", "ovn-kubernetes"),
    ("SOCKS5_PROXY_IMAGE", "socks5-proxy"),
    ("TOKEN_MINTER_IMAGE", TOKEN_MINTER),
];
const ON_THE_WORKERS: [ImageVariable; 16] = [
    ("BOND_CNI_PLUGIN_IMAGE", "network-interface-bond-cni"),
    ("CLI_IMAGE", "cli"),
    ("CNI_PLUGINS_IMAGE", "container-networking-plugins"),
    ("EGRESS_ROUTER_CNI_IMAGE", "egress-router-cni"),
    ("FRR_K8S_IMAGE", "metallb-frr"),
    ("KUBE_PROXY_IMAGE", "kube-proxy"),
    ("KUBE_RBAC_PROXY_IMAGE", "kube-rbac-proxy"),
    ("MULTUS_IMAGE", "multus-cni"),
    ("MULTUS_NETWORKPOLICY_IMAGE", "multus-networkpolicy"),
    (
        "NETWORKING_CONSOLE_PLUGIN_IMAGE",
        "networking-console-plugin",
    ),
    ("NETWORK_CHECK_SOURCE_IMAGE", NAME),
    ("NETWORK_CHECK_TARGET_IMAGE", NAME),
    ("NETWORK_METRICS_DAEMON_IMAGE", "network-metrics-daemon"),
    ("OVN_IMAGE", "ovn-kubernetes"),
    // The operator spells it so.
    ("ROUTE_OVERRRIDE_CNI_IMAGE", "multus-route-override-cni"),
    ("WHEREABOUTS_CNI_IMAGE", "multus-whereabouts-ipam-cni"),
];

pub const COMPONENT: Declaration = Declaration::new(NAME, plan).after(API_SERVERS);

fn plan(cx: &Context, parts: &mut Parts) -> Planned {
    let mut operator = operator(cx);
    if cx.is_managed_azure() {
        // It mounts them in the cloud's network controller, and not in itself.
        parts.add(Identity::Network.provider_class(cx)?);
        operator = operator
            .env(
                "ARO_HCP_SECRET_PROVIDER_CLASS",
                Identity::Network.class_name(),
            )
            .env(
                "MANAGED_AZURE_HCP_CREDENTIALS_FILE_PATH",
                Identity::Network.credentials_name(cx)?,
            );
    }
    let tool = |name| {
        let tool = Container::new(name, cx.image("cli")).requests("10m", "50Mi");
        tool.mount(admin_kubeconfig(ADMIN), "/etc/hosted-kubernetes")
    };
    // An older release ran the operator on the workers, and two must not run at once.
    let remove_predecessor = tool("remove-old-cno")
        .command("/usr/bin/kubectl")
        .args("--kubeconfig=/etc/hosted-kubernetes/kubeconfig")
        .arg(&format!("-n={GUEST_NAMESPACE}"))
        .args("delete --ignore-not-found=true deployment network-operator");
    let write_kubeconfigs = with_credentials(tool("rewrite-config"))
        .script(include_str!("scripts/kubeconfigs.sh"))
        .arg_list(["kubeconfigs", CONFIGS, cx.namespace, &cx.api_service_url()]);
    let conditions = "--wait-for-infrastructure-resource --wait-for-cluster-rolebinding=cluster-network-operator";
    parts.workload(
        named_operator(cx, NAME, operator)
            .recreate()
            .on_management_cpus()
            .reaches_management()
            .service_account(NAME)
            .volume_order("configs client-token")
            .init(remove_predecessor)
            .init(minter(cx, "init-client-token-minter", "10Mi").args("--oneshot"))
            .init(write_kubeconfigs)
            .container(minter(cx, "client-token-minter", "30Mi"))
            // Through this it checks that the guest's proxy works.
            .tunnel_proxy(TunnelProxy::Socks5, ADMIN, "--disable-resolver=true")
            .awaits_apis(ADMIN, &APIS, conditions),
    );
    operands::plan(cx, parts);
    Ok(())
}

fn operator(cx: &Context) -> Container {
    let (host, port) = api_server_for_workers(cx);
    let operator = with_credentials(Container::new(NAME, cx.image(NAME)))
        .command("/usr/bin/cluster-network-operator")
        .args("start --listen=0.0.0.0:9104")
        .args("--kubeconfig=/configs/hosted --extra-clusters=management=/configs/management")
        .flag("namespace", GUEST_NAMESPACE)
        .env_list(SETTINGS)
        .env_field("POD_NAME", "metadata.name")
        .env_field("HOSTED_CLUSTER_NAMESPACE", "metadata.namespace")
        .env("HOSTED_CLUSTER_NAME", cx.name)
        .env("TOKEN_AUDIENCE", literal(&cx.spec.issuer_url))
        .env("RELEASE_VERSION", cx.guest_release.version())
        .env("OPENSHIFT_RELEASE_IMAGE", cx.release_image())
        .env("APISERVER_OVERRIDE_HOST", host)
        .env("APISERVER_OVERRIDE_PORT", port)
        .env_list(images(&cx.release, &IN_THE_CONTROL_PLANE))
        .env_list(images(&cx.guest_release, &ON_THE_WORKERS))
        .env_list(operands_user(cx))
        .when(!cx.is_private(), |operator| {
            operator.env("PROXY_INTERNAL_APISERVER_ADDRESS", true)
        })
        .when(uses_rhobs(cx), |operator| {
            operator.env("RHOBS_MONITORING", 1)
        })
        .requests("10m", "100Mi");
    // The proxy is for its operands, so the variables have names that it does not obey itself.
    let proxy = cx.management_proxy(&[]).into_iter();
    proxy.fold(operator, |operator, (name, value)| {
        operator.env(&format!("MGMT_{name}"), value)
    })
}

/// For the pods that make the pod network, and so cannot use a Service.
fn api_server_for_workers(cx: &Context) -> (String, String) {
    if cx.is_private() {
        let has_load_balancer = cx.spec.services.iter().any(|entry| {
            entry.service == ServiceName::ApiServer
                && entry.strategy.method == PublishingMethod::LoadBalancer
        });
        (
            format!("api.{}", cx.private_zone()),
            if has_load_balancer { "6443" } else { "443" }.into(),
        )
    } else if cx.is(PlatformKind::IbmCloud) {
        let port = cx
            .spec
            .networking
            .api_server
            .port
            .unwrap_or(cx.network.api_port);
        (cx.network.advertise_address.to_string(), port.to_string())
    } else {
        (
            cx.addresses.api_server.host.clone(),
            cx.addresses.api_server.port.to_string(),
        )
    }
}

/// The two kubeconfigs, and the files that the guest's names.
fn with_credentials(container: Container) -> Container {
    container
        .mount(Volume::empty("configs"), CONFIGS)
        .mount(
            Volume::empty(TOKEN),
            "/var/run/secrets/kubernetes.io/hosted",
        )
        .mount(
            Volume::secret("root-ca").named("ca-bundle"),
            "/etc/certificate/ca",
        )
}

fn minter(cx: &Context, name: &str, memory: &str) -> Container {
    Container::new(name, cx.image(TOKEN_MINTER))
        .own_command(TOKEN_MINTER)
        .option("service-account-namespace", GUEST_NAMESPACE)
        .option("service-account-name", NAME)
        .option("token-audience", literal(&cx.spec.issuer_url))
        .args("--token-file /var/client-token/token --kubeconfig /etc/kubernetes/kubeconfig")
        .requests("10m", memory)
        .mount(Volume::empty(TOKEN), "/var/client-token")
        .mount(admin_kubeconfig(ADMIN), "/etc/kubernetes")
}
