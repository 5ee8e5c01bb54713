//! Ignition's specification up to 3.5: checking a config and merging two, both led by one table.

mod rules;
mod table;
mod text;
mod v2;
mod version;
pub mod views;

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value, json};

pub use self::version::OLDEST as VERSION;
use crate::Fault;

/// These lists share one set of paths.
const NODES: [&str; 3] = ["directories", "files", "links"];

type Checked = Result<(), Fault>;

enum Shape {
    Flag,
    /// From zero to this.
    Number(u64),
    Text(fn(&str) -> Result<(), &'static str>),
    Record(Fields, fn(&Value) -> Checked),
    List(&'static Shape, Key),
    /// Valid Ignition that a worker cannot take, and why.
    Refused(&'static str),
}

type Fields = &'static [&'static [(&'static str, Shape)]];

/// What makes two items of a list the same.
#[derive(Clone, Copy)]
enum Key {
    /// Nothing: lists are joined.
    None,
    Itself,
    Field(&'static str),
    NumberOrLabel,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Identity<'a> {
    Text(&'a str),
    Number(u64),
}

impl Key {
    fn of(self, item: &Value) -> Option<Identity<'_>> {
        match self {
            Self::None => None,
            Self::Itself => item.as_str().map(Identity::Text),
            Self::Field(name) => item[name].as_str().map(Identity::Text),
            Self::NumberOrLabel => {
                let number = item["number"].as_u64().filter(|number| *number != 0);
                number
                    .map(Identity::Number)
                    .or(item["label"].as_str().map(Identity::Text))
            }
        }
    }
}

/// Checks a user's config, and returns it in the oldest version from [`VERSION`] on that can say the same.
pub fn read(mut config: Value) -> Result<Value, Fault> {
    prune(&mut config);
    if is_blank(&config) {
        return Ok(Map::new().into());
    }
    let declared = version::of(&config);
    if v2::VERSIONS.contains(&&*declared) {
        v2::translate(&mut config)?;
        prune(&mut config);
    } else if !version::ALL.contains(&&*declared) {
        return Err(Fault::at(
            "ignition.version",
            "expected 2.2.0, 2.3.0, or 3.0.0 to 3.5.0",
        ));
    }
    check(&config)?;
    let needed = version::needed(&config, &declared);
    version::set(&mut config, needed);
    Ok(config)
}

pub fn with_kernel_arguments(arguments: Vec<String>) -> Value {
    let mut config = json!({ "kernelArguments": { "shouldExist": arguments } });
    let needed = version::needed(&config, VERSION);
    version::set(&mut config, needed);
    config
}

pub fn check(config: &Value) -> Checked {
    table::CONFIG.check(config)
}

/// Both have passed [`check`]. The outcome may not, as when a file lies below the other's link.
pub fn merge(parent: &mut Value, mut child: Value) {
    let of_parent = version::of(parent);
    if of_parent > version::of(&child) {
        version::set(&mut child, &of_parent);
    }
    let views::Config { storage, .. } = hostplane_api::views::read(&child);
    for list in NODES {
        let others = storage.nodes().filter(|(other, _)| *other != list);
        let taken: BTreeSet<_> = others.map(|(_, node)| Some(node.path.as_str())).collect();
        if let Some(Value::Array(nodes)) = parent.pointer_mut(&format!("/storage/{list}")) {
            nodes.retain(|node| !taken.contains(&node["path"].as_str()));
        }
    }
    table::CONFIG.merge(parent, child);
}

/// Whether the value says nothing.
pub fn is_blank(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.values().all(is_blank),
        _ => false,
    }
}

/// Removes the fields that say nothing, of which Go's encoder writes many.
pub fn prune(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(prune),
        Value::Object(fields) => fields.retain(|_, field| {
            prune(field);
            !is_blank(field)
        }),
        _ => {}
    }
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn field(fields: Fields, name: &str) -> Option<&'static Shape> {
    fields
        .iter()
        .copied()
        .flatten()
        .find(|(known, _)| *known == name)
        .map(|(_, shape)| shape)
}

impl Shape {
    fn check(&self, value: &Value) -> Checked {
        match (self, value) {
            (Self::Flag, Value::Bool(_)) => Ok(()),
            (Self::Flag, _) => Err(Fault::new("expected true or false")),
            (Self::Number(most), _) if value.as_u64().is_some_and(|number| number <= *most) => {
                Ok(())
            }
            (Self::Number(most), _) => {
                Err(Fault::new(format!("expected a number from 0 to {most}")))
            }
            (Self::Text(rule), Value::String(text)) => rule(text).map_err(Fault::new),
            (Self::Text(_), _) => Err(Fault::new("expected a string")),
            (Self::Record(fields, rule), Value::Object(present)) => {
                for (name, value) in present {
                    let shape = field(fields, name).ok_or_else(|| {
                        Fault::at(name, "unknown in every Ignition from 3.0 to 3.5")
                    })?;
                    shape.check(value).map_err(|fault| fault.under(name))?;
                }
                rule(value)
            }
            (Self::Record(..), _) => Err(Fault::new("expected an object")),
            (Self::List(shape, key), Value::Array(items)) => {
                let mut seen = BTreeSet::new();
                items.iter().enumerate().try_for_each(|(index, item)| {
                    let checked = shape.check(item).and_then(|()| {
                        match (key, key.of(item).map(|id| seen.insert(id))) {
                            (Key::Field(name), None) => Err(Fault::at(name, "is required")),
                            (_, Some(false)) => Err(Fault::new("repeats an earlier entry")),
                            _ => Ok(()),
                        }
                    });
                    checked.map_err(|fault| fault.under(&format!("[{index}]")))
                })
            }
            (Self::List(..), _) => Err(Fault::new("expected a list")),
            (Self::Refused(why), _) => Err(Fault::new(*why)),
        }
    }

    fn merge(&self, parent: &mut Value, child: Value) {
        match (self, parent, child) {
            // The hash, compression and headers of one source would only break another.
            (Self::Record(fields, _), Value::Object(parent), Value::Object(child))
                if child
                    .get("source")
                    .is_none_or(|source| parent.get("source") == Some(source)) =>
            {
                for (name, value) in child {
                    if let Some(shape) = field(fields, &name) {
                        shape.merge(parent.entry(name).or_insert(Value::Null), value);
                    }
                }
            }
            (Self::List(shape, key), Value::Array(parent), Value::Array(child)) => {
                let known: BTreeMap<_, _> = parent
                    .iter()
                    .enumerate()
                    .filter_map(|(index, item)| Some((key.of(item)?, index)))
                    .collect();
                let places: Vec<_> = child
                    .iter()
                    .map(|item| known.get(&key.of(item)?).copied())
                    .collect();
                for (item, place) in child.into_iter().zip(places) {
                    match place {
                        Some(index) => shape.merge(&mut parent[index], item),
                        None => parent.push(item),
                    }
                }
            }
            (_, parent, child) => *parent = child,
        }
    }
}
