//! A cluster as a controller sees it: reads from a cache, and writes that keep the cache current.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use hostplane_api::views::View;
use hostplane_runtime::server::{Readiness, Routes};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::Live;
use crate::cache::{Entry, Store};
use crate::drift::{Digest, first_difference};
use crate::object::Fields;
use crate::ownership::MANAGER;
use crate::requests::{self, Request};
use crate::{Kind, Metrics, ObjectId, RequestError, Sample, Subject, kinds};

/// A field that the schema lacks is an error, as it is in an apply, and is not dropped in silence.
const STRICT: &str = "fieldValidation=Strict";

pub struct Cluster {
    pub(crate) client: kube::Client,
    pub(crate) metrics: Metrics,
    pub(crate) is_listed: tokio::sync::watch::Sender<bool>,
    pub(crate) has_worked: tokio::sync::Notify,
    /// Whether the first list of a kind, without which no pass starts, has only failed so far.
    pub(crate) unlistable: Arc<Mutex<BTreeMap<&'static Kind, bool>>>,
    pub(crate) fleet: Fleet,
    stores: Mutex<BTreeMap<&'static Kind, Store>>,
}

/// What the engine must know to serve many tenants from one process.
#[derive(Clone, Copy)]
pub struct Fleet {
    /// Thousands of these may be in one namespace, and are searched with [`Namespace::naming`].
    pub indexed: &'static [&'static Kind],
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
                tenant_of: |_, _| None,
            },
            stores: Mutex::default(),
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
        self.metrics.samples.replace(topic, subject, samples);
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

    /// The namespaces in which the cache has objects of the kind.
    pub fn namespaces_with(&self, kind: &Kind) -> BTreeSet<String> {
        self.with_store(kind, |store| {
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

    pub(crate) fn start_caching(&self, kind: &'static Kind) {
        self.stores.lock().entry(kind).or_default();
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
        requests::send(&self.client, &self.metrics, path, request).await
    }
}

impl Namespace<'_> {
    pub fn get(&self, id: &ObjectId) -> Option<Value> {
        self.with_entry(id, Entry::object)
    }

    /// Reads from the cache.
    pub fn get_typed<V: View>(&self, id: &ObjectId) -> Option<Live<V>> {
        Some(Live::new(id.kind, self.get(id)?))
    }

    /// Reads from the cache, sorted by name.
    pub fn list_typed<V: View>(&self, kind: &'static Kind) -> Vec<Live<V>> {
        with_views(kind, self.list(kind))
    }

    /// Reads from the API server, past the cache.
    pub async fn fetch_typed<V: View>(
        &self,
        id: &ObjectId,
    ) -> Result<Option<Live<V>>, RequestError> {
        Ok(self.fetch(id).await?.map(|json| Live::new(id.kind, json)))
    }

    /// Lists from the API server, past the cache. An absent kind has no objects.
    pub async fn fetch_all_typed<V: View>(
        &self,
        kind: &'static Kind,
    ) -> Result<Vec<Live<V>>, RequestError> {
        Ok(with_views(kind, self.fetch_all(kind).await?))
    }

    /// The same, for those of one name.
    pub async fn fetch_named_typed<V: View>(
        &self,
        kind: &'static Kind,
        name: &str,
    ) -> Result<Vec<Live<V>>, RequestError> {
        Ok(with_views(kind, self.fetch_named(kind, name).await?))
    }

    /// As [`Self::get`], without the cost of reading the object.
    pub fn has(&self, id: &ObjectId) -> bool {
        self.with_entry(id, |_| ()).is_some()
    }

    /// Sorted by name.
    pub fn list(&self, kind: &Kind) -> Vec<Value> {
        let objects = |store: &mut Store| store.list(self.name).map(Entry::object).collect();
        self.cluster.with_store(kind, objects).unwrap_or_default()
    }

    /// As [`Self::list`], without the cost of reading each object.
    pub fn names(&self, kind: &Kind) -> Vec<String> {
        self.names_where(kind, &|_| true)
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
        let names = |store: &mut Store| {
            store
                .list(self.name)
                .filter(|entry| is_wanted(entry))
                .map(|entry| entry.name().into())
                .collect()
        };
        self.cluster.with_store(kind, names).unwrap_or_default()
    }

    /// Reads from the API server, past the cache.
    pub async fn fetch(&self, id: &ObjectId) -> Result<Option<Value>, RequestError> {
        match self.cluster.send(&self.path(id)?, Request::Get).await {
            Ok(object) => Ok(Some(self.remember(id.kind, object, None))),
            Err(error) if error.is_not_found() => Ok(None),
            Err(error) => Err(error),
        }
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

    /// Lists from the API server, past the cache. An absent kind has no objects.
    pub async fn fetch_all(&self, kind: &Kind) -> Result<Vec<Value>, RequestError> {
        self.fetch_list(&self.collection(kind)?).await
    }

    /// The same, for those of one name.
    pub async fn fetch_named(&self, kind: &Kind, name: &str) -> Result<Vec<Value>, RequestError> {
        self.fetch_list(&format!(
            "{}?fieldSelector=metadata.name%3D{}",
            self.collection(kind)?,
            segment(name)?
        ))
        .await
    }

    async fn fetch_list(&self, path: &str) -> Result<Vec<Value>, RequestError> {
        match self.cluster.send(path, Request::Get).await {
            Ok(list) => Ok(list["items"].items().to_vec()),
            Err(error) if error.is_not_found() => Ok(Vec::new()),
            Err(error) => Err(error),
        }
    }

    pub async fn create(
        &self,
        kind: &'static Kind,
        mut object: Value,
    ) -> Result<Value, RequestError> {
        object["apiVersion"] = kind.api_version().into();
        object["kind"] = kind.name.into();
        let path = format!("{}?fieldManager={MANAGER}&{STRICT}", self.collection(kind)?);
        Ok(self.remember(
            kind,
            self.write(kind, &path, Request::Create(&object)).await?,
            None,
        ))
    }

    /// Sends a JSON merge patch, which fails with a conflict if `read` has changed meanwhile.
    pub async fn patch(
        &self,
        kind: &'static Kind,
        read: &Value,
        patch: Value,
    ) -> Result<Value, RequestError> {
        self.merge(kind, read, "", patch).await
    }

    /// As [`Self::patch`], for the status.
    pub async fn patch_status(
        &self,
        kind: &'static Kind,
        read: &Value,
        status: Value,
    ) -> Result<Value, RequestError> {
        self.merge(kind, read, "/status", json!({ "status": status }))
            .await
    }

    /// Writes the status whole, nulls included. It fails with a conflict if `read` has changed.
    pub async fn replace_status(
        &self,
        kind: &'static Kind,
        read: &Value,
        status: Value,
    ) -> Result<Value, RequestError> {
        let mut object = read.clone();
        object["status"] = status;
        let path = format!(
            "{}/status?fieldManager={MANAGER}",
            self.path(&kind.named(read.name()))?
        );
        Ok(self.remember(
            kind,
            self.write(kind, &path, Request::Replace(&object)).await?,
            None,
        ))
    }

    /// For an object that others write too: creates it, or patches it if it lacks part of `wanted`.
    pub async fn ensure(&self, kind: &'static Kind, wanted: Value) -> Result<Value, RequestError> {
        match self.get(&kind.named(wanted.name())) {
            None => self.create(kind, wanted).await,
            Some(live) if first_difference(&wanted, &live).is_none() => Ok(live),
            Some(live) => self.patch(kind, &live, wanted).await,
        }
    }

    /// Deletes the very object that was read, and no later one of its name.
    pub async fn delete(&self, kind: &'static Kind, read: &Value) -> Result<(), RequestError> {
        self.delete_if(kind, read, json!({ "uid": read.uid() }))
            .await
    }

    /// As [`Self::delete`], but fails with a conflict if `read` has changed meanwhile.
    pub async fn delete_unchanged(
        &self,
        kind: &'static Kind,
        read: &Value,
    ) -> Result<(), RequestError> {
        let version = &read["metadata"]["resourceVersion"];
        self.delete_if(
            kind,
            read,
            json!({ "uid": read.uid(), "resourceVersion": version }),
        )
        .await
    }

    async fn delete_if(
        &self,
        kind: &'static Kind,
        read: &Value,
        preconditions: Value,
    ) -> Result<(), RequestError> {
        let options = json!({ "preconditions": preconditions, "propagationPolicy": "Background" });
        match self
            .write(
                kind,
                &self.path(&kind.named(read.name()))?,
                Request::Delete(&options),
            )
            .await
        {
            Err(error) if !error.is_not_found() => Err(error),
            // A pass that missed it in the cache would take it for gone.
            Ok(mut left) if is_held(&left) => {
                self.cluster.with_store(kind, |store| {
                    store.answered(self.cluster.entry(kind, &mut left))
                });
                Ok(())
            }
            _ => {
                self.cluster
                    .with_store(kind, |store| store.forget(self.name, read.name()));
                Ok(())
            }
        }
    }

    /// A server-side apply.
    pub async fn apply(&self, id: &ObjectId, object: &Value) -> Result<(), RequestError> {
        self.apply_planned(id, object, None).await
    }

    /// The cache notes `state` as the plan that led to the answer.
    pub(crate) async fn apply_planned(
        &self,
        id: &ObjectId,
        object: &Value,
        state: Option<Digest>,
    ) -> Result<(), RequestError> {
        let path = format!("{}?fieldManager={MANAGER}&force=true", self.path(id)?);
        self.remember(
            id.kind,
            self.write(id.kind, &path, Request::Apply(object)).await?,
            state,
        );
        Ok(())
    }

    /// Fails with a conflict if the object has changed since it was read.
    pub(crate) async fn replace(
        &self,
        id: &ObjectId,
        object: &Value,
    ) -> Result<Value, RequestError> {
        self.write(id.kind, &self.path(id)?, Request::Replace(object))
            .await
    }

    pub(crate) async fn replace_planned(
        &self,
        id: &ObjectId,
        object: &Value,
    ) -> Result<(), RequestError> {
        self.remember(id.kind, self.replace(id, object).await?, None);
        Ok(())
    }

    pub(crate) async fn events_about(&self, object: &Value) -> Result<Value, RequestError> {
        let (events, uid) = (self.collection(kinds::EVENT)?, object.uid());
        self.cluster
            .send(
                &format!("{events}?fieldSelector=involvedObject.uid%3D{uid}"),
                Request::Get,
            )
            .await
    }

    pub(crate) fn with_entry<T>(&self, id: &ObjectId, read: impl FnOnce(&Entry) -> T) -> Option<T> {
        self.cluster
            .with_store(id.kind, |store| store.get(self.name, &id.name).map(read))
            .flatten()
    }

    pub(crate) fn metrics(&self) -> &Metrics {
        &self.cluster.metrics
    }

    /// As [`Self::patch`], for a subresource such as `/approval`.
    pub async fn merge(
        &self,
        kind: &'static Kind,
        read: &Value,
        subresource: &str,
        mut patch: Value,
    ) -> Result<Value, RequestError> {
        if let Some(version) = read["metadata"].get("resourceVersion") {
            patch["metadata"]["resourceVersion"] = version.clone();
        }
        let mut path = format!(
            "{}{subresource}?fieldManager={MANAGER}",
            self.path(&kind.named(read.name()))?
        );
        // An older CRD may lack a field of the status, and the rest of that is still worth having.
        if subresource.is_empty() {
            path = format!("{path}&{STRICT}");
        }
        Ok(self.remember(
            kind,
            self.write(kind, &path, Request::Merge(&patch)).await?,
            None,
        ))
    }

    pub(crate) async fn write(
        &self,
        kind: &Kind,
        path: &str,
        request: Request<'_>,
    ) -> Result<Value, RequestError> {
        self.cluster
            .metrics
            .writes
            .with_label_values(&[kind.name])
            .inc();
        self.cluster.send(path, request).await
    }

    fn remember(&self, kind: &Kind, object: Value, applied: Option<Digest>) -> Value {
        // The write that removes the last finalizer is answered with an object that is gone.
        if !object.is_being_deleted() {
            let mut entry = self.cluster.entry(kind, &mut object.clone());
            // An object that the cache's selector had missed may hold fields that the next pass must take over.
            entry.applied = applied.filter(|_| !entry.has_foreign_content);
            self.cluster.with_store(kind, |store| store.answered(entry));
        }
        object
    }

    /// The namespace `""` stands for all of them.
    pub(crate) fn collection(&self, kind: &Kind) -> Result<String, RequestError> {
        match self.name {
            name if name.is_empty() || !kind.is_namespaced => {
                Ok(format!("{}/{}", kind.discovery_path(), kind.plural))
            }
            name => Ok(format!(
                "{}/namespaces/{}/{}",
                kind.discovery_path(),
                segment(name)?,
                kind.plural
            )),
        }
    }

    pub(crate) fn path(&self, id: &ObjectId) -> Result<String, RequestError> {
        Ok(format!(
            "{}/{}",
            self.collection(id.kind)?,
            segment(&id.name)?
        ))
    }
}

fn with_views<V: View>(kind: &'static Kind, objects: Vec<Value>) -> Vec<Live<V>> {
    objects
        .into_iter()
        .map(|json| Live::new(kind, json))
        .collect()
}

/// A Namespace has finalizers in its spec too.
fn is_held(object: &Value) -> bool {
    let has_finalizers = |part: &str| !object[part]["finalizers"].items().is_empty();
    object.is_being_deleted() && (has_finalizers("metadata") || has_finalizers("spec"))
}

/// A name may come from a user's spec, and must not lead out of its collection.
fn segment(name: &str) -> Result<&str, RequestError> {
    let is_safe = name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-.:_".contains(c));
    if is_safe {
        Ok(name)
    } else {
        Err(RequestError::Name(name.into()))
    }
}
