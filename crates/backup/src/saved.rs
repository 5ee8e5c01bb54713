//! An object as a backup holds it.

use hostplane_api::views::{self, Labels, View};
use hostplane_api::without_nulls;
use hostplane_engine::{Data, Kind, Live, Manifest, ObjectId, kinds, to_json};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// It is stored and created again as it was read, so its content is JSON that is passed on unread.
/// Not `Debug`, so that it cannot reach a log.
#[derive(Clone, Deserialize, Serialize)]
#[serde(from = "Value", into = "Value")]
pub struct Saved {
    json: Value,
    head: Head,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct Head {
    kind: String,
    metadata: Metadata,
}

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default)]
struct Metadata {
    name: String,
    namespace: Option<String>,
    labels: Option<Labels>,
    annotations: Option<Labels>,
}

/// An object without what ties it to one management cluster.
#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
struct Portable {
    kind: String,
    metadata: Metadata,
    spec: Value,
    r#type: Value,
    data: Value,
    binary_data: Value,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
struct PortableService {
    metadata: Named,
    spec: ServiceSpec,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
struct Named {
    name: String,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
struct ServiceSpec {
    r#type: Value,
    selector: Value,
    ports: Value,
}

impl Portable {
    fn of<V>(live: &Live<V>) -> Self {
        let mut portable: Self = live.view();
        portable.kind = live.kind().name.into();
        portable.metadata.namespace = None;
        portable
    }

    fn saved(&self) -> Saved {
        without_nulls(to_json(self)).into()
    }
}

impl Saved {
    pub(crate) fn of<V>(live: &Live<V>) -> Self {
        Portable::of(live).saved()
    }

    /// A HostedCluster keeps its namespace, and gets one further annotation.
    pub(crate) fn of_cluster(live: &Live, (key, value): (&str, &str)) -> Self {
        let mut portable = Portable::of(live);
        portable.metadata.namespace = Some(live.namespace().into());
        let annotations = portable.metadata.annotations.get_or_insert_default();
        annotations.insert(key.into(), value.into());
        portable.saved()
    }

    pub(crate) fn of_service<V>(live: &Live<V>) -> Self {
        to_json(&live.view::<PortableService>()).into()
    }

    pub fn name(&self) -> &str {
        &self.head.metadata.name
    }

    /// Only the HostedCluster has one.
    pub fn namespace(&self) -> &str {
        self.head.metadata.namespace.as_deref().unwrap_or_default()
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        Some(self.head.metadata.annotations.as_ref()?.get(key)?)
    }

    pub fn view<V: View>(&self) -> V {
        views::read(&self.json)
    }

    /// Of one that stands for a Secret or a ConfigMap. Whatever it claims, it is never of another kind.
    pub fn id(&self) -> ObjectId {
        match self.head.kind == kinds::SECRET.name {
            true => kinds::SECRET.named(self.name()),
            false => kinds::CONFIG_MAP.named(self.name()),
        }
    }

    /// The field `data` of that Secret or ConfigMap, decoded.
    pub fn data(&self) -> Data {
        let data = self.view::<Portable>().data;
        let only_data = Portable {
            data,
            ..Portable::default()
        };
        Live::<()>::new(self.id().kind, to_json(&only_data)).data()
    }

    pub fn manifest(&self, kind: &'static Kind) -> Manifest {
        Manifest::of(kind, self.name(), &self.json)
    }
}

impl From<Value> for Saved {
    fn from(json: Value) -> Self {
        let head = views::read(&json);
        Self { json, head }
    }
}

impl From<Saved> for Value {
    fn from(saved: Saved) -> Self {
        saved.json
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_object_is_stored_without_what_ties_it_to_its_cluster() {
        let (labels, data) = (json!({ "a": "b" }), json!({ "k": "dg==" }));
        let metadata = json!({ "name": "n", "namespace": "x", "uid": "1", "labels": labels, "annotations": labels });
        let live =
            json!({ "metadata": metadata, "type": "Opaque", "data": data, "immutable": true });
        let metadata = json!({ "name": "n", "labels": labels, "annotations": labels });
        let saved = Saved::of(&Live::<()>::new(kinds::SECRET, live));
        assert_eq!(
            to_json(&saved),
            json!({ "kind": "Secret", "metadata": metadata, "type": "Opaque", "data": data })
        );
        assert_eq!(saved.id().kind, kinds::SECRET);
        assert_eq!(saved.data(), [("k".into(), "v".into())].into());

        let live = json!({ "metadata": metadata, "spec": { "type": "NodePort", "ports": [], "clusterIP": "a" } });
        let spec = json!({ "type": "NodePort", "selector": null, "ports": [] });
        assert_eq!(
            to_json(&Saved::of_service(&Live::<()>::new(kinds::SERVICE, live))),
            json!({ "metadata": { "name": "n" }, "spec": spec })
        );
    }

    #[test]
    fn a_cluster_is_stored_with_its_namespace_and_its_keys() {
        let metadata = json!({ "name": "n", "namespace": "x", "finalizers": ["f"] });
        let live = json!({ "metadata": metadata, "spec": { "a": {}, "b": null }, "status": {} });
        let saved = Saved::of_cluster(&Live::new(kinds::HOSTED_CLUSTER, live), ("keys", "k"));
        assert_eq!(
            serde_json::to_string(&saved).unwrap(),
            r#"{"kind":"HostedCluster","metadata":{"annotations":{"keys":"k"},"name":"n","namespace":"x"},"spec":{"a":{}}}"#
        );
    }
}
