//! From Ignition's specification 2, which many published MachineConfigs still have, to 3.

use std::collections::BTreeSet;

use serde_json::{Map, Value};

use super::{NODES, items};
use crate::Fault;

pub const VERSIONS: [&str; 2] = ["2.2.0", "2.3.0"];

/// `config` is pruned. Whatever this leaves of version 2 is then refused as unknown.
pub fn translate(config: &mut Value) -> Result<(), Fault> {
    if let Some(list) = ["disks", "filesystems", "raid"]
        .into_iter()
        .find(|list| !config["storage"][list].is_null())
    {
        return Err(Fault::at(
            &format!("storage.{list}"),
            "only a config of version 3 can have this",
        ));
    }
    for list in NODES {
        for (index, node) in objects(config, &format!("/storage/{list}")).enumerate() {
            if node
                .remove("filesystem")
                .is_some_and(|filesystem| filesystem != "root")
            {
                return Err(Fault::at(
                    &format!("storage.{list}[{index}].filesystem"),
                    "expected root",
                ));
            }
        }
    }
    for file in objects(config, "/storage/files") {
        if file.remove("append") == Some(true.into()) {
            let contents = file.remove("contents");
            file.insert("append".into(), Value::from_iter(contents));
        } else if let Value::Object(contents) = file.entry("contents").or_insert(Map::new().into())
        {
            // Without a source, version 2 empties the file.
            if contents.get("source").is_none_or(|source| source == "") {
                contents.insert("source".into(), "data:,".into());
            }
        }
    }
    for unit in objects(config, "/systemd/units") {
        if unit.remove("enable") == Some(true.into()) {
            unit.entry("enabled").or_insert(true.into());
        }
    }
    let networkd = config
        .as_object_mut()
        .and_then(|fields| fields.remove("networkd"))
        .unwrap_or_default();
    if !items(&networkd["units"]).is_empty() {
        return Err(Fault::at(
            "networkd.units",
            "write each as a file in /etc/systemd/network",
        ));
    }
    keep_last(config, "/storage/files", "path");
    keep_last(config, "/systemd/units", "name");
    Ok(())
}

fn objects<'a>(
    config: &'a mut Value,
    list: &str,
) -> impl Iterator<Item = &'a mut Map<String, Value>> + use<'a> {
    config
        .pointer_mut(list)
        .and_then(Value::as_array_mut)
        .into_iter()
        .flatten()
        .filter_map(Value::as_object_mut)
}

/// In version 2 a later entry replaces an earlier one. One that only adds to it is left for the check to name.
fn keep_last(config: &mut Value, list: &str, key: &str) {
    let Some(Value::Array(entries)) = config.pointer_mut(list) else {
        return;
    };
    let mut replaced = BTreeSet::new();
    entries.reverse();
    entries.retain(|entry| {
        entry["contents"].is_null()
            || !entry["dropins"].is_null()
            || replaced.insert(entry[key].to_string())
    });
    entries.reverse();
}
