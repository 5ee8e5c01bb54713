//! The flags of Kubernetes' own API server, which OpenShift's takes from its configuration file.

use std::collections::BTreeMap;

use anyhow::Context;
use hostplane_api::control_plane::PlatformKind;

use super::folders::*;
use super::{NAME, issuer, tuning};
use crate::components::audit;
use crate::components::spec::unless_empty;
use crate::config::Config;

/// Values have spaces between them.
const FIXED: [(&str, &str); 26] = [
    ("allow-privileged", "true"),
    ("anonymous-auth", "true"),
    ("audit-log-format", "json"),
    ("audit-log-maxbackup", "1"),
    ("audit-log-maxsize", "10"),
    ("authorization-mode", "Scope SystemMasters RBAC Node"),
    ("enable-aggregator-routing", "true"),
    ("enable-logs-handler", "false"),
    // The pod's address means nothing in the guest. The config operator writes the endpoints.
    ("endpoint-reconciler-type", "none"),
    ("etcd-prefix", "kubernetes.io"),
    ("event-ttl", "3h"),
    ("http2-max-streams-per-connection", "2000"),
    ("kubelet-preferred-address-types", "InternalIP"),
    ("kubelet-read-only-port", "0"),
    ("kubernetes-service-node-port", "0"),
    ("min-request-timeout", "3600"),
    (
        "requestheader-allowed-names",
        "kube-apiserver-proxy system:kube-apiserver-proxy system:openshift-aggregator",
    ),
    ("requestheader-extra-headers-prefix", "X-Remote-Extra-"),
    ("requestheader-group-headers", "X-Remote-Group"),
    ("requestheader-username-headers", "X-Remote-User"),
    ("service-account-lookup", "true"),
    // Load balancers take this long to notice that a pod is no longer ready.
    ("shutdown-delay-duration", "70s"),
    ("shutdown-send-retry-after", "true"),
    ("shutdown-watch-termination-grace-period", "25s"),
    ("storage-backend", "etcd3"),
    ("storage-media-type", "application/vnd.kubernetes.protobuf"),
];

const FILES: [(&str, &Folder); 6] = [
    ("audit-policy-file", &AUDIT_POLICY),
    ("client-ca-file", &CLIENT_CA),
    ("egress-selector-config-file", &EGRESS),
    ("etcd-cafile", &ETCD_CA),
    ("kubelet-certificate-authority", &KUBELET_CA),
    ("requestheader-client-ca-file", &AGGREGATOR_CA),
];

/// The flags for a certificate and for its key.
const CREDENTIALS: [(&str, &str, &Folder); 4] = [
    ("etcd-certfile", "etcd-keyfile", &ETCD_CLIENT),
    (
        "kubelet-client-certificate",
        "kubelet-client-key",
        &KUBELET_CLIENT,
    ),
    (
        "proxy-client-cert-file",
        "proxy-client-key-file",
        &AGGREGATOR,
    ),
    ("tls-cert-file", "tls-private-key-file", &SERVER),
];

const PLUGINS: &str = "CertificateApproval CertificateSigning CertificateSubjectRestriction DefaultIngressClass \
    DefaultStorageClass DefaultTolerationSeconds LimitRanger MutatingAdmissionWebhook NamespaceLifecycle \
    NodeRestriction OwnerReferencesPermissionEnforcement PersistentVolumeClaimResize PodNodeSelector \
    PodTolerationRestriction Priority ResourceQuota RuntimeClass ServiceAccount StorageObjectInUseProtection \
    TaintNodesByCondition ValidatingAdmissionPolicy ValidatingAdmissionWebhook";

/// By their group below openshift.io.
const OPENSHIFT_PLUGINS: [(&str, &str); 8] = [
    (
        "config",
        "DenyDeleteClusterConfiguration ValidateAPIServer ValidateAuthentication ValidateConsole \
         ValidateFeatureGate ValidateImage ValidateOAuth ValidateProject ValidateScheduler",
    ),
    ("image", "ImagePolicy"),
    ("network", "ExternalIPRanger RestrictedEndpointsAdmission"),
    ("quota", "ClusterResourceQuota ValidateClusterResourceQuota"),
    ("route", "IngressAdmission"),
    ("scheduling", "OriginPodNodeEnvironment"),
    (
        "security",
        "DefaultSecurityContextConstraints SCCExecRestrictions SecurityContextConstraint \
         ValidateSecurityContextConstraints",
    ),
    ("storage", "CSIInlineVolumeSecurity"),
];
/// They look users and groups up in the OAuth API server.
const OAUTH_PLUGINS: (&str, &str) = (
    "authorization",
    "RestrictSubjectBindings ValidateRoleBindingRestriction",
);

/// The config operator's admission policies and external OIDC rest on these, whatever the feature set.
const FORCED_GATES: [&str; 2] = [
    "StructuredAuthenticationConfiguration",
    "ValidatingAdmissionPolicy",
];
/// A gate, and the API that is served while it is on.
const GATED_APIS: [(&str, &str); 4] = [
    ("DynamicResourceAllocation", "resource.k8s.io/v1beta1"),
    (
        "MutatingAdmissionPolicy",
        "admissionregistration.k8s.io/v1alpha1",
    ),
    (
        "ValidatingAdmissionPolicy",
        "admissionregistration.k8s.io/v1beta1",
    ),
    ("VolumeAttributesClass", "storage.k8s.io/v1beta1"),
];

/// The values of each flag, by its name.
type Flags = BTreeMap<&'static str, Vec<String>>;

#[derive(Default)]
struct Arguments(Flags);

pub fn all(config: &Config, gates: Vec<String>) -> anyhow::Result<Flags> {
    let mut arguments = Arguments::default();
    for (name, values) in FIXED {
        arguments.list(name, values.split(' ').map(String::from).collect());
    }
    for (name, folder) in FILES {
        arguments.set(name, &folder.path());
    }
    for (certificate, key, folder) in CREDENTIALS {
        arguments.set(certificate, &folder.path());
        arguments.set(key, &folder.key_path());
    }
    for (name, value) in audit::webhook_flags(config) {
        arguments.set(name, &value);
    }
    arguments.set("audit-log-path", &format!("{LOGS}/{}", audit::LOG));
    arguments.add_addresses(config)?;
    arguments.add_authentication(config);
    arguments.add_admission(config);
    arguments.add_gates(gates);
    arguments.add_tuning(config)?;
    Ok(arguments.0)
}

impl Arguments {
    fn set(&mut self, name: &'static str, value: &str) {
        self.list(name, vec![value.into()]);
    }

    fn list(&mut self, name: &'static str, values: Vec<String>) {
        self.0.insert(name, values);
    }

    fn add_addresses(&mut self, config: &Config) -> anyhow::Result<()> {
        self.set(
            "advertise-address",
            &config.network.advertise_address.to_string(),
        );
        if config.has_managed_etcd() {
            self.set(
                "etcd-servers",
                &format!("https://etcd-client.{}.svc:2379", config.namespace),
            );
        } else {
            let etcd = config
                .spec
                .etcd
                .unmanaged
                .as_ref()
                .context("spec.etcd.unmanaged is not set")?;
            self.set("etcd-servers", &etcd.endpoint);
        }
        let network = config.spec.configuration.network.as_ref();
        let ports = network.and_then(|network| unless_empty(&network.service_node_port_range));
        self.set("service-node-port-range", ports.unwrap_or("30000-32767"));
        let scope = if config.is(PlatformKind::IbmCloud) {
            ""
        } else {
            ",includeSubDomains,preload"
        };
        self.set(
            "strict-transport-security-directives",
            &format!("max-age=31536000{scope}"),
        );
        Ok(())
    }

    fn add_authentication(&mut self, config: &Config) {
        let issuer = issuer(config);
        self.set("api-audiences", issuer);
        self.set("service-account-issuer", issuer);
        self.set(
            "service-account-jwks-uri",
            &format!("{issuer}/openid/v1/jwks"),
        );
        self.set("service-account-signing-key-file", &TOKEN_SIGNER.key_path());
        if config.has_oauth() {
            self.set(
                "authentication-token-webhook-config-file",
                &TOKEN_WEBHOOK.path(),
            );
            self.set("authentication-token-webhook-version", "v1");
        } else if let Some(authentication) = config.authentication()
            && !authentication.oidc_providers.is_empty()
        {
            self.set("authentication-config", &AUTHENTICATION.path());
        }
    }

    fn add_admission(&mut self, config: &Config) {
        let of_group = |(group, names): (&'static str, &'static str)| {
            names
                .split(' ')
                .map(move |name| format!("{group}.openshift.io/{name}"))
        };
        let groups = OPENSHIFT_PLUGINS
            .into_iter()
            .chain(config.has_oauth().then_some(OAUTH_PLUGINS));
        let enabled = PLUGINS
            .split(' ')
            .map(String::from)
            .chain(groups.flat_map(of_group));
        self.list("enable-admission-plugins", enabled.collect());
        if !config.has_oauth() {
            self.list(
                "disable-admission-plugins",
                of_group(OAUTH_PLUGINS).collect(),
            );
        }
    }

    fn add_gates(&mut self, mut gates: Vec<String>) {
        gates.retain(|gate| {
            gate.split_once('=')
                .is_none_or(|(name, _)| !FORCED_GATES.contains(&name))
        });
        gates.extend(FORCED_GATES.map(|name| format!("{name}=true")));
        gates.sort();
        let apis = GATED_APIS
            .iter()
            .filter(|(gate, _)| gates.contains(&format!("{gate}=true")));
        self.list(
            "runtime-config",
            apis.map(|(_, api)| format!("{api}=true")).collect(),
        );
        self.list("feature-gates", gates);
    }

    fn add_tuning(&mut self, config: &Config) -> anyhow::Result<()> {
        // With one replica, a client that is sent away has nowhere else to go.
        let rebalancing = if config.is_highly_available() {
            "0.001"
        } else {
            "0"
        };
        self.set(
            "goaway-chance",
            tuning::GOAWAY_CHANCE.read(config)?.unwrap_or(rebalancing),
        );
        self.set(
            "max-requests-inflight",
            tuning::REQUESTS.read(config)?.unwrap_or("3000"),
        );
        self.set(
            "max-mutating-requests-inflight",
            tuning::WRITES.read(config)?.unwrap_or("1000"),
        );
        if let Some(lifetime) = tuning::TOKEN_LIFETIME.read(config)? {
            self.set("service-account-max-token-expiration", lifetime);
        }
        if !config.allows_profiling(NAME.0) {
            self.set("profiling", "false");
        }
        Ok(())
    }
}
