//! An object as a list or a watch delivers it. Its text is parsed later and by itself, so that no
//! object can make a whole list unreadable.

use std::borrow::Cow;

use hostplane_runtime::json;
use kube::core::{ApiResource, DynamicResourceScope, ObjectMeta, Resource};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::Kind;

#[derive(Clone, Debug)]
pub struct Unread {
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

impl Unread {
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

impl<'de> Deserialize<'de> for Unread {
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

impl Resource for Unread {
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

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}
