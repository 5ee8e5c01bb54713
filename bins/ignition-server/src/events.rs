//! Events about requests. Requests are only counted, so a flood of them costs the API server one
//! write for each token Secret and outcome in each interval.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::time::Duration;

use hostplane_engine::object::Fields;
use hostplane_engine::{Namespace, RequestError, conditions, kinds};
use hostplane_runtime::describe;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::Notify;

const INTERVAL: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outcome {
    Served,
    BadHeader,
    BadEncoding,
    UnknownToken,
}

impl Outcome {
    /// The Event's type, reason and message.
    fn wording(self) -> [&'static str; 3] {
        let failed = |message| ["Warning", "GetPayloadFailed", message];
        match self {
            Self::Served => ["Normal", "GetPayload", ""],
            Self::BadHeader => failed("Bad header"),
            Self::BadEncoding => failed("Token invalid"),
            Self::UnknownToken => failed("Token not found in cache"),
        }
    }
}

/// A token Secret, if the request named one that exists.
type Topic = (Option<String>, Outcome);

#[derive(Default)]
pub struct Events {
    counts: Mutex<BTreeMap<Topic, u32>>,
    news: Notify,
}

impl Events {
    pub fn count(&self, secret: Option<String>, outcome: Outcome) {
        let mut counts = self.counts.lock();
        let count = counts.entry((secret, outcome)).or_default();
        *count = count.saturating_add(1);
        self.news.notify_one();
    }

    pub async fn publish(&self, namespace: Namespace<'_>) -> Infallible {
        let secret = |name: &String| namespace.get(&kinds::SECRET.named(name));
        let mut published = BTreeMap::<Topic, Value>::new();
        loop {
            self.news.notified().await;
            published.retain(|(name, _), event| {
                name.as_ref()
                    .and_then(secret)
                    .is_some_and(|secret| event["involvedObject"]["uid"] == secret.uid())
            });
            let counts = std::mem::take(&mut *self.counts.lock());
            for (topic, requests) in counts {
                let [_, reason, cause] = topic.1.wording();
                tracing::info!(secret = topic.0, reason, cause, requests, "answered");
                let Some(about) = topic.0.as_ref().and_then(secret) else {
                    continue;
                };
                match write(
                    namespace,
                    &about,
                    topic.1,
                    requests,
                    published.remove(&topic),
                )
                .await
                {
                    Ok(event) => drop(published.insert(topic, event)),
                    Err(error) => {
                        tracing::warn!(error = describe(&error), "cannot publish an Event")
                    }
                }
            }
            tokio::time::sleep(INTERVAL).await;
        }
    }
}

async fn write(
    namespace: Namespace<'_>,
    about: &Value,
    outcome: Outcome,
    requests: u32,
    earlier: Option<Value>,
) -> Result<Value, RequestError> {
    let (now, [severity, reason, message]) = (conditions::now(), outcome.wording());
    let count = |before: u64| (before + u64::from(requests)).min(i32::MAX as u64);
    if let Some(earlier) = earlier {
        let patch = json!({ "count": count(earlier["count"].count()), "lastTimestamp": now });
        match namespace.patch(kinds::EVENT, &earlier, patch).await {
            // The API server forgets an Event after an hour.
            Err(error) if error.is_not_found() => {}
            written => return written,
        }
    }
    let event = json!({
        "metadata": { "generateName": format!("{}-", about.name()) },
        "involvedObject": {
            "apiVersion": "v1",
            "kind": kinds::SECRET.name,
            "namespace": namespace.name,
            "name": about.name(),
            "uid": about.uid(),
        },
        "type": severity,
        "reason": reason,
        "message": message,
        "count": count(0),
        "firstTimestamp": now,
        "lastTimestamp": now,
        "source": { "component": "ignition-server" },
    });
    namespace.create(kinds::EVENT, event).await
}
