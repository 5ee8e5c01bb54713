//! The ConfigMap from which the service takes its environment.

use std::collections::BTreeMap;

use hostplane_api::agent_service::Spec;
use hostplane_api::{FieldError, TlsProfile};
use hostplane_engine::{Data, Manifest, kinds, to_json};
use serde::Serialize;

use super::Plan;
use super::publishing::awaited_host;
use super::service::{INGRESS_AUTHORITY_FOLDER, TLS_FOLDER};
use super::trust::{self, Trust};
use crate::config::UNRESTRICTED_PULLS;
use crate::context::Context;
use crate::names::{BUNDLE_ENTRY, IMAGES, SERVICE, Server};
use crate::reason::Reason;

pub const NAME: &str = "configuration";

const FIXED: [(&str, &str); 22] = [
    // Where state lives.
    ("DEPLOY_TARGET", "k8s"),
    ("ENABLE_KUBE_API", "True"),
    ("STORAGE", "filesystem"),
    ("ISO_WORKSPACE_BASE_DIR", "/data"),
    ("CREATE_S3_BUCKET", "False"),
    ("S3_USE_SSL", "false"),
    // Whom it trusts.
    ("AUTH_TYPE", "local"),
    (
        "JWKS_URL",
        "https://api.openshift.com/.well-known/jwks.json",
    ),
    ("SKIP_CERT_VERIFICATION", "False"),
    ("INSTALL_RH_CA", "false"),
    ("REGISTRY_CREDS", ""),
    // How it installs.
    ("INSTALL_INVOKER", "assisted-installer-operator"),
    ("ISO_IMAGE_TYPE", "minimal-iso"),
    ("BASE_DNS_DOMAINS", ""),
    ("CHECK_CLUSTER_VERSION", "True"),
    ("ENABLE_AUTO_ASSIGN", "True"),
    ("ENABLE_SINGLE_NODE_DNSMASQ", "True"),
    ("IPV6_SUPPORT", "True"),
    // What it reports.
    ("LOG_LEVEL", "info"),
    ("LOG_FORMAT", "text"),
    ("ENABLE_DATA_COLLECTION", "True"),
    (
        "DATA_UPLOAD_ENDPOINT",
        "https://console.redhat.com/api/ingress/v1/upload",
    ),
];

pub fn plan(context: &Context, tls: Option<&TlsProfile>, trust: &Trust, plan: &mut Plan) -> Data {
    let data = entries(context, tls, trust);
    let config_map = Manifest::with_data(kinds::CONFIG_MAP, SERVICE.name, &data);
    let needs = plan.present(&[trust::MIRROR]);
    let component = plan.add(NAME, Reason::CONFIG, config_map);
    component.needs = needs;
    let mut servers = context.config.servers().iter().copied();
    if let Some(server) = servers.find(|server| context.host(*server).is_none()) {
        component.wait_for(awaited_host(server));
    }
    data
}

fn entries(context: &Context, tls: Option<&TlsProfile>, trust: &Trust) -> Data {
    let (config, settings) = (&context.config, context.settings);
    let images = &settings.images;
    let distribution = settings
        .distribution
        .as_ref()
        .or(context.observed.distribution.as_ref());
    let authority = if settings.is_openshift {
        BUNDLE_ENTRY
    } else {
        "ca.crt"
    };
    let must_gather = must_gather_images(&config.spec).ok().flatten();
    let mut entries = vec![
        ("NAMESPACE", settings.namespace.clone()),
        ("SERVICE_BASE_URL", base_url(context, SERVICE)),
        (
            "SERVICE_CA_CERT_PATH",
            format!("{INGRESS_AUTHORITY_FOLDER}/{authority}"),
        ),
        (
            "ENABLE_IMAGE_SERVICE",
            config.has_image_service().to_string(),
        ),
        (
            "IMAGE_SERVICE_BASE_URL",
            if config.has_image_service() {
                base_url(context, IMAGES)
            } else {
                String::new()
            },
        ),
        ("SELF_VERSION", images.service.clone()),
        ("AGENT_DOCKER_IMAGE", images.agent.clone()),
        ("CONTROLLER_IMAGE", images.controller.clone()),
        ("INSTALLER_IMAGE", images.installer.clone()),
        ("OS_IMAGES", os_images(context)),
        (
            "MUST_GATHER_IMAGES",
            must_gather.unwrap_or_else(|| settings.must_gather_images.clone()),
        ),
        (
            "PUBLIC_CONTAINER_REGISTRIES",
            public_registries(&config.spec, trust),
        ),
        ("HW_VALIDATOR_REQUIREMENTS", super::hardware::requirements()),
        (
            "HOST_STAGE_WAITING_FOR_CONTROL_PLANE_TIMEOUT",
            settings.control_plane_timeout.clone(),
        ),
        ("EVENT_RATE_LIMITS", String::new()),
        (
            "DEPLOYMENT_TYPE",
            distribution
                .map_or("Operator", |product| &product.name)
                .into(),
        ),
        (
            "DEPLOYMENT_VERSION",
            distribution
                .map_or(&images.service, |product| &product.version)
                .clone(),
        ),
    ];
    entries.extend(FIXED.map(|(key, value)| (key, value.into())));
    entries.extend(settings.proxy.iter().cloned());
    if let Some(tls) = tls {
        entries.push(("SERVE_HTTPS", "True".into()));
        entries.extend(serving_variables(tls, TLS_FOLDER));
    }
    if config.annotation(UNRESTRICTED_PULLS) == Some("true") {
        entries.push(("FORCE_INSECURE_POLICY_JSON", "true".into()));
    }
    entries
        .into_iter()
        .map(|(key, value)| (key.into(), value.into()))
        .collect()
}

/// For a server whose certificate is in `folder`.
pub fn serving_variables(tls: &TlsProfile, folder: &str) -> [(&'static str, String); 4] {
    [
        ("HTTPS_CERT_FILE", format!("{folder}/tls.crt")),
        ("HTTPS_KEY_FILE", format!("{folder}/tls.key")),
        ("TLS_MIN_VERSION", tls.min_version.into()),
        ("TLS_CIPHER_SUITES", tls.cipher_suites.join(",")),
    ]
}

pub fn base_url(context: &Context, server: Server) -> String {
    format!("https://{}", context.host(server).unwrap_or_default())
}

/// As the two servers read it.
#[derive(Serialize)]
struct OsImage<'a> {
    openshift_version: &'a str,
    cpu_architecture: &'a str,
    version: &'a str,
    url: &'a str,
}

pub fn os_images(
    Context {
        config, settings, ..
    }: &Context,
) -> String {
    let own = config.spec.os_images.iter().map(|image| OsImage {
        openshift_version: &image.openshift_version,
        cpu_architecture: &image.cpu_architecture,
        version: &image.version,
        url: &image.url,
    });
    match &settings.os_images {
        Some(usual) if config.has_image_service() && own.len() == 0 => usual.clone(),
        _ => to_json(&Vec::from_iter(own)).to_string(),
    }
}

/// As JSON, by `VERSION-ARCHITECTURE`, or by `MAJOR.MINOR` for an image without an architecture.
pub fn must_gather_images(spec: &Spec) -> Result<Option<String>, FieldError> {
    let mut by_version = BTreeMap::<_, BTreeMap<_, _>>::new();
    for (index, image) in spec.must_gather_images.iter().enumerate() {
        let version = &image.openshift_version;
        let key = match (image.cpu_architecture.as_str(), major_and_minor(version)) {
            ("", Some((major, minor))) => format!("{major}.{minor}"),
            ("", None) => {
                let field = format!("spec.mustGatherImages[{index}].openshiftVersion");
                return Err(FieldError::new(field, format!("{version:?} is no version")));
            }
            (architecture, _) => format!("{version}-{architecture}"),
        };
        by_version
            .entry(key)
            .or_default()
            .insert(&image.name, &image.url);
    }
    Ok((!by_version.is_empty()).then(|| to_json(&by_version).to_string()))
}

fn major_and_minor(version: &str) -> Option<(u32, u32)> {
    let mut numbers = version
        .trim_start_matches('v')
        .split(['.', '-', '+'])
        .map(|part| part.parse().ok());
    numbers.next()?.zip(numbers.next()?)
}

fn public_registries(spec: &Spec, trust: &Trust) -> String {
    let mut hosts = vec!["quay.io", "registry.ci.openshift.org"];
    for host in trust
        .mirrored_hosts
        .iter()
        .chain(&spec.unauthenticated_registries)
    {
        if !hosts.contains(&host.as_str()) {
            hosts.push(host);
        }
    }
    hosts.join(",")
}
