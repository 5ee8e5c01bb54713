//! Events about requests. Requests are only counted, so a flood of them costs the API server one
//! write for each token Secret and outcome in each interval.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::time::Duration;

use hostplane_engine::events::Severity;
use hostplane_engine::{Live, Namespace, Occurrences, kinds};
use hostplane_runtime::describe;
use parking_lot::Mutex;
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
    fn wording(self) -> (Severity, &'static str, &'static str) {
        let failed = |message| (Severity::Warning, "GetPayloadFailed", message);
        match self {
            Self::Served => (Severity::Normal, "GetPayload", ""),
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
        let secret = |name: &String| namespace.get::<()>(&kinds::SECRET.named(name));
        // Each Event, with the UID of the Secret that it is about.
        let mut published = BTreeMap::<Topic, (String, Live)>::new();
        loop {
            self.news.notified().await;
            published.retain(|(name, _), (uid, _)| {
                name.as_ref()
                    .and_then(secret)
                    .is_some_and(|secret| *uid == secret.uid())
            });
            let counts = std::mem::take(&mut *self.counts.lock());
            for (topic, requests) in counts {
                let (severity, reason, cause) = topic.1.wording();
                tracing::info!(secret = topic.0, reason, cause, requests, "answered");
                let Some(about) = topic.0.as_ref().and_then(secret) else {
                    continue;
                };
                let occurrences = Occurrences {
                    component: "ignition-server",
                    severity,
                    reason,
                    message: cause,
                    count: requests,
                };
                let earlier = published.remove(&topic).map(|(_, event)| event);
                match occurrences.publish(namespace, &about, earlier).await {
                    Ok(event) => drop(published.insert(topic, (about.uid().into(), event))),
                    Err(error) => {
                        tracing::warn!(error = describe(&error), "cannot publish an Event")
                    }
                }
            }
            tokio::time::sleep(INTERVAL).await;
        }
    }
}
