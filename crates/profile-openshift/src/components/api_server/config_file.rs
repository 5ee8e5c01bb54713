//! The KubeAPIServerConfig, which holds all settings of OpenShift's kube-apiserver.

use hostplane_api::control_plane::{AuthenticationType, PlatformKind};
use serde_json::{Value, json};

use super::arguments;
use super::folders::{OAUTH_METADATA, PRIVATE_SERVER, SERVER, TOKEN_SIGNER};
use crate::components::openshift_config::{
    NamedCertificate, ServingInfo, internal_registry, no_audit_section,
};
use crate::config::Config;

const LOCAL_ORIGINS: [&str; 2] = [r"//127\.0\.0\.1(:|$)", "//localhost(:|$)"];

pub fn new(config: &Config) -> anyhow::Result<Value> {
    let gates = config.feature_gates()?;
    let (settings, written) = (&config.spec.configuration, config.written().configuration);
    let users_origins = settings.api_server.additional_cors_allowed_origins.iter();
    let origins: Vec<_> = LOCAL_ORIGINS
        .into_iter()
        .chain(users_origins.map(String::as_str))
        .collect();
    let services: Vec<_> = config
        .network
        .services
        .iter()
        .map(ToString::to_string)
        .collect();
    let domain = match config.is(PlatformKind::IbmCloud) {
        true => config.spec.dns.base_domain.clone(),
        false => config.base_domain(),
    };
    let has_metadata = config.authentication().is_none_or(|authentication| {
        matches!(
            authentication.kind,
            AuthenticationType::Unset | AuthenticationType::IntegratedOAuth
        )
    });
    let metadata = has_metadata.then(|| json!({ "oauthMetadataFile": OAUTH_METADATA.path() }));
    Ok(hostplane_api::without_nulls(json!({
        "apiVersion": "kubecontrolplane.config.openshift.io/v1",
        "kind": "KubeAPIServerConfig",
        "admission": { "pluginConfig": admission(config, &gates) },
        "apiServerArguments": arguments::all(config, gates)?,
        "authConfig": metadata,
        "consolePublicURL": format!("https://console-openshift-console.{domain}"),
        "corsAllowedOrigins": origins,
        "imagePolicyConfig": {
            "internalRegistryHostname": internal_registry(config),
            "externalRegistryHostnames": written.registries().external_registry_hostnames,
        },
        "projectConfig": { "defaultNodeSelector": written.scheduler.default_node_selector },
        "serviceAccountPublicKeyFiles": [TOKEN_SIGNER.path()],
        "servicesSubnet": services.join(","),
        "servingInfo": serving_info(config),
        // Flags take the place of these four.
        "aggregatorConfig": { "proxyClientInfo": {} },
        "auditConfig": no_audit_section(),
        "kubeClientConfig": { "connectionOverrides": { "burst": 0, "qps": 0 } },
        "kubeletClientInfo": { "port": 0 },
    })))
}

fn serving_info(config: &Config) -> ServingInfo {
    let mut named = NamedCertificate::of_users(config);
    named.push(NamedCertificate::new(&PRIVATE_SERVER.folder(), None));
    ServingInfo {
        bind_address: Some(format!("0.0.0.0:{}", config.network.api_port)),
        bind_network: Some("tcp4"),
        named_certificates: Some(named),
        ..ServingInfo::new(config, &SERVER.folder())
    }
}

fn admission(config: &Config, gates: &[String]) -> Value {
    let external = config.external_ips().cloned().unwrap_or_default();
    let policy = external.policy.unwrap_or_default();
    let rejected = policy
        .rejected_cidrs
        .iter()
        .map(|range| format!("!{range}"));
    let external_ranges: Vec<_> = rejected.chain(policy.allowed_cidrs).collect();
    let internal = config.network.pods.iter().chain(&config.network.services);
    let internal_ranges: Vec<_> = internal.map(ToString::to_string).collect();
    let is_enforced = gates
        .iter()
        .any(|gate| gate == "OpenShiftPodSecurityAdmission=true");
    json!({
        "network.openshift.io/ExternalIPRanger": { "configuration": {
            "apiVersion": "network.openshift.io/v1",
            "kind": "ExternalIPRangerAdmissionConfig",
            "externalIPNetworkCIDRs": external_ranges,
            "allowIngressIP": !external.auto_assign_cidrs.is_empty(),
        }},
        "network.openshift.io/RestrictedEndpointsAdmission": { "configuration": {
            "apiVersion": "network.openshift.io/v1",
            "kind": "RestrictedEndpointsAdmissionConfig",
            "restrictedCIDRs": internal_ranges,
        }},
        "PodSecurity": { "configuration": {
            "apiVersion": "pod-security.admission.config.k8s.io/v1",
            "kind": "PodSecurityConfiguration",
            "defaults": {
                "enforce": if is_enforced { "restricted" } else { "privileged" },
                "enforce-version": "latest",
                "audit": "restricted",
                "audit-version": "latest",
                "warn": "restricted",
                "warn-version": "latest",
            },
            "exemptions": { "usernames": ["system:serviceaccount:openshift-infra:build-controller"] },
        }},
    })
}
