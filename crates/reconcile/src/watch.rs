//! Keeping the cache of one kind current.

use std::collections::BTreeSet;
use std::sync::Arc;

use futures::StreamExt;
use kube::Api;
use kube::api::DynamicObject;
use kube::runtime::WatchStreamExt;
use kube::runtime::watcher::{Config, Event, watcher};
use tokio::sync::mpsc::UnboundedSender;
use tokio::sync::oneshot;

use crate::cache::Entry;
use crate::{Cluster, Watch};

/// Objects in one answer while listing. It bounds the memory that a list takes.
const PAGE_SIZE: u32 = 100;

/// Reports each namespace in which something changed, and on `listed` that the cache is first whole.
pub async fn follow(
    cluster: Arc<Cluster>,
    Watch { kind, label_selector }: Watch,
    only_namespace: Option<String>,
    changed: UnboundedSender<String>,
    listed: oneshot::Sender<()>,
) {
    cluster.start_caching(kind);
    let api: Api<DynamicObject> = match only_namespace {
        Some(namespace) => Api::namespaced_with(cluster.client.clone(), &namespace, &kind.resource()),
        None => Api::all_with(cluster.client.clone(), &kind.resource()),
    };
    let config = Config { label_selector: label_selector.map(Into::into), ..Config::default() };
    let mut events = std::pin::pin!(watcher(api, config.page_size(PAGE_SIZE)).default_backoff());
    let entry = |object| Entry::new(kind, serde_json::to_value::<DynamicObject>(object).unwrap_or_default());
    let mut listed = Some(listed);
    let mut listing = Vec::new();

    while let Some(event) = events.next().await {
        let mut touched = BTreeSet::new();
        cluster.with_store(kind, |store| match event {
            Ok(Event::Init) => listing.clear(),
            Ok(Event::InitApply(object)) => listing.push(entry(object)),
            Ok(Event::InitDone) => {
                touched.extend(store.namespaces().map(str::to_owned));
                store.listed(std::mem::take(&mut listing));
                touched.extend(store.namespaces().map(str::to_owned));
                let _ = listed.take().map(|listed| listed.send(()));
            }
            Ok(Event::Apply(object)) => {
                touched.extend(object.metadata.namespace.clone());
                store.watched(entry(object));
            }
            Ok(Event::Delete(object)) => {
                touched.extend(object.metadata.namespace.clone());
                store.watched_deletion(&entry(object));
            }
            Err(error) => tracing::warn!(%error, kind = kind.name, "cannot watch; trying again"),
        });
        if touched.into_iter().any(|namespace| changed.send(namespace).is_err()) {
            return;
        }
    }
}
