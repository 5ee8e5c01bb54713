//! The KubeAPIServerConfig, which holds all settings of OpenShift's kube-apiserver.

use hostplane_api::control_plane::PlatformKind;
use hostplane_engine::object::Fields;
use serde_json::{Value, json};

use super::arguments;
use super::folders::{self, OAUTH_METADATA, PRIVATE_SERVER, SERVER, TOKEN_SIGNER};
use crate::components::openshift_config::{internal_registry, no_audit_section, serving, zeros};
use crate::config::Config;

const LOCAL_ORIGINS: [&str; 2] = [r"//127\.0\.0\.1(:|$)", "//localhost(:|$)"];

pub fn new(config: &Config) -> anyhow::Result<Value> {
    let gates = config.feature_gates()?;
    let setting = |path: &str| config.field(&format!("configuration.{path}"));
    let origins = setting("apiServer.additionalCORSAllowedOrigins")
        .items()
        .iter()
        .map(Value::text);
    let services: Vec<_> = config
        .network
        .services
        .iter()
        .map(ToString::to_string)
        .collect();
    let domain = if config.is(PlatformKind::IbmCloud) {
        config.spec.dns.base_domain.clone()
    } else {
        config.base_domain()
    };

    let mut file = json!({
        "apiVersion": "kubecontrolplane.config.openshift.io/v1",
        "kind": "KubeAPIServerConfig",
        // Flags take the place of these four.
        "aggregatorConfig": { "proxyClientInfo": {} },
        "auditConfig": no_audit_section(),
        "kubeClientConfig": { "connectionOverrides": zeros(&["burst", "qps"]) },
        "kubeletClientInfo": zeros(&["port"]),
    });
    file["admission"]["pluginConfig"] = admission(config, &gates);
    file["apiServerArguments"] = arguments::all(config, gates)?;
    if matches!(
        setting("authentication.type").text(),
        "" | "IntegratedOAuth"
    ) {
        file["authConfig"]["oauthMetadataFile"] = OAUTH_METADATA.path().into();
    }
    file["consolePublicURL"] = format!("https://console-openshift-console.{domain}").into();
    file["corsAllowedOrigins"] = LOCAL_ORIGINS.into_iter().chain(origins).collect();
    file["imagePolicyConfig"] = json!({
        "internalRegistryHostname": internal_registry(config),
        "externalRegistryHostnames": setting("image.externalRegistryHostnames"),
    });
    file["projectConfig"]["defaultNodeSelector"] = setting("scheduler.defaultNodeSelector").clone();
    file["serviceAccountPublicKeyFiles"] = vec![TOKEN_SIGNER.path()].into();
    file["servicesSubnet"] = services.join(",").into();
    file["servingInfo"] = serving_info(config);
    Ok(hostplane_api::without_nulls(file))
}

fn serving_info(config: &Config) -> Value {
    let users = config
        .spec
        .configuration
        .api_server
        .serving_certs
        .named_certificates
        .iter()
        .enumerate();
    let users = users.map(|(index, certificate)| {
        let file = |extension| format!("{}/tls.{extension}", folders::named_certificate(index));
        json!({ "names": certificate.names, "certFile": file("crt"), "keyFile": file("key") })
    });
    let private =
        json!({ "certFile": PRIVATE_SERVER.path(), "keyFile": PRIVATE_SERVER.key_path() });
    let mut info = serving(config, &SERVER.folder());
    info["bindAddress"] = format!("0.0.0.0:{}", config.network.api_port).into();
    info["bindNetwork"] = "tcp4".into();
    info["namedCertificates"] = users.chain([private]).collect();
    info
}

fn admission(config: &Config, gates: &[String]) -> Value {
    let external = config.field("configuration.network.externalIP");
    let ranges = |list: &str, sign: &'static str| {
        external["policy"][list]
            .items()
            .iter()
            .map(move |range| format!("{sign}{}", range.text()))
    };
    let external_ips = json!({
        "externalIPNetworkCIDRs": ranges("rejectedCIDRs", "!").chain(ranges("allowedCIDRs", "")).collect::<Value>(),
        "allowIngressIP": !external["autoAssignCIDRs"].items().is_empty(),
    });
    let internal = config
        .network
        .pods
        .iter()
        .chain(&config.network.services)
        .map(ToString::to_string);
    let endpoints = json!({ "restrictedCIDRs": internal.collect::<Value>() });

    let builds = "system:serviceaccount:openshift-infra:build-controller";
    let mut pod_security = json!({ "exemptions": { "usernames": [builds] } });
    let is_enforced = gates
        .iter()
        .any(|gate| gate == "OpenShiftPodSecurityAdmission=true");
    for (mode, is_strict) in [("enforce", is_enforced), ("audit", true), ("warn", true)] {
        pod_security["defaults"][mode] = if is_strict {
            "restricted"
        } else {
            "privileged"
        }
        .into();
        pod_security["defaults"][format!("{mode}-version")] = "latest".into();
    }

    let network = "network.openshift.io/v1";
    let plugins = [
        (
            "network.openshift.io/ExternalIPRanger",
            network,
            "ExternalIPRangerAdmissionConfig",
            external_ips,
        ),
        (
            "network.openshift.io/RestrictedEndpointsAdmission",
            network,
            "RestrictedEndpointsAdmissionConfig",
            endpoints,
        ),
        (
            "PodSecurity",
            "pod-security.admission.config.k8s.io/v1",
            "PodSecurityConfiguration",
            pod_security,
        ),
    ];
    let entries = plugins.map(|(name, version, kind, mut settings)| {
        settings["apiVersion"] = version.into();
        settings["kind"] = kind.into();
        (name, json!({ "configuration": settings }))
    });
    entries.into_iter().collect()
}
