//! One Event for something that happens again and again.

use serde_json::json;

use crate::events::Severity;
use crate::object::Fields;
use crate::{Live, Namespace, RequestError, conditions, kinds};

/// How often something has happened since it was last published.
pub struct Occurrences<'a> {
    /// The program that saw it.
    pub component: &'a str,
    pub severity: Severity,
    pub reason: &'a str,
    pub message: &'a str,
    pub count: u32,
}

impl Occurrences<'_> {
    /// Adds them to the `earlier` Event, or publishes a new one. Returns the Event.
    pub async fn publish<V>(
        &self,
        namespace: Namespace<'_>,
        about: &Live<V>,
        earlier: Option<Live>,
    ) -> Result<Live, RequestError> {
        let now = conditions::now();
        let count = |before: u64| (before + u64::from(self.count)).min(i32::MAX as u64);
        if let Some(earlier) = earlier.as_ref().map(Live::json) {
            let patch = json!({ "count": count(earlier["count"].count()), "lastTimestamp": now });
            match namespace.patch(kinds::EVENT, earlier, patch).await {
                // The API server forgets an Event after an hour.
                Err(error) if error.is_not_found() => {}
                written => return Ok(Live::new(kinds::EVENT, written?)),
            }
        }
        let event = json!({
            "metadata": { "generateName": format!("{}-", about.name()) },
            "involvedObject": {
                "apiVersion": about.kind().api_version(),
                "kind": about.kind().name,
                "namespace": if about.kind().is_namespaced { namespace.name } else { "" },
                "name": about.name(),
                "uid": about.uid(),
            },
            "type": format!("{:?}", self.severity),
            "reason": self.reason,
            "message": self.message,
            "count": count(0),
            "firstTimestamp": now,
            "lastTimestamp": now,
            "source": { "component": self.component },
        });
        Ok(Live::new(
            kinds::EVENT,
            namespace.create_json(kinds::EVENT, event).await?,
        ))
    }
}
