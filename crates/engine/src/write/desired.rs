//! An object of which only some fields are ours.

use serde::Serialize;
use serde_json::Value;

use super::{Patch, to_json};
use crate::patch::{is_empty, merge, needed, replacing};
use crate::{Kind, Live, Manifest, Namespace, ObjectId};
use hostplane_api::views::View;
use hostplane_api::without_nulls;

/// The desired state of an object that has other writers too. It says how much of the object is
/// ours: fields that always hold, defaults that others may change, and fields that only a new
/// object gets. It is written by create and merge patch, and takes over no other field.
#[derive(Clone, Debug)]
pub struct Desired {
    pub id: ObjectId,
    pub presence: Presence,
    always: Patch,
    /// The top-level field of `always` in which nobody else has a say.
    exact: Option<&'static str>,
    defaults: Patch,
    at_creation: Patch,
    status: Option<Value>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Presence {
    /// It is created if it is missing.
    Required,
    /// It is another program's to create.
    IfPresent,
    /// It is deleted, whoever owns it.
    Absent,
}

impl Desired {
    pub fn new(id: ObjectId) -> Self {
        Self {
            id,
            presence: Presence::Required,
            always: Patch::new(),
            exact: None,
            defaults: Patch::new(),
            at_creation: Patch::new(),
            status: None,
        }
    }

    pub fn if_present(id: ObjectId) -> Self {
        let presence = Presence::IfPresent;
        Self {
            presence,
            ..Self::new(id)
        }
    }

    pub fn absent(id: ObjectId) -> Self {
        let presence = Presence::Absent;
        Self {
            presence,
            ..Self::new(id)
        }
    }

    /// It is created if it is missing, and never changed.
    pub fn once(manifest: Manifest) -> Self {
        Self::new(manifest.id).at_creation(Patch(manifest.body))
    }

    pub fn always(self, fields: Patch) -> Self {
        let always = self.always.and(fields);
        Self { always, ..self }
    }

    /// A top-level field that holds this value and nothing else. An object has one such at most.
    pub fn exactly(mut self, field: &'static str, value: &(impl Serialize + ?Sized)) -> Self {
        self.always.0[field] = without_nulls(to_json(value));
        let exact = Some(field);
        Self { exact, ..self }
    }

    /// Each is set while it is empty.
    pub fn defaults(self, fields: Patch) -> Self {
        let defaults = self.defaults.and(fields);
        Self { defaults, ..self }
    }

    pub fn at_creation(self, fields: Patch) -> Self {
        let at_creation = self.at_creation.and(fields);
        Self {
            at_creation,
            ..self
        }
    }

    /// Fields of the status that always hold.
    pub fn status(self, fields: &(impl Serialize + ?Sized)) -> Self {
        let status = Some(to_json(fields));
        Self { status, ..self }
    }

    /// What is created where there is no such object.
    pub fn manifest(&self) -> Manifest {
        let mut object = self.at_creation.0.clone();
        merge(&mut object, self.fields_for(&self.at_creation.0));
        Manifest::new(self.kind(), &self.id.name, without_nulls(object))
    }

    /// What would be sent for the object as it is, the status aside. `None` if nothing would.
    pub fn patch_for<V>(&self, live: &Live<V>) -> Option<Value> {
        self.change(live.json())
    }

    /// The same for its status.
    pub fn status_patch_for<V>(&self, live: &Live<V>) -> Option<Value> {
        needed(self.status.as_ref()?, &live.json()["status"])
    }

    /// The merge patch that `live` needs, if any.
    fn change(&self, live: &Value) -> Option<Value> {
        let mut patch = needed(&self.fields_for(live), live);
        if let Some(field) = self.exact {
            let (ours, theirs) = (&self.always.0[field], &live[field]);
            if ours != theirs && !(is_empty(ours) && is_empty(theirs)) {
                patch.get_or_insert_default()[field] = replacing(ours, theirs);
            }
        }
        patch
    }

    fn fields_for(&self, live: &Value) -> Value {
        let mut wanted = unset(&self.defaults.0, live);
        merge(&mut wanted, self.always.0.clone());
        wanted
    }

    fn kind(&self) -> &'static Kind {
        self.id.kind
    }
}

/// Those of `defaults` that are empty in `live`.
fn unset(defaults: &Value, live: &Value) -> Value {
    let field = |(key, default): (&String, &Value)| match default {
        Value::Object(_) => Some((key.clone(), unset(default, &live[key]))),
        _ => is_empty(&live[key]).then(|| (key.clone(), default.clone())),
    };
    let fields = defaults.as_object().into_iter().flatten();
    fields.filter_map(field).collect()
}

impl Namespace<'_> {
    /// Brings the cached object to its desired state. Returns it as it then is, if there is one.
    pub async fn ensure<V: View>(&self, desired: &Desired) -> anyhow::Result<Option<Live<V>>> {
        let live = self.get(&desired.id);
        let ensured = self.ensure_from(live, desired).await?;
        Ok(ensured.map(Live::with_view))
    }

    /// The same from an object that the caller has read, such as one of a kind that is not watched.
    pub async fn ensure_from(
        &self,
        live: Option<Live>,
        desired: &Desired,
    ) -> anyhow::Result<Option<Live>> {
        let mut live = match (live, desired.presence) {
            (None, Presence::Required) => self.create(desired.manifest()).await?,
            (None, _) => return Ok(None),
            (Some(live), Presence::Absent) => return self.delete(&live).await.map(|()| None),
            (Some(mut live), _) => {
                if let Some(change) = desired.change(live.json()) {
                    self.send_change(&mut live, change).await?;
                }
                live
            }
        };
        if let Some(status) = &desired.status {
            self.update_status(&mut live, status).await?;
        }
        Ok(Some(live))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::kinds;

    fn example() -> Desired {
        Desired::new(kinds::SERVICE.named("a"))
            .always(Patch::new().label("ours", "yes").label("former", None))
            .defaults(Patch::new().spec(&json!({ "type": "NodePort" })))
            .at_creation(Patch::new().annotation("first", "yes"))
    }

    #[test]
    fn a_new_object_gets_every_sort_of_field() {
        let body = example().manifest().body;
        let metadata =
            json!({ "name": "a", "labels": { "ours": "yes" }, "annotations": { "first": "yes" } });
        assert_eq!(body["metadata"], metadata);
        assert_eq!(body["spec"], json!({ "type": "NodePort" }));
    }

    #[test]
    fn an_existing_object_keeps_what_others_have_set() {
        let labels = json!({ "former": "yes", "theirs": "yes" });
        let live = json!({ "metadata": { "labels": labels }, "spec": { "type": "ClusterIP" } });
        let patch = json!({ "metadata": { "labels": { "former": null, "ours": "yes" } } });
        assert_eq!(example().change(&live), Some(patch));
    }

    #[test]
    fn an_exact_field_loses_what_others_have_added() {
        let desired =
            Desired::new(kinds::CONFIG_MAP.named("a")).exactly("data", &json!({ "a": "1" }));
        assert_eq!(desired.change(&json!({ "data": { "a": "1" } })), None);
        let patch = desired.change(&json!({ "data": { "a": "1", "b": "2" } }));
        assert_eq!(patch, Some(json!({ "data": { "a": "1", "b": null } })));
    }
}
