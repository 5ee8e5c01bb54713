//! The objects that the owner's ConfigMaps hold, in the order in which they are applied.

use std::collections::BTreeMap;

use hostplane_api::guest::MANIFESTS_PREFIX;
use hostplane_engine::given::{Address, Given, Reader};
use hostplane_engine::{Lister, kinds};
use hostplane_runtime::describe;

use crate::names::MANAGED;

/// The inventory must fit into a ConfigMap.
const MAX_OBJECTS: usize = 1000;

pub struct Wanted {
    /// The ConfigMap and the entry.
    pub origin: String,
    pub object: Given,
}

#[derive(Default)]
pub struct Sources {
    pub wanted: Vec<Wanted>,
    /// While there is any, `wanted` may lack objects that the owner still wants.
    pub faults: Vec<String>,
    /// The place in `wanted` of each identity.
    places: BTreeMap<[String; 4], usize>,
}

impl Sources {
    pub fn read(home: &dyn Lister, names: &[String]) -> Self {
        let mut sources = Self::default();
        for name in names {
            sources.add_config_map(home, name);
        }
        if sources.wanted.len() > MAX_OBJECTS {
            let faults = vec![format!(
                "the manifests have more than {MAX_OBJECTS} objects"
            )];
            return Self {
                faults,
                ..Self::default()
            };
        }
        sources
    }

    pub fn has(&self, address: &Address) -> bool {
        self.places.contains_key(&address.identity())
    }

    /// What others need comes first, and what could refuse others while its pods are missing comes last.
    pub fn in_order(&self) -> Vec<&Wanted> {
        let first = [kinds::NAMESPACE, kinds::DEFINITION];
        let last = [kinds::MUTATING_WEBHOOKS, kinds::VALIDATING_WEBHOOKS];
        let mut all = Vec::from_iter(&self.wanted);
        all.sort_by_key(|wanted| {
            let is = |kind| wanted.object.address.is(kind);
            (!first.into_iter().any(is), last.into_iter().any(is))
        });
        all
    }

    fn add_config_map(&mut self, home: &dyn Lister, name: &str) {
        let id = kinds::CONFIG_MAP.named(format!("{MANIFESTS_PREFIX}{name}"));
        let Some(config_map) = home.get::<()>(&id) else {
            return self
                .faults
                .push(format!("the control plane's namespace has no {id}"));
        };
        let (mut reader, entries) = (Reader::default(), config_map.data());
        if entries.is_empty() {
            self.faults.push(format!("ConfigMap {name} has no entry"));
        }
        for (entry, file) in entries {
            let origin = format!("ConfigMap {name}, entry {entry}");
            match reader.objects(&file) {
                // This is what a program that failed leaves behind, and no wish to delete anything.
                Ok(objects) if objects.is_empty() => {
                    self.faults.push(format!("{origin}: it holds no object"))
                }
                Ok(objects) => objects
                    .into_iter()
                    .for_each(|object| self.add(&origin, object)),
                Err(error) => self.faults.push(format!("{origin}: {}", describe(&*error))),
            }
        }
    }

    fn add(&mut self, origin: &str, mut object: Given) {
        // A saved copy of an add-on's object must not pass for ours.
        object.remove_label(MANAGED);
        let place = self
            .places
            .entry(object.address.identity())
            .or_insert(self.wanted.len());
        match self.wanted.get(*place) {
            None => self.wanted.push(Wanted {
                origin: origin.into(),
                object,
            }),
            Some(earlier) if earlier.object == object => {}
            Some(earlier) => self.faults.push(format!(
                "{origin}: {} is also in {}, with other content",
                object.address, earlier.origin
            )),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn object(api_version: &str, kind: &str, name: &str) -> String {
        format!(
            "---\n{{ apiVersion: {api_version}, kind: {kind}, metadata: {{ name: {name} }} }}\n"
        )
    }

    fn read(entries: Value, names: &[&str]) -> Sources {
        let home = BTreeMap::from([
            (
                kinds::CONFIG_MAP.named("manifests-a"),
                json!({ "data": entries }),
            ),
            (
                kinds::CONFIG_MAP.named("worker-settings"),
                json!({ "data": entries }),
            ),
        ]);
        Sources::read(
            &home,
            &Vec::from_iter(names.iter().map(ToString::to_string)),
        )
    }

    #[test]
    fn objects_are_ordered_by_need_and_each_fault_names_its_place() {
        let namespace = object("v1", "Namespace", "space");
        let entries = json!({
            "1": object("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", "hook")
                + &object("a.test/v1", "Namespace", "custom")
                + &namespace,
            "2": namespace + &object("a.test/v2", "Namespace", "custom"),
            "3": "# nothing",
            "4": "kind: Pod",
        });
        let sources = read(entries, &["a", "worker-settings"]);
        let names = sources
            .in_order()
            .into_iter()
            .map(|one| &one.object.address.name);
        assert_eq!(Vec::from_iter(names), ["space", "custom", "hook"]);
        assert_eq!(
            sources.faults,
            [
                "ConfigMap a, entry 2: Namespace custom is also in ConfigMap a, entry 1, with other content",
                "ConfigMap a, entry 3: it holds no object",
                "ConfigMap a, entry 4: the first object: it has no apiVersion",
                "the control plane's namespace has no ConfigMap manifests-worker-settings",
            ]
        );
        assert_eq!(read(json!({}), &["a"]).faults, ["ConfigMap a has no entry"]);
    }

    #[test]
    fn too_many_objects_are_refused_whole() {
        let all: String = (0..=MAX_OBJECTS)
            .map(|i| object("v1", "Pod", &format!("a{i}")))
            .collect();
        let sources = read(json!({ "1": all }), &["a"]);
        assert!(sources.wanted.is_empty());
        assert_eq!(
            sources.faults,
            ["the manifests have more than 1000 objects"]
        );
    }
}
