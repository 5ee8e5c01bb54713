//! The two conditions.

use hostplane_api::Condition;
use hostplane_api::agent_service::{COMPLETED, HEALTHY};
use hostplane_engine::conditions::{self, Finding};
use hostplane_engine::object::Fields;
use hostplane_engine::{Namespace, RequestError, Rollout, kinds};
use serde::Deserialize;
use serde_json::{Value, json};

use super::KIND;
use crate::config::{ENABLE_IMAGE_SERVICE, enables_image_service};
use crate::names::{ADMISSION, IMAGES, SERVICE};
use crate::problem::{Problem, Reason};

/// From the cache and not from the plan, so it stays true while the spec is invalid.
pub async fn health(
    home: Namespace<'_>,
    config: &Value,
    is_openshift: bool,
) -> Result<(), Problem> {
    let has_images = enables_image_service(
        config["status"]["immutableAnnotations"][ENABLE_IMAGE_SERVICE].text(),
    );
    let workloads = [
        Some(kinds::DEPLOYMENT.named(SERVICE.name)),
        is_openshift.then(|| kinds::DEPLOYMENT.named(ADMISSION)),
        has_images.then(|| kinds::STATEFUL_SET.named(IMAGES.name)),
    ];
    for id in workloads.into_iter().flatten() {
        let live = home
            .get(&id)
            .ok_or_else(|| Reason::UNREADABLE_WORKLOAD.because(format!("{id} does not exist")))?;
        let fault = if id.kind == kinds::DEPLOYMENT {
            deployment_fault(&live)
        } else {
            stateful_set_fault(&live)
        };
        if let Some(fault) = fault {
            let detail = Rollout::explain(home, &hostplane_engine::Live::new(id.kind, live)).await;
            return Err(Reason::DEPLOYMENT.because(format!("{id} {fault}. {detail}")));
        }
    }
    Ok(())
}

fn deployment_fault(deployment: &Value) -> Option<String> {
    let status = |name| {
        deployment
            .condition(name)
            .map(|condition| condition["status"].text())
    };
    if status("Available") != Some("True") {
        return Some("is not available".into());
    }
    (status("Progressing") == Some("False")).then(|| "is not progressing".into())
}

fn stateful_set_fault(set: &Value) -> Option<String> {
    let wanted = set["spec"]["replicas"].count();
    let counts = [
        ("created", "replicas"),
        ("ready", "readyReplicas"),
        ("current", "currentReplicas"),
        ("updated", "updatedReplicas"),
    ];
    counts.into_iter().find_map(|(word, field)| {
        let count = set["status"][field].count();
        (count != wanted).then(|| format!("has {count} {word} replicas and wants {wanted}"))
    })
}

pub async fn write(
    root: Namespace<'_>,
    config: &Value,
    completed: Result<(), Problem>,
    healthy: Result<(), Problem>,
) -> Result<(), RequestError> {
    let stored = config["status"]["conditions"].items();
    let mut list = stored.to_vec();
    let finding = |outcome: Result<(), Problem>, reason, message| {
        outcome.map_or_else(Finding::from, |()| Finding::new(true, reason, message))
    };
    set(
        &mut list,
        COMPLETED,
        finding(completed, "ReconcileSucceeded", "Every object is written."),
    );
    set(
        &mut list,
        HEALTHY,
        finding(healthy, "DeploymentSucceeded", "Every workload is healthy."),
    );
    if list != stored {
        root.patch_status(KIND, config, json!({ "conditions": list }))
            .await?;
    }
    Ok(())
}

/// Other writers' conditions need not fit our type, so they stay as they are.
fn set(list: &mut Vec<Value>, name: &str, finding: Finding) {
    let place = list.iter().position(|condition| condition["type"] == name);
    let mut ours =
        Vec::from_iter(place.and_then(|place| Condition::deserialize(&list[place]).ok()));
    conditions::set(&mut ours, name, finding, None, conditions::now());
    let condition = json!(ours.pop());
    match place {
        Some(place) => list[place] = condition,
        None => list.push(condition),
    }
}
