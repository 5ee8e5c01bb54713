//! The image service, which downloads boot images and fits them to each InfraEnv.

use hostplane_api::TlsProfile;
use hostplane_engine::finalizer::Finalizer;
use hostplane_engine::object::Fields;
use hostplane_engine::patch::without_empty_fields;
use hostplane_engine::{Manifest, ObjectId, kinds};
use serde_json::{Map, Value, json};

use super::Plan;
use super::configuration::{base_url, os_images, serving_variables};
use super::pod::{Container, server_workload, source};
use super::publishing::awaited_host;
use super::storage::spelled_as;
use crate::checksum::checksum;
use crate::config::SKIP_VERIFY;
use crate::context::Context;
use crate::names::{IMAGES, SERVICE, agent_install};
use crate::problem::Reason;

pub const FINALIZER: Finalizer =
    Finalizer("assisted-image-service.agent-install.openshift.io/ai-deprovision");
/// A variable, and the entry of the user's Secret that it comes from.
pub const PARAMETERS: [(&str, &str); 2] = [
    ("OS_IMAGES_REQUEST_HEADERS", "headers"),
    ("OS_IMAGES_REQUEST_QUERY_PARAMS", "query_params"),
];
pub const INJECT_SERVICE_AUTHORITY: &str = "service.beta.openshift.io/inject-cabundle";

const ACCOUNT: &str = "image-service-account";
const SERVICE_AUTHORITY: &str = "image-service-authority";

pub fn plan(context: &Context, tls: Option<&TlsProfile>, plan: &mut Plan) {
    plan.add(
        ACCOUNT,
        Reason::IMAGES_ACCOUNT,
        Manifest::new(kinds::SERVICE_ACCOUNT, IMAGES.name, json!({})).shared(),
    );
    if context.settings.is_openshift {
        let request =
            json!({ "metadata": { "annotations": { INJECT_SERVICE_AUTHORITY: "true" } } });
        plan.add(
            SERVICE_AUTHORITY,
            Reason::CONFIG,
            Manifest::new(kinds::CONFIG_MAP, IMAGES.name, request).shared(),
        );
    }
    let needs = plan.present(&[ACCOUNT, SERVICE_AUTHORITY]);
    let component = plan.add(
        "image-service-pod",
        Reason::IMAGES_STATEFUL_SET,
        stateful_set(context, tls),
    );
    component.needs = needs;
    component
        .unwanted
        .push(kinds::DEPLOYMENT.named(IMAGES.name));
    if live(context).is_some_and(Fields::is_being_deleted) || needs_replacing(context).is_some() {
        component.wait_for(format!("the old StatefulSet {} to go", IMAGES.name));
    } else if context.host(IMAGES).is_none() {
        component.wait_for(awaited_host(IMAGES));
    }
}

/// The StatefulSet, if its claim template is not the spec's. Kubernetes cannot change one.
pub fn needs_replacing<'a>(context: &'a Context) -> Option<&'a Value> {
    let essence = |template: &Value| {
        let mut spec = without_empty_fields(&template["spec"]);
        spec["volumeMode"] = spec["volumeMode"].as_str().unwrap_or("Filesystem").into();
        // An empty class means none, and not the default.
        (
            template.name().to_owned(),
            template["spec"]["storageClassName"].clone(),
            spec,
        )
    };
    let live = live(context).filter(|live| !live.is_being_deleted())?;
    let stored = live["spec"]["volumeClaimTemplates"]
        .items()
        .iter()
        .map(essence);
    stored
        .ne(claim_template(context).as_ref().map(essence))
        .then_some(live)
}

fn live<'a>(context: &'a Context) -> Option<&'a Value> {
    context.live(&kinds::STATEFUL_SET.named(IMAGES.name))
}

fn claim_template(context: &Context) -> Option<Value> {
    let stored = live(context).map_or(&Value::Null, |live| {
        &live["spec"]["volumeClaimTemplates"][0]["spec"]
    });
    let spec = spelled_as(context.config.spec.image_storage.as_ref()?, stored);
    Some(json!({ "metadata": { "name": context.config.image_volume() }, "spec": spec }))
}

fn stateful_set(context: &Context, tls: Option<&TlsProfile>) -> Manifest {
    let config = &context.config;
    let mut spec = server_workload(
        IMAGES,
        IMAGES.name,
        context.settings,
        vec![container(context, tls)],
    );
    spec["podManagementPolicy"] = "Parallel".into();
    if let Some(template) = claim_template(context) {
        spec["volumeClaimTemplates"] = json!([template]);
    }
    let hash = |(key, id): (&str, Option<ObjectId>)| {
        Some((key.into(), checksum(&context.entries(&id?)?).into()))
    };
    let sources = [
        (
            agent_install!("os-images-ca-hash"),
            config.os_image_authorities(),
        ),
        (
            agent_install!("os-images-additional-params-config-hash"),
            config.os_image_parameters(),
        ),
    ];
    let hashes: Map<_, _> = sources.into_iter().filter_map(hash).collect();
    // Only on the template does a change restart the pod.
    spec["template"]["metadata"]["annotations"] = hashes.clone().into();
    let metadata = json!({ "annotations": hashes, "finalizers": [FINALIZER.0] });
    Manifest::new(
        kinds::STATEFUL_SET,
        IMAGES.name,
        json!({ "metadata": metadata, "spec": spec }),
    )
}

fn container(context: &Context, tls: Option<&TlsProfile>) -> Container {
    let (config, settings) = (&context.config, context.settings);
    let mut container = Container::serving(
        IMAGES,
        &settings.images.image_service,
        settings,
        ["/health", "/live"],
    );
    container.request("100m", "400Mi");
    container.variable("LISTEN_PORT", IMAGES.port);
    container.variable("RHCOS_VERSIONS", os_images(context));
    container.variable("IMAGE_SERVICE_BASE_URL", base_url(context, IMAGES));
    container.variable(
        "ASSISTED_SERVICE_HOST",
        format!(
            "{}.{}.svc:{}",
            SERVICE.name, settings.namespace, SERVICE.port
        ),
    );
    container.variable(
        "ASSISTED_SERVICE_SCHEME",
        if tls.is_some() { "https" } else { "http" },
    );
    container.variable(
        "INSECURE_SKIP_VERIFY",
        config.annotation(SKIP_VERIFY).unwrap_or("false"),
    );
    settings
        .proxy
        .iter()
        .for_each(|(name, value)| container.variable(name, value));

    let scratch = || json!({ "emptyDir": {} });
    let data = if config.spec.image_storage.is_some() {
        Value::Null
    } else {
        scratch()
    };
    container.mount(&config.image_volume(), "/data", data);
    container.variable("DATA_DIR", "/data");
    container.mount("data-temp-volume", "/data_temp", scratch());
    container.variable("DATA_TEMP_DIR", "/data_temp");

    if let Some(tls) = tls {
        let (own, trusted) = ("/etc/image-service/certs", "/etc/image-service/ca-bundle");
        container.mount("tls-certs", own, source(&kinds::SECRET.named(IMAGES.name)));
        serving_variables(tls, own)
            .iter()
            .for_each(|(name, value)| container.variable(name, value));
        container.mount(
            "service-cabundle",
            trusted,
            source(&kinds::CONFIG_MAP.named(IMAGES.name)),
        );
        container.variable("HTTPS_CA_FILE", format!("{trusted}/service-ca.crt"));
        container.variable("HTTP_LISTEN_PORT", IMAGES.http_port);
    }
    if let Some(id) = config.os_image_authorities() {
        let folder = "/etc/image-service/os-images-ca-bundle";
        let file = context
            .entries(&id)
            .unwrap_or_default()
            .into_keys()
            .next()
            .unwrap_or_default();
        container.mount("os-images-ca-bundle", folder, source(&id));
        container.variable(
            "OS_IMAGE_DOWNLOAD_TRUSTED_CA_FILE",
            format!("{folder}/{file}"),
        );
    }
    if let Some(id) = config.os_image_parameters() {
        let entries = context.entries(&id).unwrap_or_default();
        for (variable, key) in PARAMETERS
            .into_iter()
            .filter(|(_, key)| entries.contains_key(*key))
        {
            container.secret_variable(variable, &id, key);
        }
    }
    container
}
