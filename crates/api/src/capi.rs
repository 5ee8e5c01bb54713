//! The two versions of Cluster API's own kinds, and how each spells a reference.

use serde::{Deserialize, Serialize};

use crate::{Kind, ObjectId};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Version {
    V1Beta1,
    V1Beta2,
}

impl Version {
    /// Of one of Cluster API's own kinds, as a cluster serves it.
    pub fn of(served: &Kind) -> Self {
        match served.version {
            "v1beta1" => Self::V1Beta1,
            _ => Self::V1Beta2,
        }
    }
}

/// What a stored reference says in both versions.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct StoredReference {
    pub kind: String,
    pub name: String,
}

/// Our fields of a reference to a provider's object, or to a control plane.
#[derive(Debug, Serialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
pub enum Reference<'a> {
    V1Beta1 {
        #[serde(skip_serializing_if = "Option::is_none")]
        api_version: Option<String>,
        kind: &'a str,
        namespace: &'a str,
        name: &'a str,
    },
    V1Beta2 {
        api_group: &'a str,
        kind: &'a str,
        name: &'a str,
    },
}

impl<'a> Reference<'a> {
    /// Cluster API moves a `stored` reference to the newest version of its kind, and would undo
    /// each write of ours. So the version is ours only until the reference has that kind.
    pub fn new(
        version: Version,
        namespace: &'a str,
        to: &'a ObjectId,
        stored: &StoredReference,
    ) -> Self {
        let (kind, name) = (to.kind.name, &*to.name);
        match version {
            Version::V1Beta1 => Self::V1Beta1 {
                api_version: (stored.kind != kind).then(|| to.kind.api_version()),
                kind,
                namespace,
                name,
            },
            Version::V1Beta2 => Self::V1Beta2 {
                api_group: to.kind.group,
                kind,
                name,
            },
        }
    }
}
