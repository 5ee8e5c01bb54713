//! What makes a whole control plane invalid. A fault of one component holds up only that one.

use hostplane_api::FieldError;
use hostplane_api::control_plane::PlatformKind;
use hostplane_api::upkeep::{HIBERNATE, RECORDS};
use hostplane_control_plane::annotations::{self, SPREAD};
use hostplane_control_plane::limits::MEMORY_LIMITS;
use hostplane_engine::{Blocked, Live};

use super::Config;

pub fn check(config: &Config) -> Result<(), Blocked> {
    let mut errors: Vec<_> = foreign_annotations(config.object).collect();
    if config.is(PlatformKind::Gcp) {
        errors.push(FieldError::new(
            "spec.platform.type",
            "GCP is not implemented",
        ));
    }
    errors.extend(hostplane_api::providers::KubeVirtCredentials::of(config.object.json()).err());
    if !errors.is_empty() {
        return Err(Blocked::from(errors));
    }
    crate::publishing::check(config)?;
    crate::components::api_server::check(config)
}

fn foreign_annotations(object: &Live) -> impl Iterator<Item = FieldError> {
    let keys = object.annotations().into_keys();
    keys.filter(|key| {
        key.starts_with(annotations::PREFIX)
            && ![HIBERNATE, MEMORY_LIMITS, SPREAD].contains(&key.as_str())
            && !RECORDS.contains(&key.as_str())
    })
    .map(|key| {
        FieldError::new(
            annotations::field(&key),
            "only a Kubernetes control plane has this setting",
        )
    })
}
