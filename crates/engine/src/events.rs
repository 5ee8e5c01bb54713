//! Kubernetes Events. Neither writing nor reading one can fail a pass.

use hostplane_api::views;
use hostplane_runtime::describe;
use serde::Deserialize;
use serde_json::json;

use crate::ownership::MANAGER;
use crate::{Live, Namespace, conditions, kinds};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    Normal,
    Warning,
}

/// Events about an object without a namespace belong in `default`.
pub async fn publish<V>(
    namespace: Namespace<'_>,
    about: &Live<V>,
    severity: Severity,
    reason: &str,
    note: &str,
) {
    tracing::info!(name = about.name(), reason, ?severity, "{note}");
    let now = conditions::now();
    let event = json!({
        "metadata": { "generateName": format!("{}-", about.name()) },
        "involvedObject": {
            "apiVersion": about.kind().api_version(),
            "kind": about.kind().name,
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
    if let Err(error) = namespace.create_json(kinds::EVENT, event).await {
        tracing::warn!(error = describe(&error), "cannot publish an Event");
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct EventList {
    items: Vec<Event>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Event {
    last_timestamp: Option<String>,
    event_time: Option<String>,
    message: String,
}

/// The newest Event's message. It often is the only record of why an object waits.
pub async fn latest_message<V>(namespace: Namespace<'_>, about: &Live<V>) -> Option<String> {
    let events: EventList = views::read(&namespace.events_about(about.json()).await.ok()?);
    let time = |event: &Event| event.last_timestamp.clone().or(event.event_time.clone());
    Some(events.items.into_iter().max_by_key(time)?.message)
}
