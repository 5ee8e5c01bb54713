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
use tokio::sync::{Semaphore, mpsc, oneshot};
use url::form_urlencoded::Serializer;

use crate::cache::{Entry, Store};
use crate::unread::{Unread, bare};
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

    fn config(&self) -> Config {
        Config {
            label_selector: self.label_selector.map(Into::into),
            field_selector: match self.name {
                Some(name) => Some(format!("metadata.name={name}")),
                None => (self.kind == kinds::SECRET).then(|| SECRETS_OF_INTEREST.into()),
            },
            ..Config::default().page_size(PAGE_SIZE)
        }
    }

    /// For a list of what it would deliver.
    pub(crate) fn query(&self) -> String {
        let Config {
            label_selector,
            field_selector,
            ..
        } = self.config();
        let pairs = [
            ("labelSelector", label_selector),
            ("fieldSelector", field_selector),
        ];
        let pairs = pairs
            .into_iter()
            .filter_map(|(key, value)| Some((key, value?)));
        Serializer::new(String::new()).extend_pairs(pairs).finish()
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

pub struct Follower {
    pub cluster: Arc<Cluster>,
    pub watch: Watch,
    pub only_namespace: Option<String>,
    /// Gets each object that changes after the first list.
    pub changed: mpsc::Sender<(&'static Kind, Value)>,
    /// Is told when the cache is first whole.
    pub listed: Option<oneshot::Sender<()>>,
    /// The first list waits for a permit of this.
    pub turns: Option<Arc<Semaphore>>,
}

impl Follower {
    pub async fn run(self) {
        match self.cluster.fleet.on_demand.contains(&self.watch.kind) {
            true => self.follow(Self::take_in_name).await,
            false => self.follow(Self::take_in).await,
        }
    }

    async fn follow<const ONLY_METADATA: bool>(
        mut self,
        take_in: impl Fn(&Self, &Kind, &mut Listing, Event<Unread<ONLY_METADATA>>) -> Vec<Value>,
    ) {
        let (cluster, kind) = (&self.cluster.clone(), self.watch.kind);
        let mut served = match self.watch.is_optional {
            true => await_kind(cluster, kind, kind.fallback(), &mut self.listed).await,
            false => kind,
        };
        let mut turn = match self.turns.take() {
            Some(turns) => turns.acquire_owned().await.ok(),
            None => None,
        };
        let (config, only_namespace) = (self.watch.config(), self.only_namespace.take());
        let open = |served: &Kind| {
            let (client, resource) = (cluster.client.clone(), crate::api_resource(served));
            let api = match &only_namespace {
                Some(namespace) => Api::namespaced_with(client, namespace, &resource),
                None => Api::all_with(client, &resource),
            };
            Box::pin(watcher(api, config.clone()).default_backoff())
        };
        let mut events = open(served);
        let mut upgrade =
            std::pin::pin!(async { await_kind(cluster, kind, None, &mut None).await });
        let mut listing = Listing::default();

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
            let is_done = matches!(event, Ok(Event::InitDone));
            if self.listed.is_some() && !self.watch.is_optional && (is_done || event.is_err()) {
                cluster.unlistable.lock().insert(kind, event.is_err());
                drop(turn.take());
            }
            if is_done {
                cluster.start_caching(kind, served);
            }
            let touched = match event {
                Ok(event) => take_in(&self, served, &mut listing, event),
                Err(error) => {
                    tracing::warn!(%error, kind = kind.name, "cannot watch; trying again");
                    continue;
                }
            };
            if let Some(listed) = self.listed.take_if(|_| is_done) {
                let _ = listed.send(());
            }
            for object in touched {
                if self.changed.send((kind, object)).await.is_err() {
                    return;
                }
            }
        }
    }

    fn with_store(&self, work: impl FnOnce(&mut Store)) {
        self.cluster.with_store(self.watch.kind, work);
    }

    /// Returns the objects that have changed.
    fn take_in(
        &self,
        served: &Kind,
        listing: &mut Listing,
        event: Event<Unread<false>>,
    ) -> Vec<Value> {
        let read = |unread: Unread<false>| {
            let mut object = unread.read(served);
            (self.cluster.entry(served, &mut object), object)
        };
        let mut touched = Vec::new();
        match event {
            Event::Init => *listing = Listing::default(),
            Event::InitApply(object) => listing.store.watched(read(object).0),
            Event::InitDone => self.with_store(|store| {
                store.listed(std::mem::take(&mut listing.store), |entry| {
                    touched.extend(self.listed.is_none().then(|| entry.object()))
                })
            }),
            Event::Apply(object) => {
                let (entry, object) = read(object);
                touched.push(object);
                self.with_store(|store| store.watched(entry));
            }
            Event::Delete(object) => {
                let (entry, object) = read(object);
                touched.push(object);
                self.with_store(|store| store.watched_deletion(&entry));
            }
        }
        touched
    }

    /// The same for metadata. None of that is kept, since `kubectl apply` leaves the content in an annotation.
    fn take_in_name(
        &self,
        kind: &Kind,
        listing: &mut Listing,
        event: Event<Unread<true>>,
    ) -> Vec<Value> {
        let mut touched = Vec::new();
        match event {
            Event::Init => *listing = Listing::default(),
            Event::InitApply(object) => {
                let ((namespace, name, version), mut is_old) = (object.head(), true);
                listing.store.noticed(namespace, name, version);
                if self.listed.is_none() {
                    self.with_store(|store| is_old = store.has_announced(namespace, name, version));
                }
                listing.changed.extend((!is_old).then(|| object.read(kind)));
            }
            Event::InitDone => self.with_store(|store| {
                let Listing {
                    store: names,
                    changed,
                } = std::mem::take(listing);
                touched = changed;
                store.listed_names(names, |namespace, name, entry| {
                    let bare = || bare(namespace, name);
                    touched.extend(
                        self.listed
                            .is_none()
                            .then(|| entry.map_or_else(bare, Entry::object)),
                    )
                })
            }),
            Event::Apply(object) => {
                let (namespace, name, version) = object.head();
                self.with_store(|store| store.noticed(namespace, name, version));
                touched.push(object.read(kind));
            }
            Event::Delete(object) => {
                let mut object = object.read(kind);
                let entry = Entry::new(kind, &mut object);
                self.with_store(|store| store.watched_deletion(&entry));
                touched.push(object);
            }
        }
        touched
    }
}

/// A list that is under way.
#[derive(Default)]
struct Listing {
    store: Store,
    /// Only of a list of metadata, which the store could not give back.
    changed: Vec<Value>,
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
