//! The YAML documents that configure a node.

use hostplane_api::views;
use hostplane_engine::patch::{is_empty, merge, without_empty_fields};
use hostplane_engine::{Blocked, Patch};
use hostplane_runtime::yaml;
use serde_json::{Value, json};

use crate::haproxy::forwards_alike;
use crate::views::Header;

const SEPARATOR: &str = "\n---\n";
const MACHINE_CONFIGURATION: &str = "machineconfiguration.openshift.io/v1";
const KINDS: [(&str, &str); 6] = [
    ("MachineConfig", MACHINE_CONFIGURATION),
    ("KubeletConfig", MACHINE_CONFIGURATION),
    ("ContainerRuntimeConfig", MACHINE_CONFIGURATION),
    ("ImageContentSourcePolicy", "operator.openshift.io/v1alpha1"),
    ("ImageDigestMirrorSet", "config.openshift.io/v1"),
    ("ClusterImagePolicy", "config.openshift.io/v1alpha1"),
];

#[derive(Clone, Debug)]
pub struct Document {
    /// As it goes into the token Secret and the hashes.
    pub text: String,
    pub kind: String,
    pub value: Value,
}

impl Document {
    pub fn of(value: Value) -> Result<Self, Blocked> {
        for_workers(value.to_string(), value)
    }
}

/// Reads the documents of a ConfigMap's entry, and aims each at the workers.
pub fn read(entry: &str) -> Result<Vec<Document>, Blocked> {
    read_within(entry, &mut yaml::Budget::default())
}

pub fn read_within(entry: &str, budget: &mut yaml::Budget) -> Result<Vec<Document>, Blocked> {
    let mut documents = Vec::new();
    for (index, text) in hostplane_ignition::split(entry).into_iter().enumerate() {
        let text = text
            .lines()
            .flat_map(|line| [line, "\n"])
            .collect::<String>();
        let fault = |fault: Blocked| fault.about(format!("document {}", index + 1));
        let mut values = yaml::documents_within(&text, budget)
            .map_err(|error| fault(Blocked::invalid(error)))?
            .into_iter();
        match (values.next(), values.next()) {
            (Some(value), None) => documents.push(for_workers(text, value).map_err(fault)?),
            (Some(_), Some(_)) => {
                return Err(fault(Blocked::invalid(
                    "a line with --- alone must stand between objects",
                )));
            }
            (None, _) => {}
        }
    }
    Ok(documents)
}

/// Sorted, so that the order of ConfigMaps and documents is no part of a hash.
pub fn join(documents: &[Document]) -> String {
    let mut texts: Vec<_> = documents
        .iter()
        .map(|document| document.text.as_str())
        .collect();
    texts.sort_unstable();
    texts.join(SEPARATOR)
}

/// Whether a node would come out the same from `joined`, however that is spelled.
pub fn mean_the_same(ours: &[Document], joined: &str) -> bool {
    let Ok(mut theirs) = read(joined) else {
        return false;
    };
    let mut take_match = |ours: &Document| {
        let place = theirs.iter().position(|theirs| {
            theirs.value == ours.value || forwards_alike(&ours.value, &theirs.value)
        });
        place.map(|place| theirs.swap_remove(place)).is_some()
    };
    ours.iter().all(&mut take_match) && theirs.is_empty()
}

fn for_workers(text: String, mut value: Value) -> Result<Document, Blocked> {
    let Header {
        api_version, kind, ..
    } = views::read(&value);
    match KINDS.iter().find(|(known, _)| *known == kind) {
        Some((_, version)) if api_version == *version => {}
        Some((_, version)) => {
            return Err(Blocked::invalid(format!(
                "a {kind} needs apiVersion {version}"
            )));
        }
        None => {
            return Err(Blocked::invalid(format!(
                "kind {kind:?} is none of {}",
                KINDS.map(|(kind, _)| kind).join(", ")
            )));
        }
    }
    for field in ["/metadata", "/metadata/labels", "/spec"] {
        if value
            .pointer(field)
            .is_some_and(|found| !found.is_object() && !found.is_null())
        {
            return Err(Blocked::invalid(format!(
                "{} must be an object",
                field[1..].replace('/', ".")
            )));
        }
    }
    drop_unset_fields(&mut value);
    check_fields(&kind, &value["spec"])?;
    match kind.as_str() {
        "MachineConfig" => {
            let role = Patch::new().label("machineconfiguration.openshift.io/role", "worker");
            merge(&mut value, role.json().clone());
        }
        "KubeletConfig" | "ContainerRuntimeConfig" => {
            let built_in =
                json!({ "matchLabels": { "machineconfiguration.openshift.io/mco-built-in": "" } });
            value["spec"]["machineConfigPoolSelector"] = built_in;
        }
        _ => return Ok(Document { text, kind, value }),
    }
    Ok(Document {
        text: yaml::to_string(&value).map_err(Blocked::invalid)?,
        kind,
        value,
    })
}

/// A mistyped field would be dropped, or fail the payload, only after the nodes have begun to move.
fn check_fields(kind: &str, spec: &Value) -> Result<(), Blocked> {
    let is_names = |value: &Value| {
        value
            .as_array()
            .is_some_and(|items| items.iter().all(Value::is_string))
    };
    for (field, value) in spec.as_object().into_iter().flatten() {
        let (fits, expected) = match (kind, field.as_str()) {
            ("MachineConfig", "config")
            | (
                "KubeletConfig",
                "kubeletConfig" | "tlsSecurityProfile" | "machineConfigPoolSelector",
            )
            | ("ContainerRuntimeConfig", "containerRuntimeConfig" | "machineConfigPoolSelector") => {
                (value.is_object(), "an object")
            }
            ("MachineConfig", "extensions" | "kernelArguments") => {
                (is_names(value), "a list of strings")
            }
            ("MachineConfig", "kernelType" | "osImageURL" | "baseOSExtensionsContainerImage") => {
                (value.is_string(), "a string")
            }
            ("MachineConfig", "fips") | ("KubeletConfig", "autoSizingReserved") => {
                (value.is_boolean(), "true or false")
            }
            ("KubeletConfig", "logLevel") => (value.is_u64(), "a number"),
            ("MachineConfig" | "KubeletConfig" | "ContainerRuntimeConfig", _) => {
                return Err(Blocked::invalid(format!(
                    "a {kind} has no field spec.{field}"
                )));
            }
            _ => continue,
        };
        if !fits {
            return Err(Blocked::invalid(format!(
                "spec.{field} of a {kind} must be {expected}"
            )));
        }
    }
    Ok(())
}

/// Drops what Go's types add to a document. Inside an Ignition config or a kubelet's
/// configuration they add nothing, and there an empty value can have a meaning.
fn drop_unset_fields(document: &mut Value) {
    let Some(fields) = document.as_object_mut() else {
        return;
    };
    fields.remove("status");
    if let Some(Value::Object(metadata)) = fields.get_mut("metadata") {
        metadata.retain(|_, field| !is_empty(field));
    }
    if let Some(Value::Object(spec)) = fields.get_mut("spec") {
        if let Some(runtime) = spec.get_mut("containerRuntimeConfig") {
            if let Value::Object(fields) = runtime {
                fields.retain(|key, field| {
                    !(matches!(key.as_str(), "logSizeMax" | "overlaySize") && field == "0")
                });
            }
            *runtime = without_empty_fields(runtime);
        }
        spec.retain(|key, field| match key.as_str() {
            "config" | "kubeletConfig" => !field.is_null(),
            "fips" => *field != false,
            _ => !is_empty(field),
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const UNIT: &str = "apiVersion: machineconfiguration.openshift.io/v1
kind: MachineConfig
metadata: {name: unit}
spec:
  config: {ignition: {version: 3.2.0}, systemd: {units: [{name: a.service, enabled: false}]}}
";
    const MIRRORS: &str =
        "# As written.\nkind: ImageDigestMirrorSet\napiVersion: config.openshift.io/v1\n";

    #[test]
    fn neither_order_nor_unset_fields_change_the_text() {
        let one = join(&read(&format!("---\n{UNIT}--- # next\n\n---\n{MIRRORS}")).unwrap());
        let other = format!(
            "{MIRRORS}---\n{UNIT}  fips: false\n  kernelType: ''\n  addedLater: null\nstatus: {{}}"
        );
        assert_eq!(one, join(&read(&other).unwrap()));
        assert!(one.starts_with(&format!("{MIRRORS}\n---\n")), "{one}");
        assert!(
            one.contains("machineconfiguration.openshift.io/role: worker"),
            "{one}"
        );
    }

    #[test]
    fn meaning_survives_spelling_but_not_a_dropped_value() {
        let ours = read(UNIT).unwrap();
        assert!(mean_the_same(&ours, &join(&ours)));
        assert!(mean_the_same(
            &ours,
            &UNIT.replace("{name: unit}", "{name: unit, creationTimestamp: null}")
        ));
        assert!(!mean_the_same(&ours, &UNIT.replace(", enabled: false", "")));
        assert!(!mean_the_same(&ours, &format!("{UNIT}---\n{MIRRORS}")));
        assert!(!mean_the_same(&ours, ""));
    }

    #[test]
    fn text_that_looks_like_yaml_stays_text() {
        let mut document = read(UNIT).unwrap().remove(0).value;
        document["spec"]["config"]["texts"] =
            json!(["a\n---\nb\n", "---\n", "0644", "yes", "1e3", " x\n\n", "~"]);
        let again = read(&join(&read(&document.to_string()).unwrap())).unwrap();
        assert_eq!(
            again.iter().map(|again| &again.value).collect::<Vec<_>>(),
            [&document]
        );
    }

    #[test]
    fn a_bad_document_is_named() {
        for (text, message) in [
            (format!("{UNIT}---\nkind: Pod"), "document 2: kind \"Pod\""),
            ("[1]".into(), "document 1: kind \"\""),
            ("a: [".into(), "document 1: "),
            (UNIT.replace("/v1", "/v2"), "needs apiVersion"),
            (UNIT.replace("{name: unit}", "3"), "metadata must be"),
            (
                UNIT.replace("{name: unit}", "{labels: [a]}"),
                "metadata.labels must be",
            ),
            (
                format!("{UNIT}  kernelArguments: nosmt"),
                "spec.kernelArguments of a MachineConfig must be a list",
            ),
            (format!("{UNIT}  maxPods: 3"), "has no field spec.maxPods"),
        ] {
            assert!(read(&text).unwrap_err().message.contains(message), "{text}");
        }
    }
}
