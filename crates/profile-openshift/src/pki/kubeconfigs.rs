//! Kubeconfigs. Each is a part of the component that it belongs to.

use hostplane_api::control_plane::{
    Endpoint, PlatformKind, PublishingMethod, SecretEntry, ServiceName,
};
use hostplane_control_plane::certificates::{
    ADMIN_CLIENT, CLUSTER_SIGNER, CONTROLLER_MANAGER_CLIENT, Certificate, SCHEDULER_CLIENT, TLS,
    leaf,
};
use hostplane_control_plane::recipes::kubeconfig::{ENTRY, Kubeconfig, Scope, trusted};
use hostplane_control_plane::recipes::x509::{Issued, credential};
use hostplane_control_plane::recipes::{derived, stamped};
use hostplane_engine::{Data, Derived, Inputs, Marks, Recipe, Supply, kinds};
use hostplane_pki::{KubeconfigNames, Usage};

use super::leaves::{AUTHENTICATOR_CLIENT, BOOTSTRAP_CLIENT, GUEST_CONFIG_CLIENT};
use super::{issued, named_certificates};
use crate::component::{Parts, Planned};
use crate::config::Config;
use crate::workload::GuestAccount;

/// The kubeconfigs that HyperShift counts as parts of kube-apiserver, the token webhook's and the
/// identity webhooks' among them.
pub fn add_api_server_kubeconfigs(config: &Config, parts: &mut Parts) -> Planned {
    for (name, kubeconfig, scope) in published(config) {
        parts.add(in_secret(&name, kubeconfig, scope));
    }
    let in_pod = format!("https://localhost:{}", config.network.api_port);
    parts.add(in_secret(
        "localhost-kubeconfig",
        Kubeconfig::new(in_pod.clone(), ADMIN_CLIENT),
        Scope::Local,
    ));
    parts.add(by_service(config, super::SERVICE_KUBECONFIG, ADMIN_CLIENT));
    parts.add(by_service(config, "hcco-kubeconfig", GUEST_CONFIG_CLIENT));
    parts.add(for_cluster_api(config));
    parts.add(for_token_reviews(config));

    let webhook = match config.platform {
        PlatformKind::Aws => Some(("aws-pod-identity-webhook", config.api_service_url())),
        PlatformKind::Azure => Some(("azure-workload-identity-webhook", in_pod)),
        _ => None,
    };
    if let Some((name, server)) = webhook {
        let account = GuestAccount {
            namespace: "openshift-authentication",
            name,
        };
        parts.add(for_account(
            config,
            &format!("{name}-kubeconfig"),
            account,
            server,
        ));
    }
    Ok(())
}

pub fn add_controller_manager_kubeconfig(config: &Config, parts: &mut Parts) {
    parts.add(by_service(
        config,
        "kube-controller-manager-kubeconfig",
        CONTROLLER_MANAGER_CLIENT,
    ));
}

pub fn add_scheduler_kubeconfig(config: &Config, parts: &mut Parts) {
    parts.add(by_service(
        config,
        "kube-scheduler-kubeconfig",
        SCHEDULER_CLIENT,
    ));
}

/// The Secret `secret`, with which a pod acts as a service account of the guest.
pub fn add_account_kubeconfig(
    config: &Config,
    parts: &mut Parts,
    secret: &str,
    account: GuestAccount,
) {
    if config.manages_pki() {
        // HyperShift gives these no owner.
        parts.add(Derived {
            outlives_owner: true,
            ..for_account(config, secret, account, config.api_service_url())
        });
    } else {
        parts
            .unwanted
            .retain(|id| *id != kinds::SECRET.named(secret));
    }
}

/// Those for clients outside the management cluster, whom a named certificate may answer.
pub(super) fn published(config: &Config) -> Vec<(String, Kubeconfig, Scope)> {
    let public = &config.addresses.api_server;
    let at = |host: String, client| Kubeconfig {
        also_trusted: named_certificates(config),
        ..Kubeconfig::new(
            Endpoint {
                host,
                port: public.port,
            }
            .url(),
            client,
        )
    };
    let host = |is_private| {
        if is_private {
            format!("api.{}", config.private_zone())
        } else {
            public.host.clone()
        }
    };
    // A Route's own name resolves inside a private network too.
    let is_routed = config.spec.services.iter().any(|entry| {
        entry.service == ServiceName::ApiServer && entry.strategy.method == PublishingMethod::Route
    });
    let usual = || SecretEntry {
        name: "admin-kubeconfig".into(),
        key: ENTRY.into(),
    };
    let SecretEntry { name, key } = config.spec.kubeconfig.clone().unwrap_or_else(usual);
    let admin = Kubeconfig {
        entry: key,
        ..at(host(!config.is_public() && !is_routed), ADMIN_CLIENT)
    };
    let mut kubeconfigs = vec![
        (name, admin, Scope::External),
        (
            "bootstrap-kubeconfig".into(),
            at(host(config.is_private()), BOOTSTRAP_CLIENT),
            Scope::Bootstrap,
        ),
    ];
    if let Some(host) = config
        .spec
        .api_server_dns_name
        .clone()
        .filter(|host| !host.is_empty())
    {
        kubeconfigs.push((
            "custom-admin-kubeconfig".into(),
            at(host, ADMIN_CLIENT),
            Scope::External,
        ));
    }
    kubeconfigs
}

fn by_service(config: &Config, name: &str, client: Certificate) -> Derived {
    in_secret(
        name,
        Kubeconfig::new(config.api_service_url(), client),
        Scope::Service,
    )
}

fn for_cluster_api(config: &Config) -> Derived {
    let cluster = &config.spec.infra_id;
    let kubeconfig = Kubeconfig {
        entry: "value".into(),
        ..Kubeconfig::new(config.api_service_url(), ADMIN_CLIENT)
    };
    let mut secret = in_secret(
        &format!("{cluster}-kubeconfig"),
        kubeconfig,
        Scope::ClusterApi,
    );
    secret
        .labels
        .insert("cluster.x-k8s.io/cluster-name".into(), cluster.clone());
    secret
}

fn for_token_reviews(config: &Config) -> Derived {
    let host = format!("openshift-oauth-apiserver.{}.svc", config.namespace);
    let server = format!("https://{host}:443/apis/oauth.openshift.io/v1/tokenreviews");
    let names = KubeconfigNames {
        cluster: "local-cluster",
        user: "openshift-authenticator",
        context: "local-context",
        namespace: None,
    };
    let kubeconfig = Kubeconfig {
        names,
        ..Kubeconfig::new(server, AUTHENTICATOR_CLIENT)
    };
    stamped(derived(
        kinds::SECRET.named("kas-authentication-token-webhook-config"),
        kubeconfig,
    ))
}

fn in_secret(name: &str, kubeconfig: Kubeconfig, scope: Scope) -> Derived {
    stamped(kubeconfig.in_secret(kinds::SECRET.named(name), scope))
}

fn for_account(config: &Config, secret: &str, account: GuestAccount, server: String) -> Derived {
    let GuestAccount { namespace, name } = account;
    let id = kinds::SECRET.named(secret);
    let mut client = Issued {
        id: id.clone(),
        ..issued(
            config,
            leaf("", CLUSTER_SIGNER, "", Usage::Client),
            Vec::new(),
        )
    };
    client.leaf.common_name = format!("system:serviceaccount:{namespace}:{name}");
    client.leaf.organizations = vec![
        "system:serviceaccounts".into(),
        format!("system:serviceaccounts:{namespace}"),
    ];
    stamped(Derived {
        labels: [Scope::Local.label()].into(),
        ..derived(id, WithClient { client, server })
    })
}

/// A kubeconfig that has its certificate in the same Secret.
struct WithClient {
    client: Issued,
    server: String,
}

impl Recipe for WithClient {
    fn derive(&self, current: &Data, inputs: &Inputs) -> anyhow::Result<Data> {
        let trusted = trusted(&[], inputs)?;
        let mut entries = self.client.derive(current, inputs)?;
        let kubeconfig =
            hostplane_pki::kubeconfig(&self.server, &trusted, &credential(&entries, TLS)?)?;
        entries.insert(ENTRY.into(), kubeconfig.into());
        Ok(entries)
    }

    fn marks(&self, entries: &Data, inputs: &Inputs) -> anyhow::Result<Marks> {
        self.client.marks(entries, inputs)
    }

    fn supply(&self) -> Option<Supply> {
        self.client.supply()
    }
}
