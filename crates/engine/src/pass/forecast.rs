//! What a pass would do to the pods that run, found without a request.

use std::collections::{BTreeMap, BTreeSet};

use hostplane_runtime::describe;
use serde_json::Value;

use super::generated::LostKey;
use super::manifest::{CONFIG_HASH, config_hash};
use super::{Pass, failure};
use crate::drift::first_difference;
use crate::{Blocked, Component, Data, Manifest, Object, ObjectId, kinds, object};

#[derive(Default)]
pub struct Forecast {
    /// The Secrets and ConfigMaps whose entries would change, or that would come or go.
    pub rewritten: BTreeSet<ObjectId>,
    /// By the workload, which exists.
    pub restarts: BTreeMap<ObjectId, Restart>,
    /// Those that would be deleted.
    pub pruned_workloads: BTreeSet<ObjectId>,
    pub failures: Vec<Blocked>,
}

pub struct Restart {
    /// The first in the pod's template that would change.
    pub field: Option<String>,
    /// The mounted objects that would.
    pub files: Vec<ObjectId>,
}

impl Pass<'_> {
    /// Every key counts as established. What follows from a certificate that is yet to be issued is not seen.
    pub fn forecast(&self, components: &[Component]) -> Forecast {
        let mut forecast = Forecast::default();
        let planned = || components.iter().filter(|one| one.blocked.is_none());
        for object in planned().flat_map(|component| &component.objects) {
            match self.would_rewrite(object) {
                Ok(false) => {}
                Ok(true) => drop(forecast.rewritten.insert(object.id().clone())),
                Err(error) => forecast.failures.push(failure(object.id(), &error)),
            }
        }
        for id in planned().flat_map(|component| &component.unwanted) {
            let live = self.namespace.get_json(id).unwrap_or_default();
            if self.is_owner_of(&live) && kinds::WORKLOADS.contains(&id.kind) {
                forecast.pruned_workloads.insert(id.clone());
            } else if self.is_owner_of(&live) && holds_files(id) {
                forecast.rewritten.insert(id.clone());
            }
        }
        for manifest in planned().flat_map(Component::manifests) {
            let restart = self.restart_of(manifest, &forecast.rewritten);
            let restart = restart.map(|restart| (manifest.id.clone(), restart));
            forecast.restarts.extend(restart);
        }
        forecast
    }

    fn would_rewrite(&self, object: &Object) -> anyhow::Result<bool> {
        let id = object.id();
        if !holds_files(id) {
            return Ok(false);
        }
        let live = self.namespace.get_json(id);
        let live = live.map(|live| object::data(id.kind, &live));
        match (object, live) {
            (Object::Key(_), None) => Err(LostKey("it is missing".into()).into()),
            (Object::Key(key), Some(live)) => match key.recipe.check(&live) {
                Ok(()) => Ok(false),
                Err(error) => Err(LostKey(describe(&*error)).into()),
            },
            (_, None) => Ok(true),
            (Object::Manifest(manifest), Some(live)) => {
                Ok(differs(&object::data(id.kind, &manifest.body), &live))
            }
            (Object::Derived(derived), Some(live)) => {
                // One that fails lacks an input, which the pass would make first.
                let entries = derived.recipe.derive(&live, &self.inputs());
                Ok(entries.ok().is_none_or(|entries| differs(&entries, &live)))
            }
        }
    }

    fn restart_of(&self, manifest: &Manifest, rewritten: &BTreeSet<ObjectId>) -> Option<Restart> {
        let id = &manifest.id;
        let live = self.namespace.get_json(id);
        let mut live = live.filter(|_| kinds::WORKLOADS.contains(&id.kind))?;
        let mounts = manifest.mounts.iter().filter(|mount| !mount.reloaded);
        let files = mounts.filter(|mount| rewritten.contains(&mount.source));
        let files = Vec::from_iter(files.map(|mount| mount.source.clone()));

        let (mut body, live) = (
            manifest.body.clone(),
            object::pod_template_mut(id.kind, &mut live),
        );
        let template = object::pod_template_mut(id.kind, &mut body);
        // Of the files as they are. Their changes are told by name.
        let hash = config_hash(self.namespace, &manifest.mounts).ok();
        template["metadata"]["annotations"][CONFIG_HASH] = match hash.filter(|_| files.is_empty()) {
            Some(hash) => Value::from(hash),
            None => live["metadata"]["annotations"][CONFIG_HASH].clone(),
        };
        let field = first_difference(template, live);
        (field.is_some() || !files.is_empty()).then_some(Restart { field, files })
    }
}

fn holds_files(id: &ObjectId) -> bool {
    [kinds::SECRET, kinds::CONFIG_MAP].contains(&id.kind)
}

fn differs(wanted: &Data, live: &Data) -> bool {
    wanted
        .iter()
        .any(|(key, entry)| live.get(key) != Some(entry))
}
