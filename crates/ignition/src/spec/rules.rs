//! Rules that span several fields. Each field already has its type.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde_json::Value;

use super::{Checked, NODES, items};
use crate::{Fault, text};

const UNITS: &str = "/etc/systemd/system";
/// With the longest label of each.
const FORMATS: [(&str, usize); 6] = [
    ("btrfs", 256),
    ("ext4", 16),
    ("none", 256),
    ("swap", 15),
    ("vfat", 11),
    ("xfs", 12),
];
const MAX_LUKS_LABEL: usize = 47;
/// As many as a GPT holds.
const MAX_PARTITIONS: usize = 128;

/// Go does not tell a zero from a missing field.
fn is_set(value: &Value) -> bool {
    !value.is_null() && *value != "" && *value != false && *value != 0
}

fn demand(holds: bool, field: &str, problem: &str) -> Checked {
    if holds {
        Ok(())
    } else {
        Err(Fault::at(field, problem))
    }
}

fn require(record: &Value, field: &str) -> Checked {
    demand(is_set(&record[field]), field, "is required")
}

/// Files, directories, links and units must not get in each other's way.
pub fn paths(config: &Value) -> Checked {
    let mut unit_files = BTreeSet::new();
    for unit in items(&config["systemd"]["units"]) {
        let path = format!("{UNITS}/{}", text(&unit["name"]));
        let drop_ins = items(&unit["dropins"])
            .iter()
            .filter(|drop_in| is_set(&drop_in["contents"]));
        unit_files.extend(drop_ins.map(|drop_in| format!("{path}.d/{}", text(&drop_in["name"]))));
        unit_files.extend(is_set(&unit["contents"]).then_some(path));
    }
    let nodes = || {
        NODES.into_iter().flat_map(|list| {
            items(&config["storage"][list])
                .iter()
                .map(move |n| (list, n))
        })
    };
    let fault = |list, node: &Value, problem: &str| {
        Err(Fault::at(
            &format!("storage.{list}"),
            format!("{} {problem}", text(&node["path"])),
        ))
    };
    let mut lists = BTreeMap::new();
    for (list, node) in nodes() {
        if let Some(other) = lists.insert(text(&node["path"]), list) {
            return fault(list, node, &format!("is also in storage.{other}"));
        }
    }
    for (list, node) in nodes() {
        let path = text(&node["path"]);
        let mut above = Path::new(path).ancestors().skip(1).filter_map(Path::to_str);
        if let Some(above) =
            above.find(|above| lists.get(above).is_some_and(|list| *list != "directories"))
        {
            return fault(
                list,
                node,
                &format!("lies below {above}, which is in storage.{}", lists[above]),
            );
        }
        if unit_files.contains(path) {
            return fault(list, node, "is also written by an entry of systemd.units");
        }
        if node["hard"] == true && lists.get(text(&node["target"])) == Some(&"directories") {
            return fault(list, node, "is a hard link to a directory");
        }
    }
    Ok(())
}

pub fn kernel_arguments(lists: &Value) -> Checked {
    let wanted: BTreeSet<_> = items(&lists["shouldExist"]).iter().map(text).collect();
    let agree = items(&lists["shouldNotExist"])
        .iter()
        .all(|argument| !wanted.contains(text(argument)));
    demand(
        agree,
        "shouldNotExist",
        "it has an argument that is also to exist",
    )
}

pub fn file(file: &Value) -> Checked {
    demand(
        file["overwrite"] != true || file["contents"]["source"].is_string(),
        "overwrite",
        "needs contents.source",
    )
}

pub fn link(link: &Value) -> Checked {
    require(link, "target")?;
    let is_plain = link["hard"] != true || super::text::path(text(&link["target"])).is_ok();
    demand(
        is_plain,
        "target",
        "a hard link needs an absolute path in its shortest form",
    )
}

pub fn owner(owner: &Value) -> Checked {
    demand(
        owner["id"].is_null() || !is_set(&owner["name"]),
        "id",
        "cannot be set beside name",
    )
}

pub fn resource(resource: &Value) -> Checked {
    demand(
        resource["verification"].is_null() || resource["source"].is_string(),
        "verification",
        "needs a source",
    )?;
    let is_web = text(&resource["source"]).starts_with("http");
    demand(
        resource["httpHeaders"].is_null() || is_web,
        "httpHeaders",
        "needs an http or https source",
    )
}

pub fn header(header: &Value) -> Checked {
    require(header, "value")
}

pub fn partition(partition: &Value) -> Checked {
    demand(
        is_set(&partition["number"]) || is_set(&partition["label"]),
        "number",
        "is required without a label",
    )?;
    let details = ["label", "guid", "typeGuid", "startMiB", "sizeMiB"];
    let is_bare = details.iter().all(|field| partition[field].is_null());
    demand(
        partition["shouldExist"] != false || is_bare,
        "shouldExist",
        "if false, allows only a number",
    )
}

pub fn disk(disk: &Value) -> Checked {
    let partitions = items(&disk["partitions"]);
    demand(
        partitions.len() <= MAX_PARTITIONS,
        "partitions",
        "expected at most 128",
    )?;
    let extent = |partition: &Value| {
        let start = partition["startMiB"].as_u64().filter(|start| *start > 0)?;
        Some(start..start + partition["sizeMiB"].as_u64()?.max(1))
    };
    for (index, this) in partitions.iter().enumerate() {
        let field = format!("partitions[{index}]");
        for earlier in &partitions[..index] {
            demand(
                this["label"].is_null() || this["label"] != earlier["label"],
                &field,
                "repeats a label",
            )?;
            let overlaps = extent(this)
                .zip(extent(earlier))
                .is_some_and(|(a, b)| a.start < b.end && b.start < a.end);
            demand(!overlaps, &field, "overlaps an earlier partition")?;
        }
    }
    let removes = partitions
        .iter()
        .any(|partition| partition["shouldExist"] == false);
    let is_numbered = partitions
        .iter()
        .all(|partition| is_set(&partition["number"]));
    demand(
        !removes || is_numbered,
        "partitions",
        "if one is removed, all need a number",
    )
}

pub fn filesystem(filesystem: &Value) -> Checked {
    let format = FORMATS
        .iter()
        .find(|(name, _)| filesystem["format"] == *name);
    let (_, longest) = format
        .ok_or_else(|| Fault::at("format", "expected btrfs, ext4, swap, vfat, xfs or none"))?;
    demand(
        text(&filesystem["label"]).len() <= *longest,
        "label",
        &format!("is longer than {longest} bytes"),
    )
}

pub fn raid(raid: &Value) -> Checked {
    require(raid, "devices")?;
    match text(&raid["level"]) {
        "linear" | "raid0" | "0" | "stripe" => {
            demand(!is_set(&raid["spares"]), "spares", "this level has none")
        }
        "raid1" | "1" | "mirror" | "raid4" | "4" | "raid5" | "5" | "raid6" | "6" | "raid10"
        | "10" => Ok(()),
        _ => Err(Fault::at(
            "level",
            "expected linear, raid0, raid1, raid4, raid5, raid6 or raid10",
        )),
    }
}

pub fn luks(luks: &Value) -> Checked {
    require(luks, "device")?;
    demand(
        text(&luks["label"]).len() <= MAX_LUKS_LABEL,
        "label",
        "is longer than 47 bytes",
    )
}

pub fn clevis(clevis: &Value) -> Checked {
    let has_others = ["tang", "threshold", "tpm2"]
        .iter()
        .any(|field| is_set(&clevis[field]));
    demand(
        clevis["custom"].is_null() || !has_others,
        "custom",
        "cannot be set beside other pins",
    )
}

pub fn custom_pin(custom: &Value) -> Checked {
    require(custom, "config")?;
    demand(
        matches!(text(&custom["pin"]), "sss" | "tang" | "tpm2"),
        "pin",
        "expected sss, tang or tpm2",
    )
}

pub fn tang(tang: &Value) -> Checked {
    require(tang, "thumbprint")
}
