use hostplane_api::control_plane::Endpoint;
use hostplane_api::hypershift;
use hostplane_engine::{Manifest, Object};
use hostplane_pki::AltName;
use serde_json::{Value, json};

use super::*;
use crate::testing::Example;
use crate::workload::GuestAccount;
use hostplane_engine::Desired;

fn has(parts: &Parts, name: &str) -> bool {
    parts.objects.iter().any(|object| object.id().name == name)
}

fn planned(example: &Example) -> [Parts; 3] {
    PREREQUISITES
        .each_ref()
        .map(|prerequisite| example.plan_prerequisite(prerequisite).unwrap())
}

fn published_at<'a>(example: &'a Example, host: &str) -> Config<'a> {
    let mut config = example.config().unwrap();
    config.addresses.api_server = Endpoint {
        host: host.into(),
        port: 30443,
    };
    config
}

fn asking_service(name: &str) -> Manifest {
    Manifest::new(
        kinds::SERVICE,
        name,
        json!({ "metadata": { "annotations": { service_ca::REQUESTS[1]: "x" } } }),
    )
}

#[test]
fn what_is_switched_off_has_no_certificate() {
    let optional = [
        "openshift-oauth-apiserver-cert",
        "oauth-server-crt",
        "oauth-master-ca-bundle",
        "kubeadmin-password",
        "ingress-crt",
        "node-tuning-operator-tls",
        "cluster-image-registry-operator",
        "multus-admission-controller-secret",
        "mcs-crt",
        "ignition-server",
    ];
    let full = planned(&Example::new(json!({})));
    let mut example = Example::new(json!({
        "capabilities": { "disabled": ["Ingress", "NodeTuning", "ImageRegistry"] },
        "operatorConfiguration": { "clusterNetworkOperator": { "disableMultiNetwork": true } },
        "configuration": { "authentication": { "type": "OIDC" } },
    }));
    example = example.annotated(hypershift!("disable-ignition-server"), "");
    let bare = planned(&example);
    for name in optional {
        assert!(full.iter().any(|parts| has(parts, name)), "{name}");
        assert!(!bare.iter().any(|parts| has(parts, name)), "{name}");
    }
}

#[test]
fn the_api_servers_addresses_are_ip_names_and_a_repeated_one_stays() {
    let ranges = json!([{ "cidr": "172.30.0.0/16" }, { "cidr": "fd02::/112" }]);
    let example = Example::new(json!({ "networking": { "serviceNetwork": ranges } }));
    let leaves = leaves::outer(&published_at(&example, "172.20.0.1"));
    let addresses = leaves[0].leaf.names.iter().filter_map(|name| match name {
        AltName::Ip(address) => Some(address.to_string()),
        AltName::Dns(_) => None,
    });
    assert_eq!(
        Vec::from_iter(addresses),
        [
            "172.20.0.1",
            "127.0.0.1",
            "::1",
            "172.30.0.1",
            "fd02::1",
            "172.20.0.1"
        ]
    );
}

#[test]
fn only_etcds_peers_may_keep_addresses_as_dns_names() {
    let leaves = leaves::inner(&Example::new(json!({})).config().unwrap());
    let lenient = Vec::from_iter(
        leaves
            .iter()
            .filter(|issued| issued.leaf.accepts_addresses_as_names),
    );
    assert_eq!(
        Vec::from_iter(lenient.iter().map(|issued| &issued.id.name)),
        ["etcd-peer-tls"]
    );
    assert!(
        lenient[0]
            .leaf
            .names
            .contains(&AltName::Ip([127, 0, 0, 1].into()))
    );
}

#[test]
fn published_kubeconfigs_use_the_published_port_and_trust_named_certificates() {
    let named = json!([{ "servingCertificate": { "name": "own" } }]);
    let example = Example::new(json!({
        "kubeAPIServerDNSName": "api.own.test",
        "kubeconfig": { "name": "mine", "key": "config" },
        "configuration": { "apiServer": { "servingCerts": { "namedCertificates": named } } },
    }));
    let kubeconfigs = kubeconfigs::published(&published_at(&example, "2001:db8::1"));
    let facts = kubeconfigs.iter().map(|(name, kubeconfig, _)| {
        assert_eq!(kubeconfig.also_trusted, [kinds::SECRET.named("own")]);
        format!("{name} {} {}", kubeconfig.entry, kubeconfig.server)
    });
    let expected = [
        "mine config https://[2001:db8::1]:30443",
        "bootstrap-kubeconfig kubeconfig https://[2001:db8::1]:30443",
        "custom-admin-kubeconfig kubeconfig https://api.own.test:30443",
    ];
    assert_eq!(Vec::from_iter(facts), expected);
}

#[test]
fn a_private_cluster_is_named_in_its_private_zone() {
    use hostplane_api::control_plane::{PlatformKind, PublishingMethod};
    let (public, private) = (
        "https://lb.test:30443",
        "https://api.demo.hypershift.local:30443",
    );
    for (access, method, servers) in [
        (
            "PublicAndPrivate",
            PublishingMethod::LoadBalancer,
            [public, private],
        ),
        (
            "Private",
            PublishingMethod::LoadBalancer,
            [private, private],
        ),
        ("Private", PublishingMethod::Route, [public, private]),
    ] {
        let example = Example::new(json!({}));
        let mut config = published_at(&example, "lb.test");
        config.platform = PlatformKind::Aws;
        config.spec.platform.aws =
            serde_json::from_value(json!({ "region": "r", "endpointAccess": access })).unwrap();
        config.spec.services[0].strategy.method = method;
        let kubeconfigs = kubeconfigs::published(&config);
        assert_eq!(
            Vec::from_iter(
                kubeconfigs
                    .iter()
                    .map(|(_, kubeconfig, _)| &kubeconfig.server)
            ),
            servers
        );
    }
}

#[test]
fn service_ca_keeps_a_secret_only_while_an_operands_service_asks_for_it() {
    let example = Example::new(json!({}))
        .with(asking_service("network-node-identity"))
        .with(asking_service("node-tuning-operator"));
    let [.., late] = planned(&example);
    assert!(!has(&late, "network-node-identity-secret"));
    assert!(
        matches!(&late.actions[..], [Desired { id, presence: hostplane_engine::Presence::IfPresent, .. }] if id.name == "node-tuning-operator")
    );

    let theirs = json!({ "metadata": { "annotations": { service_ca::ORIGINS[0]: "x" } } });
    let superseding = |live: &Value| {
        let replaces = |object: &&Object| matches!(object, Object::Derived(derived) if derived.recipe.supersedes(&hostplane_engine::Live::new(kinds::SECRET, live.clone())));
        Vec::from_iter(
            late.objects
                .iter()
                .filter(replaces)
                .map(|object| object.id().name.as_str()),
        )
    };
    let replaced = [
        "multus-admission-controller-secret",
        "ovn-control-plane-metrics-cert",
        "node-tuning-operator-tls",
    ];
    assert_eq!(superseding(&theirs), replaced);
    assert!(superseding(&json!({})).is_empty());
}

#[test]
fn a_users_own_certificates_are_neither_written_nor_deleted() {
    let example = Example::new(json!({})).annotated(hypershift!("disable-pki-reconciliation"), "");
    let [mut parts, outer, late] = planned(&example);
    assert!(late.objects.is_empty());
    assert_eq!(
        Vec::from_iter(outer.objects.iter().map(|object| &object.id().name)),
        ["kubeadmin-password"]
    );

    let recorded = [
        "ignition-server-ca-cert",
        "ignition-server-serving-cert",
        "account",
        "other",
    ];
    parts.unwanted = recorded.map(|name| kinds::SECRET.named(name)).into();
    let config = example.config().unwrap();
    add_ignition_certificates(&config, &mut parts, Some("ignition.test"));
    add_account_kubeconfig(
        &config,
        &mut parts,
        "account",
        GuestAccount {
            namespace: "a",
            name: "b",
        },
    );
    assert!(parts.objects.is_empty());
    assert_eq!(parts.unwanted, [kinds::SECRET.named("other")]);
}

#[test]
fn the_password_goes_once_oauth_is_configured() {
    let [_, outer, _] = planned(&Example::new(json!({ "configuration": { "oauth": {} } })));
    assert!(!has(&outer, password::SECRET));
    assert!(
        matches!(&outer.actions[..], [Desired { id, presence: hostplane_engine::Presence::Absent, .. }] if id.name == password::SECRET)
    );
}

#[test]
fn an_unmanaged_etcds_client_is_copied_and_never_issued() {
    let with_client = |name: &str| {
        let unmanaged =
            json!({ "endpoint": "https://etcd.test", "tls": { "clientSecret": { "name": name } } });
        let example = Example::new(
            json!({ "etcd": { "managementType": "Unmanaged", "unmanaged": unmanaged } }),
        );
        let parts = example
            .plan_prerequisite(&PREREQUISITES[0])
            .map_err(|error| error.to_string())?;
        Ok::<_, String>(
            parts
                .objects
                .iter()
                .filter(|object| *object.id() == ETCD_CLIENT.id())
                .count(),
        )
    };
    assert_eq!(with_client("own"), Ok(1));
    assert_eq!(with_client("etcd-client-tls"), Ok(0));
    assert!(
        with_client("")
            .unwrap_err()
            .contains("spec.etcd.unmanaged.tls.clientSecret.name")
    );
}
