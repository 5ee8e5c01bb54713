//! The rules that a pass checks before it writes anything.

use anyhow::{Context as _, bail, ensure};
use hostplane_api::quantity::amount;
use hostplane_engine::object::is_dns_name;
use hostplane_engine::{Blocked, ObjectId, joined, kinds};

use crate::config::{
    CLAIM_PREFIX, ENABLE_IMAGE_SERVICE, FirstAnnotations, SECRET_PREFIX, UNRESTRICTED_PULLS,
    fixed_annotations,
};
use crate::context::Context;
use crate::names::{CLUSTER_BUNDLE, IMAGES, INGRESS_AUTHORITY, SERVICE, TRUSTED_BUNDLE};
use crate::plan::{PARAMETERS, must_gather_images, needs_replacing, requested_size};
use crate::reason::Reason;

type Rule = (Reason, fn(&Context) -> anyhow::Result<()>);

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

pub fn check(context: &Context) -> Result<(), Blocked> {
    first_broken(ABOUT_OTHER_OBJECTS, context).and_then(|()| check_spec(context))
}

pub fn check_spec(context: &Context) -> Result<(), Blocked> {
    first_broken(ABOUT_THE_SPEC, context)
}

/// What deserves an Event, whether or not it stops the pass.
pub fn warnings(context: &Context) -> Vec<Blocked> {
    let mut warnings: Vec<_> = small_volumes(context)
        .map(|(_, message)| Reason::STORAGE.invalid(message))
        .collect();
    if let Some(value) = context
        .config
        .annotation(UNRESTRICTED_PULLS)
        .filter(|value| *value != "true")
    {
        let message = format!(
            "annotation {UNRESTRICTED_PULLS} is {value:?}, and only \"true\" has an effect"
        );
        warnings.push(Reason("ForceInsecurePolicyInvalidValue").invalid(message));
    }
    if let Err(fault) = must_gather_images(&context.config.spec) {
        warnings
            .push(Reason::CONFIG.invalid(format!("{fault}, so the operator's own list is used")));
    }
    warnings
}

fn first_broken(rules: &[Rule], context: &Context) -> Result<(), Blocked> {
    rules
        .iter()
        .try_for_each(|(reason, rule)| rule(context).map_err(|message| reason.invalid(message)))
}

fn authorities_are_certificates(context: &Context) -> anyhow::Result<()> {
    let Some(id) = context.config.os_image_authorities() else {
        return Ok(());
    };
    let about = format!("spec.OSImageCACertRef: {id}");
    let entries = context
        .entries(&id)
        .with_context(|| format!("{about} is missing"))?;
    match Vec::from_iter(entries).as_slice() {
        [(key, text)] => hostplane_pki::bundle::check(&String::from_utf8_lossy(text))
            .with_context(|| format!("{about} must hold only PEM certificates in {key}")),
        entries => bail!(
            "{about} must have exactly one entry, and has {}",
            entries.len()
        ),
    }
}

fn fixed_annotations_stay(Context { config, .. }: &Context) -> anyhow::Result<()> {
    let recorded = FirstAnnotations::of(config.object);
    for (key, value) in fixed_annotations(config.object) {
        let first = recorded.get(&key);
        ensure!(
            value == first,
            "annotation {key} was {first:?} at first, and cannot become {value:?}"
        );
    }
    Ok(())
}

fn parameters_are_known(context: &Context) -> anyhow::Result<()> {
    let Some(id) = context.config.os_image_parameters() else {
        return Ok(());
    };
    let about = format!("spec.OSImageAdditionalParamsRef: {id}");
    let entries = context
        .entries(&id)
        .with_context(|| format!("{about} is missing"))?;
    for key in entries.keys() {
        ensure!(
            PARAMETERS.iter().any(|(_, entry)| entry == key),
            "{about} may have only headers and query_params, and has {key}"
        );
    }
    Ok(())
}

/// One that exists is let be, since it may be older than the limit.
fn new_volumes_are_large_enough(context: &Context) -> anyhow::Result<()> {
    let is_new = |holder: &ObjectId| {
        context.live(holder).is_none()
            || holder.kind == kinds::STATEFUL_SET && needs_replacing(context).is_some()
    };
    let new = small_volumes(context).filter(|(holder, _)| is_new(holder));
    let messages: Vec<_> = new.map(|(_, message)| message).collect();
    ensure!(messages.is_empty(), joined(messages));
    Ok(())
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
            let size = requested_size(spec?);
            let is_enough =
                amount(&size).is_some_and(|bytes| bytes >= f64::from(least) * f64::from(1 << 30));
            let message = format!(
                "spec.{field}.resources.requests.storage: expected at least {least}Gi, found {size}"
            );
            (!is_enough).then_some((holder, message))
        })
}

fn hosts_are_given(context: &Context) -> anyhow::Result<()> {
    let fields = [
        (SERVICE, "assistedServiceHostname"),
        (IMAGES, "imageServiceHostname"),
    ];
    for (server, field) in fields {
        ensure!(
            context.settings.is_openshift
                || context.host(server).is_some_and(|host| is_dns_name(&host)),
            "spec.ingress.{field}: plain Kubernetes needs a host name here"
        );
    }
    Ok(())
}

fn cert_manager_is_there(context: &Context) -> anyhow::Result<()> {
    ensure!(
        context.settings.is_openshift || context.observed.has_cert_manager,
        "plain Kubernetes needs cert-manager, and the cluster does not serve certificates.cert-manager.io"
    );
    Ok(())
}

fn os_images_have_a_server(Context { config, .. }: &Context) -> anyhow::Result<()> {
    ensure!(
        config.has_image_service() || config.spec.os_images.is_empty(),
        "spec.osImages: must be empty, since annotation {ENABLE_IMAGE_SERVICE} turns the image service off"
    );
    Ok(())
}

fn prefixes_make_names(Context { config, .. }: &Context) -> anyhow::Result<()> {
    let (volume, secret) = (config.image_volume(), config.key_pair().name);
    let is_label = volume.len() <= 63 && !volume.contains('.');
    for (key, name, fits) in [
        (CLAIM_PREFIX, volume, is_label),
        (SECRET_PREFIX, secret, true),
    ] {
        ensure!(
            fits && is_dns_name(&name),
            "annotation {key}: {name:?} cannot be a name; create the AgentServiceConfig again with another prefix"
        );
    }
    Ok(())
}

/// The plan would overwrite such an object.
fn references_are_not_ours(Context { config, .. }: &Context) -> anyhow::Result<()> {
    let written = [SERVICE.name, IMAGES.name, INGRESS_AUTHORITY, TRUSTED_BUNDLE];
    for id in config.references() {
        let is_ours = id.kind == kinds::CONFIG_MAP && written.contains(&id.name.as_str());
        let is_injected = id.name == CLUSTER_BUNDLE && config.mirror().as_ref() == Some(&id);
        ensure!(
            !is_ours && !is_injected,
            "the operator writes {id} itself; give yours another name"
        );
    }
    Ok(())
}
