//! The names of kinds and of objects.

use std::fmt;

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Kind {
    pub name: &'static str,
    pub group: &'static str,
    pub version: &'static str,
    pub plural: &'static str,
    pub is_namespaced: bool,
}

impl Kind {
    pub fn named(&'static self, name: impl Into<String>) -> ObjectId {
        ObjectId {
            kind: self,
            name: name.into(),
        }
    }

    pub fn api_version(&self) -> String {
        if self.group.is_empty() {
            self.version.into()
        } else {
            format!("{}/{}", self.group, self.version)
        }
    }

    pub fn discovery_path(&self) -> String {
        format!(
            "/{}/{}",
            if self.group.is_empty() { "api" } else { "apis" },
            self.api_version()
        )
    }
}

/// An object in the namespace at hand.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ObjectId {
    pub kind: &'static Kind,
    pub name: String,
}

impl fmt::Display for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} {}", self.kind.name, self.name)
    }
}
