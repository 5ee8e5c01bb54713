//! Kubernetes Events. Neither writing nor reading one can fail a pass.

use hostplane_runtime::describe;
use serde_json::{Value, json};

use crate::object::Fields;
use crate::ownership::MANAGER;
use crate::{Namespace, conditions, kinds};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    Normal,
    Warning,
}

/// Events about an object without a namespace belong in `default`.
pub async fn publish(
    namespace: Namespace<'_>,
    about: &Value,
    severity: Severity,
    reason: &str,
    note: &str,
) {
    tracing::info!(name = about.name(), reason, ?severity, "{note}");
    let now = conditions::now();
    let event = json!({
        "metadata": { "generateName": format!("{}-", about.name()) },
        "involvedObject": {
            "apiVersion": about["apiVersion"],
            "kind": about["kind"],
            "namespace": about.namespace(),
            "name": about.name(),
            "uid": about.uid(),
        },
        "type": format!("{severity:?}"),
        "reason": reason,
        "message": note,
        "count": 1,
        "firstTimestamp": now,
        "lastTimestamp": now,
        "source": { "component": MANAGER },
    });
    if let Err(error) = namespace.create(kinds::EVENT, event).await {
        tracing::warn!(error = describe(&error), "cannot publish an Event");
    }
}

/// The newest Event's message. It often is the only record of why an object waits.
pub async fn latest_message(namespace: Namespace<'_>, about: &Value) -> Option<String> {
    let events = namespace.events_about(about).await.ok()?;
    let time = |event: &&Value| {
        event["lastTimestamp"]
            .as_str()
            .unwrap_or(event["eventTime"].text())
            .to_owned()
    };
    Some(
        events["items"].items().iter().max_by_key(time)?["message"]
            .text()
            .to_owned(),
    )
}
