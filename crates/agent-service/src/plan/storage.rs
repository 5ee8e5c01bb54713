//! The claims of the service and its database.

use hostplane_api::agent_service::ClaimSpec;
use hostplane_api::quantity::amount;
use hostplane_engine::object::Fields;
use hostplane_engine::{Manifest, kinds};
use serde_json::{Value, json};

use super::Plan;
use crate::context::Context;
use crate::problem::Reason;

pub fn plan(context: &Context, plan: &mut Plan) {
    let config = &context.config;
    let component = plan.component("storage", Reason::STORAGE);
    let claims = [
        (config.filesystem_claim(), &config.spec.filesystem_storage),
        (config.database_claim(), &config.spec.database_storage),
    ];
    for (id, wanted) in claims {
        let live = context.live(&id).unwrap_or(&Value::Null);
        let mut body = json!({ "spec": spelled_as(wanted, &live["spec"]) });
        if live.is_being_deleted() {
            component.wait_for(format!("{id} to go, since somebody has deleted it"));
        } else if live["spec"]["resources"].is_object() {
            // Only the requests can change. The uid keeps a deleted claim from coming back for its old volume.
            let requests = body["spec"]["resources"]["requests"].take();
            body = json!({ "metadata": { "uid": live.uid() }, "spec": live["spec"] });
            body["spec"]["resources"]["requests"] = requests;
        }
        component.add(Manifest::new(kinds::CLAIM, &id.name, body).shared());
    }
}

/// The API server stores `1024Mi` as `1Gi`, and that is no change.
pub fn spelled_as(ClaimSpec(wanted): &ClaimSpec, live: &Value) -> Value {
    let mut spec = Value::from(wanted.clone());
    for bound in ["requests", "limits"] {
        let stored = &live["resources"][bound]["storage"];
        if let Some(size) = spec.pointer_mut(&format!("/resources/{bound}/storage"))
            && amount(size)
                .zip(amount(stored))
                .is_some_and(|(size, stored)| (size - stored).abs() < 1.0)
        {
            *size = stored.clone();
        }
    }
    if !spec["resources"].is_object() {
        spec["resources"] = json!({ "requests": {} });
    }
    spec
}
