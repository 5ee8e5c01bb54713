//! The KubeAPIServerConfig, which holds all settings of OpenShift's kube-apiserver.

use hostplane_api::control_plane::PlatformKind;
use hostplane_reconcile::object::Fields;
use serde_json::{Value, json};

use super::arguments;
use super::folders::{self, OAUTH_METADATA, PRIVATE_SERVER, SERVER, TOKEN_SIGNER};
use crate::config::{Capability, Config};

/// Settings that stay unset. Go spells them out, and the two operators' files must mean the same.
const ZEROS: &str = r#"{
    "aggregatorConfig": { "proxyClientInfo": {} },
    "auditConfig": {
        "enabled": false, "maximumFileRetentionDays": 0, "maximumFileSizeMegabytes": 0, "maximumRetainedFiles": 0
    },
    "kubeClientConfig": { "connectionOverrides": { "burst": 0, "qps": 0 } },
    "kubeletClientInfo": { "port": 0 }
}"#;
const LOCAL_ORIGINS: [&str; 2] = [r"//127\.0\.0\.1(:|$)", "//localhost(:|$)"];
const REGISTRY: &str = "image-registry.openshift-image-registry.svc:5000";

pub fn new(config: &Config) -> anyhow::Result<Value> {
    let gates = config.feature_gates()?;
    let setting = |path: &str| config.field(&format!("configuration.{path}"));
    let origins = setting("apiServer.additionalCORSAllowedOrigins").items().iter().map(Value::text);
    let services: Vec<_> = config.network.services.iter().map(ToString::to_string).collect();
    let domain = if config.is(PlatformKind::IbmCloud) {
        config.spec.dns.base_domain.clone()
    } else {
        config.base_domain()
    };

    let mut file: Value = serde_json::from_str(ZEROS)?;
    file["apiVersion"] = "kubecontrolplane.config.openshift.io/v1".into();
    file["kind"] = "KubeAPIServerConfig".into();
    file["admission"]["pluginConfig"] = admission(config, &gates);
    file["apiServerArguments"] = arguments::all(config, gates)?;
    if matches!(setting("authentication.type").text(), "" | "IntegratedOAuth") {
        file["authConfig"]["oauthMetadataFile"] = OAUTH_METADATA.path().into();
    }
    file["consolePublicURL"] = format!("https://console-openshift-console.{domain}").into();
    file["corsAllowedOrigins"] = LOCAL_ORIGINS.into_iter().chain(origins).collect();
    file["imagePolicyConfig"] = json!({
        "internalRegistryHostname": config.has(Capability::ImageRegistry).then_some(REGISTRY),
        "externalRegistryHostnames": setting("image.externalRegistryHostnames"),
    });
    file["projectConfig"]["defaultNodeSelector"] = setting("scheduler.defaultNodeSelector").clone();
    file["serviceAccountPublicKeyFiles"] = vec![TOKEN_SIGNER.path()].into();
    file["servicesSubnet"] = services.join(",").into();
    file["servingInfo"] = serving_info(config);
    Ok(hostplane_api::without_nulls(file))
}

fn serving_info(config: &Config) -> Value {
    let users = config.spec.configuration.api_server.serving_certs.named_certificates.iter().enumerate();
    let users = users.map(|(index, certificate)| {
        let file = |extension| format!("{}/tls.{extension}", folders::named_certificate(index));
        json!({ "names": certificate.names, "certFile": file("crt"), "keyFile": file("key") })
    });
    let private = json!({ "certFile": PRIVATE_SERVER.path(), "keyFile": PRIVATE_SERVER.key_path() });
    json!({
        "bindAddress": format!("0.0.0.0:{}", config.network.api_port),
        "bindNetwork": "tcp4",
        "certFile": SERVER.path(),
        "keyFile": SERVER.key_path(),
        "namedCertificates": users.chain([private]).collect::<Value>(),
        "minTLSVersion": config.tls.min_version,
        "cipherSuites": config.tls.cipher_suites,
        "maxRequestsInFlight": 0,
        "requestTimeoutSeconds": 0,
    })
}

fn admission(config: &Config, gates: &[String]) -> Value {
    let external = config.field("configuration.network.externalIP");
    let ranges = |list: &str, sign: &'static str| {
        external["policy"][list].items().iter().map(move |range| format!("{sign}{}", range.text()))
    };
    let external_ips = json!({
        "externalIPNetworkCIDRs": ranges("rejectedCIDRs", "!").chain(ranges("allowedCIDRs", "")).collect::<Value>(),
        "allowIngressIP": !external["autoAssignCIDRs"].items().is_empty(),
    });
    let internal = config.network.pods.iter().chain(&config.network.services).map(ToString::to_string);
    let endpoints = json!({ "restrictedCIDRs": internal.collect::<Value>() });

    let builds = "system:serviceaccount:openshift-infra:build-controller";
    let mut pod_security = json!({ "exemptions": { "usernames": [builds] } });
    let is_enforced = gates.iter().any(|gate| gate == "OpenShiftPodSecurityAdmission=true");
    for (mode, is_strict) in [("enforce", is_enforced), ("audit", true), ("warn", true)] {
        pod_security["defaults"][mode] = if is_strict { "restricted" } else { "privileged" }.into();
        pod_security["defaults"][format!("{mode}-version")] = "latest".into();
    }

    let network = "network.openshift.io/v1";
    let plugins = [
        ("network.openshift.io/ExternalIPRanger", network, "ExternalIPRangerAdmissionConfig", external_ips),
        (
            "network.openshift.io/RestrictedEndpointsAdmission",
            network,
            "RestrictedEndpointsAdmissionConfig",
            endpoints,
        ),
        ("PodSecurity", "pod-security.admission.config.k8s.io/v1", "PodSecurityConfiguration", pod_security),
    ];
    let entries = plugins.map(|(name, version, kind, mut settings)| {
        settings["apiVersion"] = version.into();
        settings["kind"] = kind.into();
        (name, json!({ "configuration": settings }))
    });
    entries.into_iter().collect()
}
