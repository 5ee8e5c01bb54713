//! Snapshots that are short enough to review.

use std::collections::{BTreeMap, BTreeSet};

use hostplane_engine::{Component, Manifest, Object};
use hostplane_runtime::yaml;
use serde_json::Value;

/// It shows an object in full once, and after that only where it differs from that.
#[derive(Default)]
pub struct Page {
    pub text: String,
    first: BTreeMap<String, Value>,
    /// The heads of components that need not be shown again.
    heads: BTreeSet<String>,
}

impl Page {
    pub fn line(&mut self, line: impl AsRef<str>) {
        self.text += line.as_ref();
        self.text.push('\n');
    }

    pub fn component(&mut self, component: &Component) {
        let object = |object: &Object| match object {
            Object::Manifest(one) if one.is_shared => format!("shared {}", one.id),
            Object::Manifest(one) => one.id.to_string(),
            Object::Derived(one) => format!("derived {}", one.id),
            Object::Key(one) => format!("key {}", one.id),
        };
        let parts = (component.objects.iter().map(object))
            .chain(component.needs.iter().map(|name| format!("after {name}")))
            .chain(component.unwanted.iter().map(|id| format!("no {id}")))
            .chain(component.blocked.iter().map(ToString::to_string));
        let head = format!("{}: {}", component.name, Vec::from_iter(parts).join(", "));
        match self.heads.insert(head.clone()) {
            true => self.line(format!("* {head}")),
            false => self.line(format!("* {}", component.name)),
        }
        component.manifests().for_each(|one| self.manifest(one));
    }

    pub fn manifest(&mut self, manifest: &Manifest) {
        let ownerless = if manifest.has_owner { "" } else { "ownerless " };
        self.object(format!("{ownerless}{}", manifest.id), &manifest.body);
    }

    pub fn object(&mut self, title: String, body: &Value) {
        match self.first.get(&title).cloned() {
            Some(first) => self.difference(&title, Some(&first), Some(body)),
            None => {
                self.line(format!("  {title}"));
                for line in yaml::to_string(body).unwrap().lines() {
                    self.line(format!("    {line}"));
                }
                self.first.insert(title, body.clone());
            }
        }
    }

    fn difference(&mut self, path: &str, old: Option<&Value>, new: Option<&Value>) {
        match (old, new) {
            _ if old == new => {}
            (Some(Value::Object(old)), Some(Value::Object(new))) => {
                for key in BTreeSet::from_iter(old.keys().chain(new.keys())) {
                    self.difference(&format!("{path}.{key}"), old.get(key), new.get(key));
                }
            }
            (Some(Value::Array(old)), Some(Value::Array(new))) => {
                for index in 0..old.len().max(new.len()) {
                    self.difference(&format!("{path}[{index}]"), old.get(index), new.get(index));
                }
            }
            (_, Some(new)) => self.line(format!("  {path} = {new}")),
            (_, None) => self.line(format!("  {path} is absent")),
        }
    }
}
