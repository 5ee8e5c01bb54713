//! Desired states to which an API server adds defaults.

use std::collections::BTreeMap;

use parking_lot::Mutex;

use super::Desired;
use crate::drift::{Digest, digest_of};
use crate::{Live, Namespace, ObjectId};

/// Remembers the objects of one cluster that still differed from their desired state right after it
/// was written, as a DaemonSet's spec does. Such an object then costs one needless write after each
/// start, and not one in each pass.
#[derive(Default)]
pub struct Defaulted(Mutex<BTreeMap<(String, ObjectId), Digest>>);

impl Defaulted {
    /// As [`Namespace::ensure_from`], but it does not repeat a patch that has had no effect.
    pub async fn ensure(
        &self,
        namespace: Namespace<'_>,
        live: Option<Live>,
        desired: &Desired,
    ) -> anyhow::Result<()> {
        let key = (namespace.name.to_owned(), desired.id.clone());
        let known = self.0.lock().get(&key).copied();
        let is_settled = |live: &Live| {
            known.is_some()
                && difference(desired, live) == known
                && desired.status_patch_for(live).is_none()
        };
        if live.as_ref().is_some_and(is_settled) {
            return Ok(());
        }
        let written = namespace.ensure_from(live, desired).await?;
        match written.and_then(|live| difference(desired, &live)) {
            Some(left) => self.0.lock().insert(key, left),
            None => self.0.lock().remove(&key),
        };
        Ok(())
    }
}

/// It changes with the patch that `live` needs, and with the content to which that would apply.
fn difference(desired: &Desired, live: &Live) -> Option<Digest> {
    let patch = desired.patch_for(live)?;
    let fields = live.json().as_object().into_iter().flatten();
    let content: Vec<_> = fields
        .filter(|(name, _)| !["apiVersion", "kind", "metadata", "status"].contains(&name.as_str()))
        .collect();
    Some(digest_of(&(patch, live.uid(), content)))
}
