//! A plan as lines that a reviewer can read, and in which any changed byte shows.

use hostplane_engine::{Component, Desired, Lister, Live, Manifest, Object, kinds, to_json};
use serde_json::Value;

use crate::plan::Plan;

/// What fits in this many characters stays on one line.
const WIDTH: usize = 150;

/// The path of a map or a list, and one of its entries.
type Line = (String, String);

/// The lines of each component and of each manifest, under a title.
#[derive(Default)]
pub struct Listing(Vec<(String, Vec<Line>)>);

impl Listing {
    pub fn new(plan: &Plan, live: &dyn Lister) -> Self {
        let finding = |(name, finding): &(_, _)| (String::new(), format!("{name}: {finding:?}"));
        let mut sections = vec![(
            "conditions".into(),
            plan.findings.iter().map(finding).collect(),
        )];
        for component in &plan.components {
            let title = format!("component {}", component.name);
            sections.push((title, of_component(plan, component, live)));
            let section = |manifest: &Manifest| (manifest.id.to_string(), of_manifest(manifest));
            sections.extend(component.manifests().map(section));
        }
        Self(sections)
    }

    /// What this has and `base` lacks, and after a `-` what only `base` has.
    pub fn since(&self, base: &Self) -> String {
        let mut text = String::new();
        for (title, lines) in &self.0 {
            let changes = match base.section(title) {
                Some(earlier) => differences(earlier, lines),
                None => lines.iter().map(|line| (' ', line)).collect(),
            };
            if !changes.is_empty() {
                text += &format!("=== {title}\n");
            }
            let mut current = "";
            for (sign, (path, entry)) in changes {
                if path != current {
                    text += &format!("{path}.\n");
                    current = path;
                }
                text += &format!("{sign} {entry}\n");
            }
        }
        let gone = base
            .0
            .iter()
            .filter(|(title, _)| self.section(title).is_none());
        text + &String::from_iter(gone.map(|(title, _)| format!("=== no {title}\n")))
    }

    fn section(&self, title: &str) -> Option<&[Line]> {
        let (_, lines) = self.0.iter().find(|(known, _)| known == title)?;
        Some(lines)
    }
}

fn of_component(plan: &Plan, component: &Component, live: &dyn Lister) -> Vec<Line> {
    let name = component.name;
    let record = plan.records.iter().find(|record| record.name == name);
    let mut lines = Vec::from_iter(plan.retired.contains(&name).then(|| "is off".to_owned()));
    lines.extend(component.needs.iter().map(|need| format!("needs {need}")));
    lines.extend(
        component
            .blocked
            .iter()
            .map(|why| format!("is blocked: {why}")),
    );
    let operands = record.and_then(|record| record.awaited_operands.as_ref());
    lines.extend(operands.map(|operands| format!("awaits: {operands}")));
    let kept = |outlives_owner| {
        if outlives_owner {
            ", which outlives its owner"
        } else {
            ""
        }
    };
    lines.extend(component.objects.iter().map(|object| match object {
        Object::Manifest(manifest) => format!("writes {}", manifest.id),
        Object::Key(key) => format!("creates {}{}", key.id, kept(key.outlives_owner)),
        Object::Derived(derived) => {
            let (id, labels) = (&derived.id, to_json(&derived.labels));
            format!("derives {id} {labels}{}", kept(derived.outlives_owner))
        }
    }));
    lines.extend(component.unwanted.iter().map(|id| format!("prunes {id}")));
    lines.extend(
        component
            .actions
            .iter()
            .map(|action| of_action(action, live)),
    );
    lines
        .into_iter()
        .map(|line| (String::new(), line))
        .collect()
}

fn of_action(action: &Desired, live: &dyn Lister) -> String {
    let object: Live = live.get(&action.id).unwrap_or_default();
    format!(
        "ensures {} {:?}: new {}, patch {}, status {}",
        action.id,
        action.presence,
        action.manifest().body,
        action.patch_for(&object).unwrap_or_default(),
        action.status_patch_for(&object).unwrap_or_default(),
    )
}

fn of_manifest(manifest: &Manifest) -> Vec<Line> {
    let flags = [
        (!manifest.is_marked, "is unmarked"),
        (manifest.is_shared, "is shared"),
        (!manifest.has_owner, "has no owner"),
        (manifest.is_replaced, "is replaced"),
    ];
    let flags = flags
        .into_iter()
        .filter(|(holds, _)| *holds)
        .map(|(_, flag)| flag.into());
    let mounts = manifest.mounts.iter().map(|mount| match mount.reloaded {
        true => format!("reloads {}", mount.source),
        false => format!("mounts {}", mount.source),
    });
    let mut lines = Vec::from_iter(flags.chain(mounts).map(|line| (String::new(), line)));
    let mut body = manifest.body.clone();
    if manifest.id.kind == kinds::SECRET {
        for (key, bytes) in Live::<()>::new(kinds::SECRET, body.clone()).data() {
            body["data"][key] = format!("base64 of {}", String::from_utf8(bytes).unwrap()).into();
        }
    }
    spread(&mut lines, "", &body);
    lines
}

/// Adds the entries of a map, the items of a list, or the lines of a text.
fn spread(lines: &mut Vec<Line>, path: &str, value: &Value) {
    let mut add = |label: String, step: String, value: &Value| {
        let is_one_line = value
            .as_str()
            .is_some_and(|text| !text.contains(['\n', '{']));
        match value.to_string() {
            short if short.len() <= WIDTH || is_one_line => {
                lines.push((path.into(), label + &short))
            }
            _ => spread(lines, &format!("{path}{step}"), value),
        }
    };
    match value {
        Value::Object(fields) => {
            for (key, field) in fields {
                add(format!("{key}: "), format!(".{key}"), field);
            }
        }
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                let name = item["name"].as_str().map_or(index.to_string(), Into::into);
                add(String::new(), format!("[{name}]"), item);
            }
        }
        _ => {
            let text = value.as_str().unwrap();
            // Only a file that would be written again byte for byte is shown by its fields.
            match text.parse::<Value>() {
                Ok(file) if format!("{file}") == text => {
                    spread(lines, &format!("{path}(JSON)"), &file)
                }
                Ok(file) if format!("{file:#}\n") == text => {
                    spread(lines, &format!("{path}(indented JSON)"), &file)
                }
                _ => lines.extend(
                    text.split('\n')
                        .map(|line| (path.into(), format!("|{line}|"))),
                ),
            }
        }
    }
}

/// The lines outside the longest sequence that both have.
fn differences<'a>(old: &'a [Line], new: &'a [Line]) -> Vec<(char, &'a Line)> {
    if old == new {
        return Vec::new();
    }
    let mut common = vec![vec![0; new.len() + 1]; old.len() + 1];
    for i in (0..old.len()).rev() {
        for j in (0..new.len()).rev() {
            common[i][j] = match old[i] == new[j] {
                true => common[i + 1][j + 1] + 1,
                false => common[i + 1][j].max(common[i][j + 1]),
            };
        }
    }
    let (mut changes, mut i, mut j) = (Vec::new(), 0, 0);
    while i < old.len() || j < new.len() {
        if old.get(i) == new.get(j) {
            (i, j) = (i + 1, j + 1);
        } else if j == new.len() || i < old.len() && common[i + 1][j] >= common[i][j + 1] {
            changes.push(('-', &old[i]));
            i += 1;
        } else {
            changes.push(('+', &new[j]));
            j += 1;
        }
    }
    changes
}
