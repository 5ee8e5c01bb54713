//! The claims of the service and its database.

use hostplane_api::agent_service::ClaimSpec;
use hostplane_api::quantity::amount;
use hostplane_api::views;
use hostplane_engine::patch::merge;
use hostplane_engine::{Live, Manifest, kinds};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Plan;
use crate::context::Context;
use crate::reason::Reason;

/// A claim or a template of one. Its spec is the user's, and is passed on whole.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Claim {
    pub metadata: views::Metadata,
    pub spec: Value,
}

/// The fields of that spec that are read.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Sizes {
    resources: Option<Resources>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Resources {
    requests: Amounts,
    limits: Amounts,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Amounts {
    /// A text or a number.
    storage: Value,
}

fn resources(spec: &Value) -> Option<Resources> {
    views::read::<Sizes>(spec).resources
}

/// Null if there is none.
pub fn requested_size(ClaimSpec(spec): &ClaimSpec) -> Value {
    resources(&spec.clone().into())
        .unwrap_or_default()
        .requests
        .storage
}

pub fn plan(context: &Context, plan: &mut Plan) {
    let config = &context.config;
    let component = plan.component("storage", Reason::STORAGE);
    let claims = [
        (config.filesystem_claim(), &config.spec.filesystem_storage),
        (config.database_claim(), &config.spec.database_storage),
    ];
    for (id, wanted) in claims {
        let live = context.live(&id);
        let Claim {
            spec: mut stored, ..
        } = live.map(Live::view).unwrap_or_default();
        let spec = spelled_as(wanted, &stored);
        let mut claim = Manifest::with_spec(kinds::CLAIM, &id.name, &spec);
        match live {
            Some(live) if live.is_being_deleted() => {
                component.wait_for(format!("{id} to go, since somebody has deleted it"));
            }
            // Only the requests can change, and a deleted claim must not come back for its old volume.
            Some(live) if resources(&stored).is_some() => {
                stored["resources"]["requests"] = spec["resources"]["requests"].clone();
                claim = Manifest::with_spec(kinds::CLAIM, &id.name, &stored).only_for(live);
            }
            _ => {}
        }
        component.add(claim.shared());
    }
}

/// The API server stores `1024Mi` as `1Gi`, and that is no change.
pub fn spelled_as(ClaimSpec(wanted): &ClaimSpec, stored: &Value) -> Value {
    let mut spec = Value::from(wanted.clone());
    let [ours, theirs] = [&spec, stored].map(|spec| resources(spec).unwrap_or_default());
    for (bound, ours, theirs) in [
        ("requests", ours.requests, theirs.requests),
        ("limits", ours.limits, theirs.limits),
    ] {
        let sizes = amount(&ours.storage).zip(amount(&theirs.storage));
        if sizes.is_some_and(|(ours, theirs)| (ours - theirs).abs() < 1.0) {
            merge(
                &mut spec,
                json!({ "resources": { bound: { "storage": theirs.storage } } }),
            );
        }
    }
    if !spec["resources"].is_object() {
        merge(&mut spec, json!({ "resources": { "requests": {} } }));
    }
    spec
}
