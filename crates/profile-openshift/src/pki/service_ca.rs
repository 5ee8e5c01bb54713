//! The management cluster's service-ca, which signs a Secret for each Service that asks for one.

use hostplane_engine::kinds;
use hostplane_engine::object::Fields;
use serde_json::{Value, json};

use crate::component::{Action, Parts};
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

pub fn made(secret: &Value) -> bool {
    has_any(secret, ORIGINS)
}

/// Older releases had this Service ask, and nobody else takes the request back.
pub fn release_node_tuning(config: &Config, parts: &mut Parts) {
    if config.has(Capability::NodeTuning) && is_asked_by(config, NODE_TUNING) {
        let patch =
            json!({ "metadata": { "annotations": { REQUESTS[0]: null, REQUESTS[1]: null } } });
        parts
            .actions
            .push(Action::Patch(kinds::SERVICE.named(NODE_TUNING), patch));
    }
}

fn has_any(object: &Value, annotations: [&str; 2]) -> bool {
    annotations
        .iter()
        .any(|key| object.annotation(key).is_some())
}
