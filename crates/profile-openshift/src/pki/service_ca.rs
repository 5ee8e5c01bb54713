//! The management cluster's service-ca, which signs a Secret for each Service that asks for one.

use hostplane_engine::{Desired, Live, Patch, kinds};

use crate::component::Parts;
use crate::config::{Capability, Config};

pub const NODE_TUNING: &str = "node-tuning-operator";

pub const REQUESTS: [&str; 2] = [
    "service.alpha.openshift.io/serving-cert-secret-name",
    "service.beta.openshift.io/serving-cert-secret-name",
];
pub const ORIGINS: [&str; 2] = [
    "service.alpha.openshift.io/originating-service-name",
    "service.beta.openshift.io/originating-service-name",
];

pub fn is_asked_by(config: &Config, service: &str) -> bool {
    config
        .live
        .get(&kinds::SERVICE.named(service))
        .is_some_and(|service| has_any(&service, REQUESTS))
}

pub fn made(secret: &Live) -> bool {
    has_any(secret, ORIGINS)
}

/// Older releases had this Service ask, and nobody else takes the request back.
pub fn release_node_tuning(config: &Config, parts: &mut Parts) {
    if config.has(Capability::NodeTuning) && is_asked_by(config, NODE_TUNING) {
        let patch = REQUESTS
            .iter()
            .fold(Patch::new(), |patch, key| patch.annotation(key, None));
        let service = Desired::if_present(kinds::SERVICE.named(NODE_TUNING));
        parts.actions.push(service.always(patch));
    }
}

fn has_any(object: &Live, annotations: [&str; 2]) -> bool {
    annotations
        .iter()
        .any(|key| object.annotation(key).is_some())
}
