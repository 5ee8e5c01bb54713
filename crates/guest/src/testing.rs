//! What the snapshot tests share.

use hostplane_engine::{Component, Manifest};
use serde_json::Value;

pub fn assert_snapshot(name: &str, text: &str) {
    insta::with_settings!({ prepend_module_to_snapshot => false, omit_expression => true }, {
        insta::assert_snapshot!(name, text);
    });
}

/// Its body, without the two fields that its kind decides.
pub fn without_kind(manifest: Manifest) -> Value {
    let mut body = manifest.body;
    let fields = body.as_object_mut().unwrap();
    fields.retain(|name, _| name != "apiVersion" && name != "kind");
    body
}

pub fn manifest_line(manifest: &Manifest) -> String {
    let mounts = manifest.mounts.iter().map(|mount| {
        let effect = if mount.reloaded {
            "reloads"
        } else {
            "restarts for"
        };
        format!(", {effect} {}", mount.source)
    });
    let mark = if manifest.is_marked { "" } else { ", unmarked" };
    format!(
        "{}{mark}{}\n  {}\n",
        manifest.id,
        mounts.collect::<String>(),
        manifest.body
    )
}

pub fn component_lines(component: &Component) -> Vec<String> {
    let name = component.name;
    let blocked = component
        .blocked
        .iter()
        .map(|why| format!("{name}: {why}\n"));
    let objects = component
        .manifests()
        .map(|manifest| format!("{name}: {}", manifest_line(manifest)));
    let unwanted = component
        .unwanted
        .iter()
        .map(|id| format!("{name}: without {id}\n"));
    blocked.chain(objects).chain(unwanted).collect()
}
