//! The leaves. HyperShift's operator replaces one whose subject, usage or names are not just these.

use hostplane_api::control_plane::PlatformKind;
use hostplane_control_plane::certificates::{
    self as shared, CLUSTER_SIGNER, Certificate, ROOT, leaf,
};
use hostplane_control_plane::recipes::x509::{Issued, TLS_TYPE};
use hostplane_pki::Usage::{Client, ClientAndServer, Server};

use super::{issued, service_ca};
use crate::config::{Capability, Config};

pub const GUEST_CONFIG_CLIENT: Certificate = Certificate {
    signer: shared::GUEST_CONFIG_SIGNER,
    organizations: &["kubernetes", "system:serviceaccounts:openshift"],
    ..shared::GUEST_CONFIG_CLIENT
};
pub const BOOTSTRAP_CLIENT: Certificate = Certificate {
    common_name: "system:serviceaccount:openshift-machine-config-operator:node-bootstrapper",
    organizations: &[
        "system:serviceaccounts",
        "system:serviceaccounts:openshift-machine-config-operator",
    ],
    ..shared::BOOTSTRAP_CLIENT
};
/// With it the API server asks the OAuth API server about a token.
pub const AUTHENTICATOR_CLIENT: Certificate = Certificate {
    signer: CLUSTER_SIGNER,
    usage: Client,
    ..serving(
        "openshift-authenticator-cert",
        "system:serviceaccount:openshift-oauth-apiserver:openshift-authenticator",
    )
};
pub const OAUTH_SERVER: Certificate = serving("oauth-server-crt", "openshift-oauth");

const ETCD_METRICS_CLIENT: Certificate = Certificate {
    entries: shared::ETCD_CLIENT.entries,
    ..leaf(
        "etcd-metrics-client-tls",
        shared::ETCD_METRICS_SIGNER,
        "etcd-metrics-client",
        Client,
    )
};
const CLIENTS: [Certificate; 11] = [
    shared::ADMIN_CLIENT,
    shared::AGGREGATOR_CLIENT,
    shared::KUBELET_CLIENT,
    shared::CONTROLLER_MANAGER_CLIENT,
    shared::SCHEDULER_CLIENT,
    shared::TUNNEL_CLIENT,
    Certificate {
        organizations: &["kubernetes"],
        ..shared::METRICS_CLIENT
    },
    GUEST_CONFIG_CLIENT,
    BOOTSTRAP_CLIENT,
    AUTHENTICATOR_CLIENT,
    ETCD_METRICS_CLIENT,
];

/// What a certificate is for, beside the Service that has its common name.
#[derive(Clone, Copy)]
enum Also {
    Nothing,
    Localhost,
    /// The Service of that name in the guest's namespace `default`, by which an API is aggregated.
    GuestService,
}

/// Secret, common name, further names, and whether the cluster has it.
type Row = (&'static str, &'static str, Also, fn(&Config) -> bool);

const ALWAYS: fn(&Config) -> bool = |_| true;
const SERVERS: [Row; 11] = [
    (
        "kcm-server",
        "kube-controller-manager",
        Also::Localhost,
        ALWAYS,
    ),
    (
        "cvo-server",
        "cluster-version-operator",
        Also::Localhost,
        ALWAYS,
    ),
    (
        "openshift-apiserver-cert",
        "openshift-apiserver",
        Also::GuestService,
        ALWAYS,
    ),
    (
        "openshift-oauth-apiserver-cert",
        "openshift-oauth-apiserver",
        Also::GuestService,
        |config| config.has_oauth(),
    ),
    (
        "packageserver-cert",
        "packageserver",
        Also::GuestService,
        ALWAYS,
    ),
    (
        "openshift-controller-manager-cert",
        "openshift-controller-manager",
        Also::Nothing,
        ALWAYS,
    ),
    (
        "openshift-route-controller-manager-cert",
        "openshift-controller-manager",
        Also::Nothing,
        ALWAYS,
    ),
    (
        "cluster-policy-controller-cert",
        "openshift-controller-manager",
        Also::Nothing,
        ALWAYS,
    ),
    (
        "olm-operator-serving-cert",
        "olm-operator-metrics",
        Also::Nothing,
        ALWAYS,
    ),
    (
        "catalog-operator-serving-cert",
        "catalog-operator-metrics",
        Also::Nothing,
        ALWAYS,
    ),
    (
        "ignition-server",
        "ignition-server",
        Also::Nothing,
        |config| config.has_ignition_server() && !config.is(PlatformKind::IbmCloud),
    ),
];

const fn serving(secret: &'static str, common_name: &'static str) -> Certificate {
    Certificate {
        organizations: &["openshift"],
        ..leaf(secret, ROOT, common_name, ClientAndServer)
    }
}

/// Those that name no external address.
pub fn inner(config: &Config) -> Vec<Issued> {
    let mut leaves = etcd(config);
    leaves.extend(CLIENTS.map(|client| issued(config, client, Vec::new())));
    // It is copied into the guest, where OpenShift wants to know whose each certificate is.
    let annotations = &[("openshift.io/owning-component", "HyperShift")];
    leaves.push(Issued {
        annotations,
        ..issued(config, shared::TUNNEL_AGENT, Vec::new())
    });

    let mut add = |certificate, hosts| leaves.push(issued(config, certificate, hosts));
    add(
        shared::API_SERVER_PRIVATE,
        service("kube-apiserver", config.namespace, &[]),
    );
    let tunnel = shared::TUNNEL_SERVER;
    add(
        tunnel,
        service(
            tunnel.common_name,
            config.namespace,
            &["localhost", "127.0.0.1"],
        ),
    );
    let webhook = match config.platform {
        PlatformKind::Aws => Some("aws-pod-identity-webhook-serving-cert"),
        PlatformKind::Azure => Some("azure-workload-identity-webhook-serving-cert"),
        _ => None,
    };
    if let Some(secret) = webhook {
        add(
            Certificate {
                organizations: &[],
                ..serving(secret, "127.0.0.1")
            },
            vec!["127.0.0.1".into()],
        );
    }
    leaves
}

pub fn late(config: &Config) -> Vec<Issued> {
    let mut leaves = operands(config);
    if config.has(Capability::NodeTuning) {
        let server = serving("node-tuning-operator-tls", service_ca::NODE_TUNING);
        leaves.push(Issued {
            supersedes: service_ca::made,
            ..for_service(config, server, Also::Nothing)
        });
    }
    for (secret, name, also, _) in SERVERS
        .into_iter()
        .filter(|(.., is_wanted)| is_wanted(config))
    {
        leaves.push(for_service(config, serving(secret, name), also));
    }

    let mut add = |certificate, hosts| leaves.push(issued(config, certificate, hosts));
    if config.has(Capability::ImageRegistry) {
        let name = "cluster-image-registry-operator";
        add(serving(name, name), vec![name.into(), "localhost".into()]);
    }
    if config.has(Capability::Ingress) {
        add(
            serving("ingress-crt", "openshift-ingress"),
            vec![format!("*.{}", config.ingress_domain())],
        );
    }
    if config.has_ignition_server() {
        let pods = format!(
            "*.machine-config-server.{}.svc.cluster.local",
            config.namespace
        );
        add(
            Certificate {
                usage: Server,
                ..serving("mcs-crt", "machine-config-server")
            },
            vec![pods],
        );
    }
    leaves
}

pub fn outer(config: &Config) -> Vec<Issued> {
    let tunnel = shared::TUNNEL_CLUSTER;
    let mut leaves = vec![
        issued(config, shared::API_SERVER, api_server_names(config)),
        issued(
            config,
            tunnel,
            service(
                tunnel.common_name,
                config.namespace,
                &[&config.addresses.tunnel.host],
            ),
        ),
    ];
    if config.has_oauth() {
        leaves.push(issued(
            config,
            OAUTH_SERVER,
            vec![config.addresses.oauth.host.clone()],
        ));
    }
    leaves
}

/// `spec.kubeAPIServerDNSName` is not among them: a named certificate serves it.
fn api_server_names(config: &Config) -> Vec<String> {
    let mut names = vec![
        config.addresses.api_server.host.clone(),
        format!("api.{}", config.private_zone()),
    ];
    names.extend(["localhost", "127.0.0.1", "::1"].map(String::from));
    for name in ["kubernetes", "openshift"] {
        names.extend(service(name, "default", &[&format!("{name}.default")]));
    }
    let ranges = config.network.services.iter();
    let first =
        ranges.filter_map(|range| range.hosts().find(|address| *address != range.network()));
    names.extend(
        first
            .chain([config.network.advertise_address])
            .map(|address| address.to_string()),
    );
    names
}

fn etcd(config: &Config) -> Vec<Issued> {
    let members = |others: Vec<String>| {
        [
            qualified("*.etcd-discovery", config.namespace).into(),
            others,
        ]
        .concat()
    };
    let server = issued(
        config,
        shared::ETCD_SERVER,
        members(service("etcd-client", config.namespace, &["localhost"])),
    );
    let mut peer = issued(
        config,
        shared::ETCD_PEER,
        members(vec!["127.0.0.1".into(), "::1".into()]),
    );
    // HyperShift writes them as DNS names. That is no reason to restart etcd on a takeover.
    peer.leaf.accepts_addresses_as_names = true;
    let client = config
        .has_managed_etcd()
        .then(|| issued(config, shared::ETCD_CLIENT, Vec::new()));
    [server, peer].into_iter().chain(client).collect()
}

/// For pods that other operators run. Those may ask service-ca for the Secret instead.
fn operands(config: &Config) -> Vec<Issued> {
    let has_multus = config.has_multus();
    let is_azure = config.is(PlatformKind::Azure);
    let network = |secret, name: &'static str| (secret, name, name.to_owned(), Some(TLS_TYPE));
    let storage = |secret, name| (secret, name, format!("{name}-metrics"), None);
    let operands = [
        (
            has_multus,
            network(
                "multus-admission-controller-secret",
                "multus-admission-controller",
            ),
        ),
        (
            true,
            network("network-node-identity-secret", "network-node-identity"),
        ),
        (
            true,
            network(
                "ovn-control-plane-metrics-cert",
                "ovn-kubernetes-control-plane",
            ),
        ),
        (
            is_azure,
            storage(
                "azure-disk-csi-driver-controller-metrics-serving-cert",
                "azure-disk-csi-driver-controller",
            ),
        ),
        (
            is_azure,
            storage(
                "azure-file-csi-driver-controller-metrics-serving-cert",
                "azure-file-csi-driver-controller",
            ),
        ),
    ];
    let mut leaves = Vec::new();
    for (is_wanted, (secret, name, service, secret_type)) in operands {
        if is_wanted && !service_ca::is_asked_by(config, &service) {
            let leaf = for_service(config, serving(secret, name), Also::Localhost);
            leaves.push(Issued {
                secret_type,
                supersedes: service_ca::made,
                ..leaf
            });
        }
    }
    leaves
}

fn for_service(config: &Config, certificate: Certificate, also: Also) -> Issued {
    let mut names = service(certificate.common_name, config.namespace, &[]);
    match also {
        Also::Nothing => {}
        Also::Localhost => names.push("localhost".into()),
        Also::GuestService => names.extend(qualified(certificate.common_name, "default")),
    }
    issued(config, certificate, names)
}

fn service(name: &str, namespace: &str, others: &[&str]) -> Vec<String> {
    others
        .iter()
        .chain([&name])
        .map(ToString::to_string)
        .chain(qualified(name, namespace))
        .collect()
}

fn qualified(name: &str, namespace: &str) -> [String; 2] {
    ["svc", "svc.cluster.local"].map(|domain| format!("{name}.{namespace}.{domain}"))
}
