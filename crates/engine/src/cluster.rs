//! A cluster as a controller sees it: reads from a cache, and writes that keep the cache current.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use hostplane_api::views::View;
use hostplane_runtime::server::{Readiness, Routes};
use parking_lot::Mutex;
use serde_json::Value;

use crate::Live;
use crate::cache::{Entry, Store};
use crate::demand::{self, Demand};
use crate::object::Fields;
use crate::requests::{self, Request};
use crate::{Kind, Metrics, ObjectId, RequestError, Sample, Subject};

pub struct Cluster {
    pub(crate) client: kube::Client,
    pub(crate) metrics: Metrics,
    /// Notifies of every list, and is true after the last.
    pub(crate) is_listed: tokio::sync::watch::Sender<bool>,
    pub(crate) has_worked: tokio::sync::Notify,
    /// Whether the first list of a kind, without which no pass starts, has only failed so far.
    pub(crate) unlistable: Arc<Mutex<BTreeMap<&'static Kind, bool>>>,
    pub(crate) fleet: Fleet,
    stores: Mutex<BTreeMap<&'static Kind, Store>>,
    /// The cached kinds for which their [`Kind::fallback`] stands in.
    fallen_back: Mutex<BTreeSet<&'static Kind>>,
}

/// What the engine must know to serve many tenants from one process.
#[derive(Clone, Copy)]
pub struct Fleet {
    /// Thousands of these may be in one namespace, and are searched with [`Namespace::naming`].
    pub indexed: &'static [&'static Kind],
    /// Their lists take most of the start. A change does not wait for those, and reads the namespaces that it needs.
    pub bulky: &'static [&'static Kind],
    /// Most of these are other people's, so the content of one is fetched only when a pass reads it.
    /// [`crate::Reconciler::affected`] gets their metadata, and at the start only their names.
    pub on_demand: &'static [&'static Kind],
    /// The tenant for which a namespace's passes count, if that is not the namespace itself.
    pub tenant_of: fn(&Cluster, &str) -> Option<String>,
}

#[derive(Clone, Copy)]
pub struct Namespace<'a> {
    pub cluster: &'a Cluster,
    pub name: &'a str,
}

impl Cluster {
    pub fn new(client: kube::Client, metrics: Metrics) -> Self {
        Self {
            client,
            metrics,
            is_listed: Default::default(),
            has_worked: Default::default(),
            unlistable: Default::default(),
            fleet: Fleet {
                indexed: &[],
                bulky: &[],
                on_demand: &[],
                tenant_of: |_, _| None,
            },
            stores: Mutex::default(),
            fallen_back: Mutex::default(),
        }
    }

    pub fn with_fleet(self, fleet: Fleet) -> Self {
        Self { fleet, ..self }
    }

    /// The same cluster with an empty cache.
    pub fn afresh(&self) -> Self {
        Self {
            unlistable: self.unlistable.clone(),
            ..self.afresh_through(self.client.clone())
        }
    }

    /// The same, for a client with other settings.
    pub fn afresh_through(&self, client: kube::Client) -> Self {
        Self::new(client, self.metrics.clone()).with_fleet(self.fleet)
    }

    pub fn namespace<'a>(&'a self, name: &'a str) -> Namespace<'a> {
        Namespace {
            cluster: self,
            name,
        }
    }

    /// Where the objects of kinds without a namespace are.
    pub fn root(&self) -> Namespace<'_> {
        self.namespace("")
    }

    /// Replaces what `/metrics` says on one topic about one subject.
    pub fn publish(&self, topic: &'static str, subject: Subject, samples: Vec<Sample>) {
        if !demand::has_missed() {
            self.metrics.samples.replace(topic, subject, samples);
        }
    }

    /// For requests that are not about objects.
    pub fn client(&self) -> kube::Client {
        self.client.clone()
    }

    /// Returns once the cache is first whole.
    pub async fn listed(&self) {
        let _ = self
            .is_listed
            .subscribe()
            .wait_for(|is_listed| *is_listed)
            .await;
    }

    /// For `/healthz`, and a `/readyz` that fails while the controllers cannot start for want of a list.
    pub fn health(&self) -> Routes {
        let unlistable = self.unlistable.clone();
        let otherwise = (
            http::StatusCode::SERVICE_UNAVAILABLE,
            "a kind cannot be listed; see the log",
        );
        Routes::Ready(Readiness {
            holds: Box::new(move || !unlistable.lock().values().any(|is_failing| *is_failing)),
            otherwise,
        })
    }

    /// Whether the kind is in the cache. An optional one is once the cluster serves it.
    pub fn has(&self, kind: &Kind) -> bool {
        self.stores.lock().contains_key(kind)
    }

    /// The version of the kind in which its objects are cached and written. That is the kind
    /// itself, unless the cluster serves only its [`Kind::fallback`].
    pub fn as_served<'a>(&self, kind: &'a Kind) -> &'a Kind {
        let fallback = kind.fallback();
        fallback
            .filter(|_| self.fallen_back.lock().contains(kind))
            .unwrap_or(kind)
    }

    /// The namespaces in which the cache has objects of the kind.
    pub fn namespaces_with(&self, kind: &Kind) -> BTreeSet<String> {
        self.with_store(kind, |store| {
            if let Some(awaited) = store.awaited {
                Demand::Listed(awaited.kind).note();
            }
            store.namespaces().map(str::to_owned).collect()
        })
        .unwrap_or_default()
    }

    /// Asks discovery whether the kind exists.
    pub async fn serves(&self, kind: &Kind) -> Result<bool, RequestError> {
        match self.send(&kind.discovery_path(), Request::Get).await {
            Ok(list) => Ok(list["resources"]
                .items()
                .iter()
                .any(|resource| resource["name"] == kind.plural)),
            Err(error) if error.is_not_found() => Ok(false),
            Err(error) => Err(error),
        }
    }

    /// Leaves `object` as the cache has it.
    pub(crate) fn entry(&self, kind: &Kind, object: &mut Value) -> Entry {
        let entry = Entry::new(kind, object);
        match self.fleet.indexed.contains(&kind) {
            true => entry.indexed(object),
            false => entry,
        }
    }

    /// Whatever a pass left behind for good would keep its page of the heap from being released.
    pub(crate) fn compact(&self) {
        let mut has_moved = false;
        for store in self.stores.lock().values_mut() {
            has_moved |= store.compact();
        }
        if has_moved {
            self.metrics.samples.move_apart();
        }
    }

    pub(crate) fn start_caching(&self, kind: &'static Kind, served: &Kind) {
        let is_another_version = match served == kind {
            true => self.fallen_back.lock().remove(kind),
            false => self.fallen_back.lock().insert(kind),
        };
        let mut stores = self.stores.lock();
        let store = stores.entry(kind).or_default();
        // An object reads differently there, although its resource version is the same.
        if is_another_version {
            store.announce_again();
        }
    }

    /// The kinds of which the cache may not have all that is in the namespace.
    pub(crate) fn lacking_in(&self, namespace: &str) -> Vec<&'static Kind> {
        let stores = self.stores.lock();
        let lacking = stores
            .iter()
            .filter(|(_, store)| store.lacks_any(namespace));
        lacking.map(|(kind, _)| *kind).collect()
    }

    /// `None` for a kind that is not watched.
    pub(crate) fn with_store<T>(
        &self,
        kind: &Kind,
        work: impl FnOnce(&mut Store) -> T,
    ) -> Option<T> {
        self.stores.lock().get_mut(kind).map(work)
    }

    pub(crate) async fn send(
        &self,
        path: &str,
        request: Request<'_>,
    ) -> Result<Value, RequestError> {
        demand::halt_if_missed().await;
        requests::send(&self.client, &self.metrics, path, request).await
    }
}

impl Namespace<'_> {
    /// Reads from the cache.
    pub fn get<V: View>(&self, id: &ObjectId) -> Option<Live<V>> {
        Some(Live::new(id.kind, self.get_json(id)?))
    }

    /// Reads from the cache, sorted by name.
    pub fn list<V: View>(&self, kind: &'static Kind) -> Vec<Live<V>> {
        with_views(kind, self.list_json(kind))
    }

    /// Reads from the API server, past the cache.
    pub async fn fetch<V: View>(&self, id: &ObjectId) -> Result<Option<Live<V>>, RequestError> {
        Ok(self
            .fetch_json(id)
            .await?
            .map(|json| Live::new(id.kind, json)))
    }

    /// Lists from the API server, past the cache. An absent kind has no objects.
    pub async fn fetch_all<V: View>(
        &self,
        kind: &'static Kind,
    ) -> Result<Vec<Live<V>>, RequestError> {
        Ok(with_views(kind, self.fetch_all_json(kind).await?))
    }

    /// The same, for those of one name.
    pub async fn fetch_named<V: View>(
        &self,
        kind: &'static Kind,
        name: &str,
    ) -> Result<Vec<Live<V>>, RequestError> {
        Ok(with_views(kind, self.fetch_named_json(kind, name).await?))
    }

    /// The same, for those that a label selector matches. An empty one matches all.
    pub async fn fetch_selected<V: View>(
        &self,
        kind: &'static Kind,
        selector: &str,
    ) -> Result<Vec<Live<V>>, RequestError> {
        Ok(with_views(
            kind,
            self.fetch_selected_json(kind, selector).await?,
        ))
    }

    /// As [`Self::get`], without the cost of reading the object.
    pub fn has(&self, id: &ObjectId) -> bool {
        let has = |store: &mut Store| {
            if store.awaited.is_some() {
                Demand::Object(self.name.into(), id.clone()).note();
            }
            store.has(self.name, &id.name)
        };
        self.cluster.with_store(id.kind, has) == Some(true)
    }

    /// As [`Self::list`], without the cost of reading each object.
    pub fn names(&self, kind: &Kind) -> Vec<String> {
        let is_foreign = || {
            self.cluster.fleet.on_demand.contains(&kind) && !self.cluster.is_of_a_tenant(self.name)
        };
        match self.cluster.awaited(kind) {
            Some(awaited) if is_foreign() => Demand::Listed(awaited.kind).note(),
            Some(awaited) => Demand::All(self.name.into(), awaited.kind).note(),
            None => {}
        }
        let names =
            |store: &mut Store| store.names(self.name).into_iter().map(Into::into).collect();
        self.cluster.with_store(kind, names).unwrap_or_default()
    }

    /// The names of the objects whose JSON holds `text`. It is much cheaper than parsing them all.
    pub fn mentioning(&self, kind: &Kind, text: &str) -> Vec<String> {
        self.names_where(kind, &|entry| entry.holds(text))
    }

    /// The names of the objects that may refer to `name`. For an indexed kind it reads none of them.
    pub fn naming(&self, kind: &Kind, name: &str) -> Vec<String> {
        self.names_where(kind, &|entry| entry.names(name))
    }

    fn names_where(&self, kind: &Kind, is_wanted: &dyn Fn(&Entry) -> bool) -> Vec<String> {
        self.map_entries(kind, |entry| is_wanted(entry).then(|| entry.name().into()))
    }

    pub(crate) fn map_entries<T>(&self, kind: &Kind, read: impl Fn(&Entry) -> Option<T>) -> Vec<T> {
        let stores = self.cluster.stores.lock();
        let Some((kind, store)) = stores.get_key_value(kind) else {
            return Vec::new();
        };
        if store.lacks_any(self.name) {
            Demand::All(self.name.into(), kind).note();
        }
        store.list(self.name).filter_map(read).collect()
    }

    /// Fills the cache with what the namespace has now, for a command that follows no watch.
    pub async fn read_once(&self, kind: &'static Kind) -> Result<(), RequestError> {
        let all = self.fetch_all::<()>(kind).await?;
        self.cluster.start_caching(kind, kind);
        for live in all {
            let entry = self.cluster.entry(kind, &mut live.into_json());
            self.cluster.with_store(kind, |store| store.watched(entry));
        }
        Ok(())
    }

    /// Whether our rights allow it, be the kind installed or not.
    pub async fn may_list(&self, kind: &Kind) -> Result<bool, RequestError> {
        match self
            .cluster
            .send(&format!("{}?limit=1", self.collection(kind)?), Request::Get)
            .await
        {
            Err(RequestError::Refused { code: 403, .. }) => Ok(false),
            Err(error) if !error.is_not_found() && !matches!(error, RequestError::NotJson) => {
                Err(error)
            }
            _ => Ok(true),
        }
    }

    pub(crate) fn with_entry<T>(&self, id: &ObjectId, read: impl FnOnce(&Entry) -> T) -> Option<T> {
        let read = |store: &mut Store| {
            if store.lacks(self.name, &id.name) {
                Demand::Object(self.name.into(), id.clone()).note();
            }
            store.get(self.name, &id.name).map(read)
        };
        self.cluster.with_store(id.kind, read).flatten()
    }

    pub(crate) fn metrics(&self) -> &Metrics {
        &self.cluster.metrics
    }
}

fn with_views<V: View>(kind: &'static Kind, objects: Vec<Value>) -> Vec<Live<V>> {
    objects
        .into_iter()
        .map(|json| Live::new(kind, json))
        .collect()
}
