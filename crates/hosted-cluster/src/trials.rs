//! A spec is valid only if its control plane can be planned. That takes half of a pass, so the outcome is kept.

use std::collections::{BTreeSet, HashMap};
use std::hash::BuildHasher;
use std::sync::Arc;

use hostplane_engine::Blocked;
use hostplane_engine::{Object, ObjectId};
use hostplane_profile_kubernetes::Config;
use hostplane_profile_kubernetes::Observed;
use parking_lot::Mutex;
use serde_json::Value;

/// Beyond this many specs, all are forgotten.
const MOST_KEPT: usize = 4096;

type Objects = Arc<BTreeSet<ObjectId>>;

/// The specs that could be planned, by a keyed hash. It serves one `Settings`.
#[derive(Default)]
pub struct Trials(Mutex<HashMap<u64, Objects>>);

impl Trials {
    /// The objects that the control plane writes itself. `config` is that of `control_plane`.
    pub(crate) fn objects_of(
        &self,
        control_plane: &Value,
        config: &Config,
    ) -> Result<Objects, Blocked> {
        let mut kept = self.0.lock();
        let key = kept.hasher().hash_one(control_plane);
        if let Some(objects) = kept.get(&key) {
            return Ok(objects.clone());
        }
        let components = hostplane_profile_kubernetes::plan(config, &Observed::default())?;
        let planned = components
            .iter()
            .flat_map(|component| &component.objects)
            .map(Object::id);
        let objects: Objects = Arc::new(planned.cloned().collect());
        // Most clusters have the same ones.
        let objects = kept
            .values()
            .take(8)
            .find(|known| **known == objects)
            .cloned()
            .unwrap_or(objects);
        if kept.len() >= MOST_KEPT {
            kept.clear();
        }
        kept.insert(key, objects.clone());
        Ok(objects)
    }
}
