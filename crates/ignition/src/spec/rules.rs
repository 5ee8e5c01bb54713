//! Rules that span several fields. Each field already has its type.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use hostplane_api::views::read;
use serde_json::Value;

use super::Checked;
use super::views::{
    Clevis, Config, CustomPin, Disk, Filesystem, KernelArguments, Luks, Node, Owner, Partition,
    Raid, Resource, Tang,
};
use crate::Fault;
use crate::config::Header;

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

fn demand(holds: bool, field: &str, problem: &str) -> Checked {
    if holds {
        Ok(())
    } else {
        Err(Fault::at(field, problem))
    }
}

/// Go does not tell an empty text from a missing one.
fn require(text: &str, field: &str) -> Checked {
    demand(!text.is_empty(), field, "is required")
}

/// Files, directories, links and units must not get in each other's way.
pub fn paths(config: &Value) -> Checked {
    let Config {
        storage, systemd, ..
    } = read(config);
    let mut unit_files = BTreeSet::new();
    for unit in &systemd.units {
        let path = format!("{UNITS}/{}", unit.name);
        let drop_ins = unit
            .dropins
            .iter()
            .filter(|drop_in| !drop_in.contents.is_empty());
        unit_files.extend(drop_ins.map(|drop_in| format!("{path}.d/{}", drop_in.name)));
        unit_files.extend((!unit.contents.is_empty()).then_some(path));
    }
    let fault = |list, node: &Node, problem: &str| {
        Err(Fault::at(
            &format!("storage.{list}"),
            format!("{} {problem}", node.path),
        ))
    };
    let mut lists = BTreeMap::new();
    for (list, node) in storage.nodes() {
        if let Some(other) = lists.insert(node.path.as_str(), list) {
            return fault(list, node, &format!("is also in storage.{other}"));
        }
    }
    for (list, node) in storage.nodes() {
        let path = node.path.as_str();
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
        if node.hard && lists.get(&*node.target) == Some(&"directories") {
            return fault(list, node, "is a hard link to a directory");
        }
    }
    Ok(())
}

pub fn kernel_arguments(lists: &Value) -> Checked {
    let lists: KernelArguments = read(lists);
    let wanted = BTreeSet::from_iter(&lists.should_exist);
    let agree = !lists
        .should_not_exist
        .iter()
        .any(|argument| wanted.contains(argument));
    demand(
        agree,
        "shouldNotExist",
        "it has an argument that is also to exist",
    )
}

pub fn file(file: &Value) -> Checked {
    let file: Node = read(file);
    demand(
        file.overwrite != Some(true) || file.contents.source.is_some(),
        "overwrite",
        "needs contents.source",
    )
}

pub fn link(link: &Value) -> Checked {
    let link: Node = read(link);
    require(&link.target, "target")?;
    let is_plain = !link.hard || super::text::path(&link.target).is_ok();
    demand(
        is_plain,
        "target",
        "a hard link needs an absolute path in its shortest form",
    )
}

pub fn owner(owner: &Value) -> Checked {
    let Owner { id, name } = read(owner);
    demand(
        id.is_none() || name.is_empty(),
        "id",
        "cannot be set beside name",
    )
}

pub fn resource(resource: &Value) -> Checked {
    let Resource {
        source,
        verification,
        http_headers,
    } = read(resource);
    demand(
        verification.is_none() || source.is_some(),
        "verification",
        "needs a source",
    )?;
    let is_web = source.is_some_and(|source| source.starts_with("http"));
    demand(
        http_headers.is_none() || is_web,
        "httpHeaders",
        "needs an http or https source",
    )
}

pub fn header(header: &Value) -> Checked {
    require(&read::<Header>(header).value, "value")
}

pub fn partition(partition: &Value) -> Checked {
    let partition: Partition = read(partition);
    let has_label = partition
        .label
        .as_ref()
        .is_some_and(|label| !label.is_empty());
    demand(
        partition.number != 0 || has_label,
        "number",
        "is required without a label",
    )?;
    let is_bare = partition.label.is_none()
        && partition.guid.or(partition.type_guid).is_none()
        && partition.start_mib.or(partition.size_mib).is_none();
    demand(
        partition.should_exist != Some(false) || is_bare,
        "shouldExist",
        "if false, allows only a number",
    )
}

pub fn disk(disk: &Value) -> Checked {
    let Disk { partitions } = read(disk);
    demand(
        partitions.len() <= MAX_PARTITIONS,
        "partitions",
        "expected at most 128",
    )?;
    let extent = |partition: &Partition| {
        let start = partition.start_mib.filter(|start| *start > 0)?;
        Some(start..start + partition.size_mib?.max(1))
    };
    for (index, this) in partitions.iter().enumerate() {
        let field = format!("partitions[{index}]");
        for earlier in &partitions[..index] {
            demand(
                this.label.is_none() || this.label != earlier.label,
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
        .any(|partition| partition.should_exist == Some(false));
    let is_numbered = partitions.iter().all(|partition| partition.number != 0);
    demand(
        !removes || is_numbered,
        "partitions",
        "if one is removed, all need a number",
    )
}

pub fn filesystem(filesystem: &Value) -> Checked {
    let Filesystem { format, label } = read(filesystem);
    let (_, longest) = FORMATS
        .iter()
        .find(|(name, _)| format == *name)
        .ok_or_else(|| Fault::at("format", "expected btrfs, ext4, swap, vfat, xfs or none"))?;
    demand(
        label.len() <= *longest,
        "label",
        &format!("is longer than {longest} bytes"),
    )
}

pub fn raid(raid: &Value) -> Checked {
    let raid: Raid = read(raid);
    demand(!raid.devices.is_empty(), "devices", "is required")?;
    match raid.level.as_str() {
        "linear" | "raid0" | "0" | "stripe" => {
            demand(raid.spares == 0, "spares", "this level has none")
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
    let luks: Luks = read(luks);
    require(&luks.device, "device")?;
    demand(
        luks.label.len() <= MAX_LUKS_LABEL,
        "label",
        "is longer than 47 bytes",
    )
}

pub fn clevis(clevis: &Value) -> Checked {
    let clevis: Clevis = read(clevis);
    let has_others = !clevis.tang.is_empty() || clevis.threshold != 0 || clevis.tpm2;
    demand(
        clevis.custom.is_none() || !has_others,
        "custom",
        "cannot be set beside other pins",
    )
}

pub fn custom_pin(custom: &Value) -> Checked {
    let CustomPin { config, pin } = read(custom);
    require(&config, "config")?;
    demand(
        matches!(&*pin, "sss" | "tang" | "tpm2"),
        "pin",
        "expected sss, tang or tpm2",
    )
}

pub fn tang(tang: &Value) -> Checked {
    require(&read::<Tang>(tang).thumbprint, "thumbprint")
}
