//! An object as a list or a watch delivers it. Its text is parsed later and by itself, so that no
//! object can make a whole list unreadable.

use std::borrow::Cow;

use hostplane_runtime::json;
use kube::core::{ApiResource, DynamicResourceScope, ObjectMeta, Resource};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::Kind;

/// With `ONLY_METADATA`, the API server is asked to leave out the rest.
#[derive(Clone, Debug)]
pub struct Unread<const ONLY_METADATA: bool> {
    /// Only what a watcher needs.
    metadata: ObjectMeta,
    text: Box<RawValue>,
}

#[derive(Deserialize)]
struct Head {
    metadata: Names,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Names {
    name: Option<String>,
    namespace: Option<String>,
    resource_version: Option<String>,
}

/// The kind as kube's own `Api` takes it.
pub fn api_resource(kind: &Kind) -> ApiResource {
    ApiResource {
        group: kind.group.into(),
        version: kind.version.into(),
        api_version: kind.api_version(),
        kind: kind.name.into(),
        plural: kind.plural.into(),
    }
}

/// An object of which only the name is known.
pub fn bare(namespace: &str, name: &str) -> Value {
    serde_json::json!({ "metadata": { "namespace": namespace, "name": name } })
}

impl<const ONLY_METADATA: bool> Unread<ONLY_METADATA> {
    /// The namespace, the name and the resource version.
    pub fn head(&self) -> (&str, &str, u64) {
        let ObjectMeta {
            namespace,
            name,
            resource_version,
            ..
        } = &self.metadata;
        let [namespace, name, version] =
            [namespace, name, resource_version].map(|text| text.as_deref().unwrap_or_default());
        (namespace, name, version.parse().unwrap_or_default())
    }

    pub fn read(self, kind: &Kind) -> Value {
        let ObjectMeta {
            name, namespace, ..
        } = &self.metadata;
        let (object, is_cut) = json::object(self.text.get())
            .unwrap_or_else(|_| (serde_json::json!({ "metadata": self.metadata }), true));
        if is_cut {
            tracing::warn!(
                kind = kind.name,
                namespace,
                name,
                "a part is too large or nested too deeply, and is not read"
            );
        }
        object
    }
}

impl<'de, const ONLY_METADATA: bool> Deserialize<'de> for Unread<ONLY_METADATA> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let text = Box::<RawValue>::deserialize(input)?;
        let Head {
            metadata:
                Names {
                    name,
                    namespace,
                    resource_version,
                },
        } = serde_json::from_str(text.get()).map_err(serde::de::Error::custom)?;
        Ok(Self {
            metadata: ObjectMeta {
                name,
                namespace,
                resource_version,
                ..Default::default()
            },
            text,
        })
    }
}

impl<const ONLY_METADATA: bool> Resource for Unread<ONLY_METADATA> {
    type DynamicType = ApiResource;
    type Scope = DynamicResourceScope;

    fn kind(resource: &ApiResource) -> Cow<'_, str> {
        (&resource.kind).into()
    }

    fn group(resource: &ApiResource) -> Cow<'_, str> {
        (&resource.group).into()
    }

    fn version(resource: &ApiResource) -> Cow<'_, str> {
        (&resource.version).into()
    }

    fn plural(resource: &ApiResource) -> Cow<'_, str> {
        (&resource.plural).into()
    }

    fn metadata_api() -> bool {
        ONLY_METADATA
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}
