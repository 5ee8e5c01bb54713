//! How a HostedCluster is published. `spec.services` cannot change, so an annotation may take its place.

use std::collections::BTreeSet;

use hostplane_api::FieldError;
use hostplane_api::control_plane::{PublishedService, PublishingMethod};
use hostplane_api::hosted_cluster::Spec;
use hostplane_api::upkeep::SERVICES;
use hostplane_control_plane::annotations::exposure::overriding_services;
use hostplane_control_plane::annotations::field;
use hostplane_control_plane::checks::require;
use hostplane_engine::{Blocked, Live, joined, to_json};
use hostplane_release::Profile;

use crate::plan::with_fields_renamed;

/// With the services that count.
pub fn spec_of(hosted: &Live) -> Result<Spec, FieldError> {
    overridden(Spec::of(hosted.json())?, hosted)
}

pub fn overridden(mut spec: Spec, hosted: &Live) -> Result<Spec, FieldError> {
    let Some(services) = overriding_services(hosted)? else {
        return Ok(spec);
    };
    require(
        Profile::of(&spec.release.image) == Profile::Kubernetes,
        &field(SERVICES),
        "it is for Kubernetes, and not for OpenShift",
    )?;
    // Admission has judged the spec by which services it publishes.
    let wanted = published(&spec.services);
    require(
        published(&services) == wanted,
        &field(SERVICES),
        format!(
            "expected the services that spec.services publishes: {}",
            joined(&wanted)
        ),
    )?;
    spec.services = services;
    Ok(spec)
}

fn published(services: &[PublishedService]) -> BTreeSet<String> {
    let all = services
        .iter()
        .filter(|one| one.strategy.method != PublishingMethod::None);
    all.filter_map(|one| to_json(&one.service).as_str().map(Into::into))
        .collect()
}

/// The control plane's verdict, which knows the annotation's content as its `spec.services`.
pub fn blame(hosted: &Live, invalid: Blocked) -> Blocked {
    if hosted.annotation(SERVICES).is_none() {
        return invalid;
    }
    with_fields_renamed(invalid, |name| {
        Some(field(SERVICES) + name.strip_prefix("spec.services")?)
    })
}
