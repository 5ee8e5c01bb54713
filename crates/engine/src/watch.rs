//! Keeping the cache of one kind current.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use hostplane_runtime::describe;
use kube::Api;
use kube::runtime::WatchStreamExt;
use kube::runtime::watcher::{Config, Event, watcher};
use serde_json::Value;
use tokio::sync::{mpsc, oneshot};

use crate::cache::{Entry, Store};
use crate::unread::Unread;
use crate::{Cluster, Kind, RequestError, kinds};

/// Objects in one answer while listing. It bounds the memory that a list takes.
const PAGE_SIZE: u32 = 100;
const LOOK_FOR_KIND_EVERY: Duration = Duration::from_secs(30);
const RETRY_DISCOVERY: Duration = Duration::from_secs(2);
/// Helm keeps whole charts in Secrets, and no controller reads those.
const SECRETS_OF_INTEREST: &str = "type!=helm.sh/release.v1";

/// A kind to keep in the cache.
#[derive(Clone, Copy)]
pub struct Watch {
    pub kind: &'static Kind,
    label_selector: Option<&'static str>,
    name: Option<&'static str>,
    pub(crate) is_optional: bool,
}

impl Watch {
    pub const fn all(kind: &'static Kind) -> Self {
        Self {
            kind,
            label_selector: None,
            name: None,
            is_optional: false,
        }
    }

    /// The cache holds more if another controller of the process asks for more.
    pub const fn labelled(kind: &'static Kind, selector: &'static str) -> Self {
        Self {
            label_selector: Some(selector),
            ..Self::all(kind)
        }
    }

    /// Only the object of this name, for which a Role with `resourceNames` is enough.
    pub const fn named(self, name: &'static str) -> Self {
        Self {
            name: Some(name),
            ..self
        }
    }

    /// A kind that may be installed later, or never. [`Cluster::has`] tells. While the cluster
    /// serves only its [`Kind::fallback`], the cache holds that version under the kind's name.
    pub const fn optional(kind: &'static Kind) -> Self {
        Self {
            is_optional: true,
            ..Self::all(kind)
        }
    }

    /// One watch for each kind, which covers all that were asked for.
    pub(crate) fn united<'a>(watches: impl Iterator<Item = &'a Self>) -> Vec<Self> {
        let mut by_kind = BTreeMap::<_, Self>::new();
        for watch in watches {
            let all = by_kind.entry(watch.kind).or_insert(*watch);
            all.is_optional &= watch.is_optional;
            all.name = all.name.filter(|name| watch.name == Some(name));
            all.label_selector = all
                .label_selector
                .filter(|selector| watch.label_selector == Some(selector));
        }
        by_kind.into_values().collect()
    }
}

/// Reports on `listed` that the cache is first whole, and then each object that changes.
pub async fn follow(
    cluster: Arc<Cluster>,
    Watch {
        kind,
        label_selector,
        name,
        is_optional,
    }: Watch,
    only_namespace: Option<String>,
    changed: mpsc::Sender<(&'static Kind, Value)>,
    listed: oneshot::Sender<()>,
) {
    let mut listed = Some(listed);
    let mut served = match is_optional {
        true => await_kind(&cluster, kind, kind.fallback(), &mut listed).await,
        false => kind,
    };
    let config = Config {
        label_selector: label_selector.map(Into::into),
        field_selector: match name {
            Some(name) => Some(format!("metadata.name={name}")),
            None => (kind == kinds::SECRET).then(|| SECRETS_OF_INTEREST.into()),
        },
        ..Config::default()
    };
    let open = |served: &Kind| {
        let (client, resource) = (cluster.client.clone(), crate::api_resource(served));
        let api: Api<Unread> = match &only_namespace {
            Some(namespace) => Api::namespaced_with(client, namespace, &resource),
            None => Api::all_with(client, &resource),
        };
        Box::pin(watcher(api, config.clone().page_size(PAGE_SIZE)).default_backoff())
    };
    let mut events = open(served);
    let mut upgrade = std::pin::pin!(async { await_kind(&cluster, kind, None, &mut None).await });
    let mut listing = Store::default();

    loop {
        let event = tokio::select! {
            event = events.next() => event,
            // The cache keeps the earlier version until the list of this one is whole.
            _ = &mut upgrade, if served != kind => {
                tracing::info!(kind = kind.name, version = kind.version, "moving to a newer version");
                (served, events) = (kind, open(kind));
                continue;
            }
        };
        let Some(event) = event else { return };
        let read = |unread: Unread| {
            let mut object = unread.read(kind);
            (cluster.entry(served, &mut object), object)
        };
        let mut touched = Vec::new();
        if listed.is_some() && !is_optional && matches!(event, Err(_) | Ok(Event::InitDone)) {
            cluster.unlistable.lock().insert(kind, event.is_err());
        }
        match event {
            Ok(Event::Init) => listing = Store::default(),
            Ok(Event::InitApply(object)) => listing.watched(read(object).0),
            Ok(Event::InitDone) => {
                cluster.start_caching(kind, served);
                let entries = std::mem::take(&mut listing);
                match listed.take() {
                    Some(listed) => {
                        cluster.with_store(kind, |store| store.listed(entries, |_| {}));
                        let _ = listed.send(());
                    }
                    None => {
                        let note = |entry: &Entry| touched.push(entry.object());
                        cluster.with_store(kind, |store| store.listed(entries, note));
                    }
                }
            }
            Ok(Event::Apply(object)) => {
                let (entry, object) = read(object);
                touched.push(object);
                cluster.with_store(kind, |store| store.watched(entry));
            }
            Ok(Event::Delete(object)) => {
                let (entry, object) = read(object);
                touched.push(object);
                cluster.with_store(kind, |store| store.watched_deletion(&entry));
            }
            Err(error) => tracing::warn!(%error, kind = kind.name, "cannot watch; trying again"),
        }
        for object in touched {
            if changed.send((kind, object)).await.is_err() {
                return;
            }
        }
    }
}

/// Returns the version that is served. While there is none there is nothing to list, so the
/// controllers may start.
async fn await_kind(
    cluster: &Cluster,
    kind: &'static Kind,
    fallback: Option<&'static Kind>,
    listed: &mut Option<oneshot::Sender<()>>,
) -> &'static Kind {
    let discover = || async {
        for version in [Some(kind), fallback].into_iter().flatten() {
            if cluster.serves(version).await? {
                return Ok(Some(version));
            }
        }
        Ok::<_, RequestError>(None)
    };
    loop {
        let pause = match discover().await {
            Ok(Some(version)) => return version,
            Ok(None) => {
                let _ = listed.take().map(|listed| listed.send(()));
                LOOK_FOR_KIND_EVERY
            }
            Err(error) => {
                tracing::warn!(
                    error = describe(&error),
                    kind = kind.name,
                    "cannot discover; trying again"
                );
                RETRY_DISCOVERY
            }
        };
        tokio::time::sleep(pause).await;
    }
}
