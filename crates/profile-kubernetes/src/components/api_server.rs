use hostplane_api::FieldError;
use hostplane_api::upkeep::ROTATE_ADMIN;
use hostplane_control_plane::certificates::{
    AGGREGATOR_BUNDLE, AGGREGATOR_CLIENT, API_SERVER, API_SERVER_PRIVATE, CA, CLIENT_BUNDLE,
    ETCD_BUNDLE, ETCD_CLIENT, ETCD_CLIENT_CA_ENTRY, KUBELET_BUNDLE, KUBELET_CLIENT, TLS,
};
use hostplane_control_plane::oidc;
use hostplane_control_plane::recipes::signing_key;
use hostplane_engine::{Component, ComponentName, kinds};
use hostplane_release::Image;

use super::{Observed, audit, credentials, etcd, etcd_pki, joined, named_certificates, tunnel};
use crate::Config;
use crate::config::{AUDIT_WEBHOOK_ENTRY, Storage};
use crate::recipes::encryption;
use crate::workload::{Check, Files, Flags, Port, Priority, Requests, Workload, config_map};

pub const NAME: ComponentName = ComponentName("kube-apiserver");
pub const PORT_NAME: &str = "client";
const AUTHENTICATION: (&str, &str) = ("auth-config", "auth.json");

pub fn plan(config: &Config, observed: &Observed) -> Result<Component, FieldError> {
    let mut component = Component {
        needs: vec![credentials::NAME],
        ..Component::new(NAME)
    };
    component.needs.extend(
        config
            .named_certificates()
            .next()
            .map(|_| named_certificates::NAME),
    );
    component.unwanted = named_certificates::former_copies(observed);
    let (mut flags, mut files) = (Flags::default(), Files::default());
    serve(config, &mut flags, &mut files);
    store(config, observed, &mut flags, &mut files, &mut component);
    authenticate(config, &mut flags, &mut files);
    trust_oidc_providers(config, observed, &mut flags, &mut files, &mut component)?;
    authorize(config, &mut flags);
    config.servers.add_to(&mut flags);
    reach_nodes_and_extensions(&mut flags, &mut files);

    let policy = audit::policy(&config.spec.configuration.api_server.audit);
    flags.prefer(
        "audit-policy-file",
        files.read_once(&policy.id, audit::ENTRY),
    );
    flags.prefer("audit-log-path", "-");
    component.add(policy);
    if let Some(webhook) = config.audit_webhook() {
        flags.fix(
            "audit-webhook-config-file",
            files.read_once(&webhook, AUDIT_WEBHOOK_ENTRY),
        );
    }

    let port = Port {
        name: PORT_NAME,
        number: config.network.port,
    };
    let mut workload = Workload {
        name: NAME,
        image: Image::ApiServer,
        flags,
        files,
        ports: vec![port],
        // A restart does not help while etcd is away.
        alive: Check::Https(port, "/livez?exclude=etcd"),
        ready: Check::Https(port, "/readyz"),
        requests: Requests {
            cpu: "100m",
            memory: "384Mi",
        },
        priority: Priority::ApiCritical,
        highly_available_replicas: 3,
        serves_requests: true,
        waits_for_url: None,
        volume: None,
        sidecars: Vec::new(),
        kms_plugins: config.annotations.kms_plugins.clone(),
        rights: &[],
        launcher: None,
        // Once these pods are in place, none accepts what the former authority signed.
        annotations: observed
            .admin_rotation
            .iter()
            .map(|request| (ROTATE_ADMIN, request.clone()))
            .chain(observed.offer())
            .collect(),
    };
    tunnel::attach(config, observed, &mut workload, &mut component);
    workload.add_to(&mut component, config, observed)?;
    Ok(component)
}

fn serve(config: &Config, flags: &mut Flags, files: &mut Files) {
    let network = &config.network;
    flags.fix("secure-port", network.port);
    flags.fix("advertise-address", network.advertise_address);
    flags.fix("service-cluster-ip-range", joined(&network.services));
    // Every replica advertises the same address, and one that stops would withdraw it for all.
    flags.fix("endpoint-reconciler-type", "none");
    flags.fix_pair(
        ["tls-cert-file", "tls-private-key-file"],
        files.pair(API_SERVER),
    );
    let (certificate, key) = files.pair(API_SERVER_PRIVATE);
    flags.fix("tls-sni-cert-key", format!("{certificate},{key}"));
    // The first that has a name wins. Pods know the API server by these, and trust only our authority.
    if config.named_certificates().next().is_some() {
        let (certificate, key) = files.pair(API_SERVER);
        flags.fix(
            "tls-sni-cert-key",
            format!(
                "{certificate},{key}:{}",
                joined(credentials::inner_names(config))
            ),
        );
    }
    for (index, (_, names)) in config.named_certificates().enumerate() {
        let secret = named_certificates::copy(index);
        let (certificate, key) = (
            files.reloaded(&secret, TLS.certificate),
            files.reloaded(&secret, TLS.key),
        );
        let names = if names.is_empty() {
            String::new()
        } else {
            format!(":{}", joined(names))
        };
        flags.fix("tls-sni-cert-key", format!("{certificate},{key}{names}"));
    }
    flags.prefer("allow-privileged", true);
    flags.prefer("profiling", false);
    // Go on serving until the Service has dropped this pod.
    flags.prefer("shutdown-delay-duration", "10s");
    flags.prefer("shutdown-send-retry-after", true);
}

fn store(
    config: &Config,
    observed: &Observed,
    flags: &mut Flags,
    files: &mut Files,
    component: &mut Component,
) {
    let (needed, servers, trusted) = match &config.storage {
        Storage::Managed { .. } => (
            etcd::NAME,
            etcd::client_urls(config),
            files.trust(ETCD_BUNDLE),
        ),
        Storage::Unmanaged { endpoints, .. } => (
            etcd_pki::NAME,
            endpoints.clone(),
            files.read_once(&ETCD_CLIENT.id(), ETCD_CLIENT_CA_ENTRY),
        ),
    };
    component.needs.push(needed);
    flags.fix("etcd-servers", servers);
    flags.fix("etcd-cafile", trusted);
    flags.fix_pair(["etcd-certfile", "etcd-keyfile"], files.pair(ETCD_CLIENT));
    let encryption = encryption::configuration(config, &observed.encryption);
    flags.fix(
        "encryption-provider-config",
        files.read_once(&encryption.id, encryption::CONFIGURATION_ENTRY),
    );
    component.add(encryption);
}

fn authenticate(config: &Config, flags: &mut Flags, files: &mut Files) {
    let issuer = &config.spec.issuer_url;
    flags.fix(
        "client-ca-file",
        files.reloaded(&CLIENT_BUNDLE.id(), CA.certificate),
    );
    flags.repeatable("service-account-issuer", issuer);
    // Without the issuer among them, every token that a pod holds would be refused.
    if config.annotations.has_flag(NAME, "api-audiences") {
        flags.list("api-audiences", [issuer]);
    }
    flags.prefer(
        "service-account-jwks-uri",
        format!("{}/openid/v1/jwks", issuer.trim_end_matches('/')),
    );
    flags.repeatable(
        "service-account-key-file",
        files.read_once(&signing_key::id(), signing_key::PUBLIC_ENTRY),
    );
    flags.fix(
        "service-account-signing-key-file",
        files.read_once(&signing_key::id(), signing_key::PRIVATE_ENTRY),
    );
    flags.prefer("enable-bootstrap-token-auth", true);
    // The probes come without credentials.
    flags.reserve("anonymous-auth");
}

fn trust_oidc_providers(
    config: &Config,
    observed: &Observed,
    flags: &mut Flags,
    files: &mut Files,
    component: &mut Component,
) -> Result<(), FieldError> {
    let (name, entry) = AUTHENTICATION;
    if config.oidc_providers.is_empty() {
        component.unwanted.push(kinds::CONFIG_MAP.named(name));
        return Ok(());
    }
    let configuration = oidc::configuration(&oidc::Providers {
        list: &config.oidc_providers,
        version: "v1beta1",
        service_account_issuer: &config.spec.issuer_url,
        default_uid_claim: Some("sub"),
        authority: &|id| {
            Ok(observed
                .oidc_authorities
                .get(id)
                .cloned()
                .unwrap_or_default())
        },
    })?;
    let file = config_map(name, entry, configuration.to_string());
    // It would reload the file, but keep the former one in silence if it found a fault.
    flags.fix("authentication-config", files.read_once(&file.id, entry));
    component.add(file);
    Ok(())
}

fn authorize(config: &Config, flags: &mut Flags) {
    const RESTRICTION: &str = "NodeRestriction";
    if !config.annotations.has_flag(NAME, "authorization-config") {
        flags.list("authorization-mode", ["Node", "RBAC"]);
    }
    let mut disabling = config
        .annotations
        .flags_of(NAME)
        .iter()
        .filter(|flag| flag.name() == "disable-admission-plugins");
    let is_disabled = disabling.any(|flag| flag.items().any(|plugin| plugin == RESTRICTION));
    flags.list(
        "enable-admission-plugins",
        (!is_disabled).then_some(RESTRICTION),
    );
}

fn reach_nodes_and_extensions(flags: &mut Flags, files: &mut Files) {
    flags.prefer("kubelet-certificate-authority", files.trust(KUBELET_BUNDLE));
    flags.fix_pair(
        ["kubelet-client-certificate", "kubelet-client-key"],
        files.pair(KUBELET_CLIENT),
    );
    flags.prefer(
        "kubelet-preferred-address-types",
        "InternalIP,ExternalIP,Hostname",
    );

    flags.fix_pair(
        ["proxy-client-cert-file", "proxy-client-key-file"],
        files.pair(AGGREGATOR_CLIENT),
    );
    flags.fix(
        "requestheader-client-ca-file",
        files.reloaded(&AGGREGATOR_BUNDLE.id(), CA.certificate),
    );
    flags.fix("requestheader-allowed-names", AGGREGATOR_CLIENT.common_name);
    flags.fix("requestheader-username-headers", "X-Remote-User");
    flags.fix("requestheader-group-headers", "X-Remote-Group");
    flags.fix("requestheader-extra-headers-prefix", "X-Remote-Extra-");
    // The hosted cluster's Service addresses mean nothing where this pod runs.
    flags.prefer("enable-aggregator-routing", true);
}
