//! Kubernetes Events. Neither writing nor reading one can fail a pass.

use hostplane_api::views;
use hostplane_runtime::describe;
use serde::Deserialize;

use crate::ownership::MANAGER;
use crate::{Live, Namespace, Occurrences};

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
    let once = Occurrences {
        component: MANAGER,
        severity,
        reason,
        message: note,
        count: 1,
    };
    if let Err(error) = once.publish(namespace, about, None).await {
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
