//! Single writes that somebody has asked for, as opposed to a state that a controller keeps.

use serde::Serialize;

use super::{Patch, to_json};
use crate::{Live, Manifest, Namespace, ObjectId, RequestError};

/// Each call sends exactly one request with exactly what it is given, and logs nothing. A command
/// can so tell its user in its own words what it did, or why the API server refused.
#[derive(Clone, Copy)]
pub struct Direct<'a>(Namespace<'a>);

impl<'a> Namespace<'a> {
    pub fn direct(self) -> Direct<'a> {
        Direct(self)
    }
}

impl Direct<'_> {
    /// Fails with a conflict if the name is taken.
    pub async fn create(self, manifest: Manifest) -> Result<Live, RequestError> {
        let kind = manifest.id.kind;
        Ok(Live::new(
            kind,
            self.0.create_json(kind, manifest.body).await?,
        ))
    }

    /// A server-side apply.
    pub async fn apply(self, manifest: &Manifest) -> Result<(), RequestError> {
        self.0.apply(&manifest.id, &manifest.body).await
    }

    /// Fails with a conflict if the object has changed since it was read.
    pub async fn patch(self, live: &Live, patch: Patch) -> Result<(), RequestError> {
        let patched = self.0.patch(live.kind(), live.json(), patch.0).await;
        patched.map(drop)
    }

    /// Changes whichever version of the object there is.
    pub async fn patch_named(self, id: &ObjectId, patch: Patch) -> Result<(), RequestError> {
        let unread = Manifest::empty(id.kind, &id.name).body;
        self.patch(&Live::new(id.kind, unread), patch).await
    }

    /// For a status that has no other writer. It fails with a conflict if the object has changed.
    pub async fn replace_status(
        self,
        live: &Live,
        status: &impl Serialize,
    ) -> Result<(), RequestError> {
        let status = to_json(status);
        let replaced = self.0.replace_status(live.kind(), live.json(), status);
        replaced.await.map(drop)
    }

    /// Deletes the very object that was read, and no later one of its name.
    pub async fn delete<V>(self, live: &Live<V>) -> Result<(), RequestError> {
        self.0.delete_json(live.kind(), live.json()).await
    }
}
