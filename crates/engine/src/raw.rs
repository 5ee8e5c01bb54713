//! Requests about single objects, as plain JSON. Each answer goes into the cache at once.
//!
//! They are private, so that every controller writes through the types in [`crate::write`].

use serde_json::{Value, json};

use crate::cache::Entry;
use crate::drift::Digest;
use crate::object::Fields;
use crate::ownership::MANAGER;
use crate::requests::Request;
use crate::{Kind, Namespace, ObjectId, RequestError, kinds};

/// A field that the schema lacks is an error, as it is in an apply, and is not dropped in silence.
const STRICT: &str = "fieldValidation=Strict";

impl Namespace<'_> {
    pub(crate) fn get_json(&self, id: &ObjectId) -> Option<Value> {
        self.with_entry(id, Entry::object)
    }

    /// Sorted by name.
    pub(crate) fn list_json(&self, kind: &Kind) -> Vec<Value> {
        self.map_entries(kind, |entry| Some(entry.object()))
    }

    /// Reads from the API server, past the cache.
    pub(crate) async fn fetch_json(&self, id: &ObjectId) -> Result<Option<Value>, RequestError> {
        match self.cluster.send(&self.path(id)?, Request::Get).await {
            Ok(object) => Ok(Some(self.remember(id.kind, object, None))),
            Err(error) if error.is_not_found() => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Lists from the API server, past the cache. An absent kind has no objects.
    pub(crate) async fn fetch_all_json(&self, kind: &Kind) -> Result<Vec<Value>, RequestError> {
        let objects = self.fetch_list(&self.collection(kind)?).await?;
        // Only a watch finds out which version is served.
        match kind.fallback().filter(|_| !self.cluster.has(kind)) {
            Some(earlier) if objects.is_empty() => {
                self.fetch_list(&self.collection(earlier)?).await
            }
            _ => Ok(objects),
        }
    }

    pub(crate) async fn fetch_selected_json(
        &self,
        kind: &Kind,
        selector: &str,
    ) -> Result<Vec<Value>, RequestError> {
        let selector = String::from_iter(url::form_urlencoded::byte_serialize(selector.as_bytes()));
        self.fetch_list(&format!(
            "{}?labelSelector={selector}",
            self.collection(kind)?
        ))
        .await
    }

    /// The same, for those of one name.
    pub(crate) async fn fetch_named_json(
        &self,
        kind: &Kind,
        name: &str,
    ) -> Result<Vec<Value>, RequestError> {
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

    pub(crate) async fn create_json(
        &self,
        kind: &'static Kind,
        mut object: Value,
    ) -> Result<Value, RequestError> {
        object["apiVersion"] = self.cluster.as_served(kind).api_version().into();
        object["kind"] = kind.name.into();
        let path = format!("{}?fieldManager={MANAGER}&{STRICT}", self.collection(kind)?);
        Ok(self.remember(
            kind,
            self.write(kind, &path, Request::Create(&object)).await?,
            None,
        ))
    }

    /// Sends a JSON merge patch, which fails with a conflict if `read` has changed meanwhile.
    pub(crate) async fn patch(
        &self,
        kind: &'static Kind,
        read: &Value,
        patch: Value,
    ) -> Result<Value, RequestError> {
        self.merge(kind, read, "", patch).await
    }

    /// As [`Self::patch`], for the status.
    pub(crate) async fn patch_status(
        &self,
        kind: &'static Kind,
        read: &Value,
        status: Value,
    ) -> Result<Value, RequestError> {
        self.merge(kind, read, "/status", json!({ "status": status }))
            .await
    }

    /// Writes the status whole, nulls included. It fails with a conflict if `read` has changed.
    pub(crate) async fn replace_status(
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

    /// Deletes the very object that was read, and no later one of its name.
    pub(crate) async fn delete_json(
        &self,
        kind: &'static Kind,
        read: &Value,
    ) -> Result<(), RequestError> {
        self.delete_if(kind, read, json!({ "uid": read.uid() }))
            .await
    }

    /// As [`Self::delete_json`], but fails with a conflict if `read` has changed meanwhile.
    pub(crate) async fn delete_unchanged(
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
                if let Some(entry) = self.entry_for(kind, &mut left) {
                    self.cluster.with_store(kind, |store| store.answered(entry));
                }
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
    pub(crate) async fn apply(&self, id: &ObjectId, object: &Value) -> Result<(), RequestError> {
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

    /// As [`Self::patch`], for a subresource such as `/approval`.
    pub(crate) async fn merge(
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
        crate::demand::halt_if_missed().await;
        self.cluster
            .metrics
            .writes
            .with_label_values(&[kind.name])
            .inc();
        self.cluster.send(path, request).await
    }

    fn remember(&self, kind: &Kind, object: Value, applied: Option<Digest>) -> Value {
        // The write that removes the last finalizer is answered with an object that is gone.
        if !object.is_being_deleted()
            && let Some(mut entry) = self.entry_for(kind, &mut object.clone())
        {
            // An object that the cache's selector had missed may hold fields that the next pass must take over.
            entry.applied = applied.filter(|_| !entry.has_foreign_content);
            self.cluster.with_store(kind, |store| store.answered(entry));
        }
        object
    }

    /// None if the cache has moved to another version of the kind since the request was sent.
    fn entry_for(&self, kind: &Kind, answer: &mut Value) -> Option<Entry> {
        let served = self.cluster.as_served(kind);
        let is_current = kind.fallback().is_none() || answer["apiVersion"] == served.api_version();
        is_current.then(|| self.cluster.entry(served, answer))
    }

    /// The namespace `""` stands for all of them.
    pub(crate) fn collection(&self, kind: &Kind) -> Result<String, RequestError> {
        let kind = self.cluster.as_served(kind);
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

/// A Namespace has finalizers in its spec too.
fn is_held(object: &Value) -> bool {
    let has_finalizers = |part: &str| !object[part]["finalizers"].items().is_empty();
    object.is_being_deleted() && (has_finalizers("metadata") || has_finalizers("spec"))
}

/// A name may come from a user's spec, and must not lead out of its collection.
pub(crate) fn segment(name: &str) -> Result<&str, RequestError> {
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
