//! The rules that a pass checks before it writes anything.

use hostplane_api::agent_service::ClaimSpec;
use hostplane_api::quantity::amount;
use hostplane_engine::object::{Fields, is_dns_name};
use hostplane_engine::{ObjectId, kinds};
use serde_json::Value;

use crate::config::{
    CLAIM_PREFIX, ENABLE_IMAGE_SERVICE, SECRET_PREFIX, UNRESTRICTED_PULLS, fixed_annotations,
};
use crate::context::Context;
use crate::names::{CLUSTER_BUNDLE, IMAGES, INGRESS_AUTHORITY, SERVICE, TRUSTED_BUNDLE};
use crate::plan::{PARAMETERS, must_gather_images, needs_replacing};
use crate::problem::{Problem, Reason};

type Rule = (Reason, fn(&Context) -> Result<(), String>);

const ABOUT_OTHER_OBJECTS: &[Rule] = &[
    (Reason::OS_IMAGES_AUTHORITIES, authorities_are_certificates),
    (Reason::IMMUTABLE_ANNOTATION, fixed_annotations_stay),
    (Reason::OS_IMAGES_PARAMETERS, parameters_are_known),
];
const ABOUT_THE_SPEC: &[Rule] = &[
    (Reason::STORAGE, new_volumes_are_large_enough),
    (Reason::INGRESS_MISSING, hosts_are_given),
    (Reason::CERTIFICATES, cert_manager_is_there),
    (Reason::OS_IMAGES_UNUSED, os_images_have_a_server),
    (Reason::CONFIG, prefixes_make_names),
    (Reason::CONFIG, references_are_not_ours),
];

pub fn check(context: &Context) -> Result<(), Problem> {
    first_broken(ABOUT_OTHER_OBJECTS, context).and_then(|()| check_spec(context))
}

pub fn check_spec(context: &Context) -> Result<(), Problem> {
    first_broken(ABOUT_THE_SPEC, context)
}

/// What deserves an Event, whether or not it stops the pass.
pub fn warnings(context: &Context) -> Vec<Problem> {
    let mut warnings: Vec<_> = small_volumes(context)
        .map(|(_, message)| Reason::STORAGE.because(message))
        .collect();
    if let Some(value) = context
        .config
        .annotation(UNRESTRICTED_PULLS)
        .filter(|value| *value != "true")
    {
        let message = format!(
            "annotation {UNRESTRICTED_PULLS} is {value:?}, and only \"true\" has an effect"
        );
        warnings.push(Reason("ForceInsecurePolicyInvalidValue").because(message));
    }
    if let Err(fault) = must_gather_images(&context.config.spec) {
        warnings
            .push(Reason::CONFIG.because(format!("{fault}, so the operator's own list is used")));
    }
    warnings
}

fn first_broken(rules: &[Rule], context: &Context) -> Result<(), Problem> {
    rules
        .iter()
        .try_for_each(|(reason, rule)| rule(context).map_err(|message| reason.because(message)))
}

fn require(holds: bool, message: impl FnOnce() -> String) -> Result<(), String> {
    holds.then_some(()).ok_or_else(message)
}

fn authorities_are_certificates(context: &Context) -> Result<(), String> {
    let Some(id) = context.config.os_image_authorities() else {
        return Ok(());
    };
    let fault = |what: &str| format!("spec.OSImageCACertRef: {id} {what}");
    match Vec::from_iter(context.entries(&id).ok_or_else(|| fault("is missing"))?).as_slice() {
        [(key, text)] => hostplane_pki::bundle::check(&String::from_utf8_lossy(text))
            .map_err(|_| fault(&format!("must hold only PEM certificates in {key}"))),
        entries => Err(fault(&format!(
            "must have exactly one entry, and has {}",
            entries.len()
        ))),
    }
}

fn fixed_annotations_stay(context: &Context) -> Result<(), String> {
    let object = context.config.object;
    fixed_annotations(object)
        .into_iter()
        .try_for_each(|(key, value)| {
            let first = object["status"]["immutableAnnotations"][key].text();
            require(value == first, || {
                format!("annotation {key} was {first:?} at first, and cannot become {value:?}")
            })
        })
}

fn parameters_are_known(context: &Context) -> Result<(), String> {
    let Some(id) = context.config.os_image_parameters() else {
        return Ok(());
    };
    let fault = |what: &str| format!("spec.OSImageAdditionalParamsRef: {id} {what}");
    context
        .entries(&id)
        .ok_or_else(|| fault("is missing"))?
        .keys()
        .try_for_each(|key| {
            let is_known = PARAMETERS.iter().any(|(_, entry)| entry == key);
            require(is_known, || {
                fault(&format!(
                    "may have only headers and query_params, and has {key}"
                ))
            })
        })
}

/// One that exists is let be, since it may be older than the limit.
fn new_volumes_are_large_enough(context: &Context) -> Result<(), String> {
    let is_new = |holder: &ObjectId| {
        context.live(holder).is_none()
            || holder.kind == kinds::STATEFUL_SET && needs_replacing(context).is_some()
    };
    let new = small_volumes(context).filter(|(holder, _)| is_new(holder));
    let messages: Vec<_> = new.map(|(_, message)| message).collect();
    require(messages.is_empty(), || messages.join("; "))
}

fn small_volumes(Context { config, .. }: &Context) -> impl Iterator<Item = (ObjectId, String)> {
    let volumes = [
        (
            "databaseStorage",
            Some(&config.spec.database_storage),
            1,
            config.database_claim(),
        ),
        (
            "filesystemStorage",
            Some(&config.spec.filesystem_storage),
            1,
            config.filesystem_claim(),
        ),
        (
            "imageStorage",
            config.spec.image_storage.as_ref(),
            10,
            kinds::STATEFUL_SET.named(IMAGES.name),
        ),
    ];
    volumes
        .into_iter()
        .filter_map(|(field, spec, least, holder)| {
            let ClaimSpec(spec) = spec?;
            let size = spec
                .get("resources")
                .map_or(&Value::Null, |resources| &resources["requests"]["storage"]);
            let is_enough =
                amount(size).is_some_and(|bytes| bytes >= f64::from(least) * f64::from(1 << 30));
            let message = format!(
                "spec.{field}.resources.requests.storage: expected at least {least}Gi, found {size}"
            );
            (!is_enough).then_some((holder, message))
        })
}

fn hosts_are_given(context: &Context) -> Result<(), String> {
    let fields = [
        (SERVICE, "assistedServiceHostname"),
        (IMAGES, "imageServiceHostname"),
    ];
    fields.into_iter().try_for_each(|(server, field)| {
        let is_given =
            context.settings.is_openshift || context.host(server).is_some_and(is_dns_name);
        require(is_given, || {
            format!("spec.ingress.{field}: plain Kubernetes needs a host name here")
        })
    })
}

fn cert_manager_is_there(context: &Context) -> Result<(), String> {
    require(
        context.settings.is_openshift || context.observed.has_cert_manager,
        || {
            "plain Kubernetes needs cert-manager, and the cluster does not serve certificates.cert-manager.io"
            .into()
        },
    )
}

fn os_images_have_a_server(Context { config, .. }: &Context) -> Result<(), String> {
    require(
        config.has_image_service() || config.spec.os_images.is_empty(),
        || {
            format!(
                "spec.osImages: must be empty, since annotation {ENABLE_IMAGE_SERVICE} turns the image service off"
            )
        },
    )
}

fn prefixes_make_names(Context { config, .. }: &Context) -> Result<(), String> {
    let (volume, secret) = (config.image_volume(), config.key_pair().name);
    let is_label = volume.len() <= 63 && !volume.contains('.');
    [(CLAIM_PREFIX, volume, is_label), (SECRET_PREFIX, secret, true)].iter().try_for_each(|(key, name, fits)| {
        require(*fits && is_dns_name(name), || {
            format!("annotation {key}: {name:?} cannot be a name; create the AgentServiceConfig again with another prefix")
        })
    })
}

/// The plan would overwrite such an object.
fn references_are_not_ours(Context { config, .. }: &Context) -> Result<(), String> {
    let written = [SERVICE.name, IMAGES.name, INGRESS_AUTHORITY, TRUSTED_BUNDLE];
    config.references().try_for_each(|id| {
        let is_ours = id.kind == kinds::CONFIG_MAP && written.contains(&id.name.as_str());
        let is_injected = id.name == CLUSTER_BUNDLE && config.mirror().as_ref() == Some(&id);
        require(!is_ours && !is_injected, || {
            format!("the operator writes {id} itself; give yours another name")
        })
    })
}
