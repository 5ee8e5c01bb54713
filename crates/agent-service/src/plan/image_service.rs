//! The image service, which downloads boot images and fits them to each InfraEnv.

use hostplane_api::TlsProfile;
use hostplane_api::views::{self, Labels};
use hostplane_engine::patch::{merge, without_empty_fields};
use hostplane_engine::{Live, Manifest, ObjectId, Patch, kinds};
use hostplane_objects::{Container, Volume, Workload, literal};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Plan;
use super::configuration::{base_url, os_images, serving_variables};
use super::pod::{server_pod, serving};
use super::publishing::awaited_host;
use super::storage::{Claim, spelled_as};
use crate::checksum::checksum;
use crate::config::SKIP_VERIFY;
use crate::context::Context;
use crate::names::{IMAGES, SERVICE, agent_install};
use crate::reason::Reason;

pub const FINALIZER: &str = "assisted-image-service.agent-install.openshift.io/ai-deprovision";
/// A variable, and the entry of the user's Secret that it comes from.
pub const PARAMETERS: [(&str, &str); 2] = [
    ("OS_IMAGES_REQUEST_HEADERS", "headers"),
    ("OS_IMAGES_REQUEST_QUERY_PARAMS", "query_params"),
];
pub const INJECT_SERVICE_AUTHORITY: &str = "service.beta.openshift.io/inject-cabundle";

const ACCOUNT: &str = "image-service-account";
const SERVICE_AUTHORITY: &str = "image-service-authority";

#[derive(Default, Deserialize)]
#[serde(default)]
struct StatefulSet {
    spec: Templates,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Templates {
    volume_claim_templates: Vec<Claim>,
}

/// The fields of a claim's spec for which empty and absent are not simply the same.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Defaulted {
    /// An empty class means none, and not the default.
    storage_class_name: Option<String>,
    volume_mode: Option<String>,
}

pub fn plan(context: &Context, tls: Option<&TlsProfile>, plan: &mut Plan) {
    plan.add(
        ACCOUNT,
        Reason::IMAGES_ACCOUNT,
        Manifest::empty(kinds::SERVICE_ACCOUNT, IMAGES.name).shared(),
    );
    if context.settings.is_openshift {
        let request = Manifest::empty(kinds::CONFIG_MAP, IMAGES.name)
            .annotation(INJECT_SERVICE_AUTHORITY, "true");
        plan.add(SERVICE_AUTHORITY, Reason::CONFIG, request.shared());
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
    if live(context).is_some_and(Live::is_being_deleted) || needs_replacing(context).is_some() {
        component.wait_for(format!("the old StatefulSet {} to go", IMAGES.name));
    } else if context.host(IMAGES).is_none() {
        component.wait_for(awaited_host(IMAGES));
    }
}

/// The StatefulSet, if its claim template is not the spec's. Kubernetes cannot change one.
pub fn needs_replacing<'a>(context: &'a Context) -> Option<&'a Live> {
    let essence = |name: String, spec: &Value| {
        let Defaulted {
            storage_class_name,
            volume_mode,
        } = views::read(spec);
        let (mut spec, mode) = (without_empty_fields(spec), volume_mode.as_deref());
        merge(
            &mut spec,
            json!({ "volumeMode": mode.unwrap_or("Filesystem") }),
        );
        (name, storage_class_name, spec)
    };
    let live = live(context).filter(|live| !live.is_being_deleted())?;
    let stored = stored_templates(context).into_iter();
    let wanted = claim_spec(context).map(|spec| essence(context.config.image_volume(), &spec));
    stored
        .map(|claim| essence(claim.metadata.name, &claim.spec))
        .ne(wanted)
        .then_some(live)
}

fn live<'a>(context: &'a Context) -> Option<&'a Live> {
    context.live(&kinds::STATEFUL_SET.named(IMAGES.name))
}

fn stored_templates(context: &Context) -> Vec<Claim> {
    let set: StatefulSet = live(context).map(Live::view).unwrap_or_default();
    set.spec.volume_claim_templates
}

fn claim_spec(context: &Context) -> Option<Value> {
    let wanted = context.config.spec.image_storage.as_ref()?;
    let stored = stored_templates(context).into_iter().next();
    Some(spelled_as(wanted, &stored.unwrap_or_default().spec))
}

fn stateful_set(context: &Context, tls: Option<&TlsProfile>) -> Manifest {
    let config = &context.config;
    let hash =
        |(key, id): (&str, Option<ObjectId>)| Some((key.into(), checksum(&context.entries(&id?)?)));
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
    let hashes: Labels = sources.into_iter().filter_map(hash).collect();
    let mut fields = Patch::new()
        .annotations(&hashes)
        .finalizers(&[FINALIZER.into()]);
    if let Some(spec) = claim_spec(context) {
        // The user's spec may have fields that the builder's type lacks.
        let template = json!({ "metadata": { "name": config.image_volume() }, "spec": spec });
        fields = fields.spec(&json!({ "volumeClaimTemplates": [template] }));
    }
    let mut pod = server_pod(container(context, tls), IMAGES.name, context.settings);
    // Only on the template does a change restart the pod.
    pod.metadata.annotations = Some(hashes);
    let set = Workload::stateful_set(IMAGES.name, pod).select("app", IMAGES.name);
    set.replicas(1).parallel().finish().set(fields)
}

fn container(context: &Context, tls: Option<&TlsProfile>) -> Container {
    let (config, settings) = (&context.config, context.settings);
    let data = match config.spec.image_storage {
        Some(_) => Volume::existing(&config.image_volume()),
        None => Volume::empty(&config.image_volume()),
    };
    let service = format!(
        "{}.{}.svc:{}",
        SERVICE.name, settings.namespace, SERVICE.port
    );
    serving(
        IMAGES,
        &settings.images.image_service,
        settings,
        ["/health", "/live"],
    )
    .requests("100m", "400Mi")
    .env("LISTEN_PORT", IMAGES.port)
    .env("RHCOS_VERSIONS", literal(&os_images(context)))
    .env(
        "IMAGE_SERVICE_BASE_URL",
        literal(&base_url(context, IMAGES)),
    )
    .env("ASSISTED_SERVICE_HOST", service)
    .env(
        "ASSISTED_SERVICE_SCHEME",
        if tls.is_some() { "https" } else { "http" },
    )
    .env(
        "INSECURE_SKIP_VERIFY",
        literal(config.annotation(SKIP_VERIFY).unwrap_or("false")),
    )
    .env_list(
        settings
            .proxy
            .iter()
            .map(|(name, value)| (*name, literal(value))),
    )
    .mount(data, "/data")
    .env("DATA_DIR", "/data")
    .mount(Volume::empty("data-temp-volume"), "/data_temp")
    .env("DATA_TEMP_DIR", "/data_temp")
    .with(tls, |container, tls| {
        let (own, trusted) = ("/etc/image-service/certs", "/etc/image-service/ca-bundle");
        container
            .mount(Volume::secret(IMAGES.name).named("tls-certs"), own)
            .env_list(serving_variables(tls, own))
            .mount(
                Volume::config_map(IMAGES.name).named("service-cabundle"),
                trusted,
            )
            .env("HTTPS_CA_FILE", format!("{trusted}/service-ca.crt"))
            .env("HTTP_LISTEN_PORT", IMAGES.http_port)
    })
    .with(config.os_image_authorities(), |container, id| {
        let folder = "/etc/image-service/os-images-ca-bundle";
        let mut files = context.entries(&id).unwrap_or_default().into_keys();
        let file = files.next().unwrap_or_default();
        container
            .mount(Volume::of(&id).named("os-images-ca-bundle"), folder)
            .env(
                "OS_IMAGE_DOWNLOAD_TRUSTED_CA_FILE",
                format!("{folder}/{file}"),
            )
    })
    .with(config.os_image_parameters(), |container, id| {
        let entries = context.entries(&id).unwrap_or_default();
        let given = PARAMETERS
            .into_iter()
            .filter(|(_, key)| entries.contains_key(*key));
        container.with(given, |container, (variable, key)| {
            container.env_secret(variable, &id.name, key)
        })
    })
}
