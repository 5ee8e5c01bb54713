//! A pool's MachineConfigs and KubeletConfigs.

use std::collections::BTreeSet;

use hostplane_api::TlsProfile;
use hostplane_runtime::yaml;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{Error, Fault, kubelet, spec};

const API_VERSION: &str = "machineconfiguration.openshift.io/v1";
const ONLY_OPENSHIFT: &str = "only OpenShift's machine-config daemon can apply this";

/// With the parser's budget, these bound the time and memory of a merge, which runs on a thread that others share.
const MAX_DOCUMENTS: usize = 256;
const MAX_DOCUMENT_MIB: usize = 2;

/// The documents between lines of `---`, without the blank ones.
pub fn split(raw: &str) -> Vec<&str> {
    let (mut documents, mut start, mut end) = (Vec::new(), 0, 0);
    for line in raw.split_inclusive('\n') {
        let rest = line.strip_prefix("---").map(str::trim);
        if rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('#')) {
            documents.push(&raw[start..end]);
            start = end + line.len();
        }
        end += line.len();
    }
    documents.push(&raw[start..]);
    documents.retain(|document| !document.trim().is_empty());
    documents
}

/// What one manifest contributes. It is valid by itself.
pub struct Part {
    /// The manifest's kind and name.
    pub object: String,
    pub content: Value,
}

/// Each list is in the order of names, in which later ones win.
#[derive(Default)]
pub struct Manifests {
    pub ignition: Vec<Part>,
    pub kubelet: Vec<Part>,
    /// A KubeletConfig has `autoSizingReserved`.
    pub is_sized_at_boot: bool,
}

impl Manifests {
    pub fn parse(raw: &str) -> Result<Self, Error> {
        let within = |size, limit, unit| {
            if size <= limit {
                Ok(())
            } else {
                Err(Error::Limit(limit, unit))
            }
        };
        let (mut manifests, mut documents, mut budget) =
            (Self::default(), 0, yaml::Budget::default());
        let texts = split(raw);
        within(texts.len(), MAX_DOCUMENTS, "documents")?;
        for text in texts {
            within(
                text.len().div_ceil(1 << 20),
                MAX_DOCUMENT_MIB,
                "MiB for one document",
            )?;
            for document in yaml::documents_within(text, &mut budget)
                .map_err(|error| Error::NotYaml(error.to_string()))?
            {
                documents += 1;
                within(documents, MAX_DOCUMENTS, "documents")?;
                manifests.add(document)?;
            }
        }
        for parts in [&mut manifests.ignition, &mut manifests.kubelet] {
            parts.sort_by(|a, b| a.object.cmp(&b.object));
        }
        Ok(manifests)
    }

    fn add(&mut self, document: Value) -> Result<(), Error> {
        let name = document["metadata"]["name"]
            .as_str()
            .unwrap_or("without a name");
        let kind = document["kind"]
            .as_str()
            .unwrap_or("a document of no kind,");
        let object = format!("{kind} {name}");
        self.is_sized_at_boot |= document["spec"]["autoSizingReserved"] == true;
        let (parts, read): (_, fn(Value) -> _) = match kind {
            "MachineConfig" => (&mut self.ignition, machine_config),
            "KubeletConfig" => (&mut self.kubelet, kubelet_config),
            _ => return Err(Error::Kind { object }),
        };
        let content =
            spec_of(document).and_then(|spec| read(spec).map_err(|fault| fault.under("spec")));
        parts.push(Part {
            content: content.map_err(|fault| fault.of(&object))?,
            object,
        });
        Ok(())
    }
}

fn spec_of(mut document: Value) -> Result<Value, Fault> {
    if document["apiVersion"] != API_VERSION {
        return Err(Fault::at("apiVersion", format!("expected {API_VERSION}")));
    }
    refuse_others(
        &document,
        &["apiVersion", "kind", "metadata", "spec", "status"],
        &[],
    )?;
    Ok(document
        .get_mut("spec")
        .map(Value::take)
        .unwrap_or_default())
}

fn machine_config(mut spec: Value) -> Result<Value, Fault> {
    if let Some(fields) = spec
        .as_object_mut()
        .filter(|spec| spec.get("kernelType") == Some(&"default".into()))
    {
        fields.remove("kernelType");
    }
    let unfit = [
        ("baseOSExtensionsContainerImage", ONLY_OPENSHIFT),
        ("extensions", ONLY_OPENSHIFT),
        ("fips", ONLY_OPENSHIFT),
        ("kernelType", ONLY_OPENSHIFT),
        ("osImageURL", ONLY_OPENSHIFT),
    ];
    refuse_others(&spec, &["config", "kernelArguments"], &unfit)?;
    let config = spec.get_mut("config").map(Value::take).unwrap_or_default();
    let mut config = spec::read(config).map_err(|fault| fault.under("config"))?;
    if !spec::is_blank(&spec["kernelArguments"]) {
        let arguments = kernel_arguments(&spec["kernelArguments"])
            .map_err(|fault| fault.under("kernelArguments"))?;
        spec::merge(&mut config, spec::with_kernel_arguments(arguments));
    }
    // A MachineConfig's file replaces the image's, where Ignition by itself would stop the boot.
    let files = config
        .pointer_mut("/storage/files")
        .and_then(Value::as_array_mut);
    for file in files
        .into_iter()
        .flatten()
        .filter(|file| file["contents"]["source"].is_string())
    {
        if file["overwrite"].is_null() {
            file["overwrite"] = true.into();
        }
    }
    Ok(config)
}

/// Ignition takes each argument once. Where one repeats, as `hugepages` does after each size, they stay together.
fn kernel_arguments(list: &Value) -> Result<Vec<String>, Fault> {
    let mut arguments =
        Vec::<String>::deserialize(list).map_err(|_| Fault::new("expected a list of strings"))?;
    arguments.retain(|argument| !argument.trim().is_empty());
    if arguments
        .iter()
        .any(|argument| argument.contains(char::is_control))
    {
        return Err(Fault::new("an argument cannot hold a line break"));
    }
    let repeats = BTreeSet::from_iter(&arguments).len() < arguments.len();
    Ok(if repeats {
        vec![arguments.join(" ")]
    } else {
        arguments
    })
}

fn kubelet_config(mut spec: Value) -> Result<Value, Fault> {
    let known = [
        "autoSizingReserved",
        "kubeletConfig",
        "logLevel",
        "machineConfigPoolSelector",
        "tlsSecurityProfile",
    ];
    refuse_others(&spec, &known, &[])?;
    let mut settings = spec
        .get_mut("kubeletConfig")
        .map(Value::take)
        .unwrap_or_default();
    kubelet::check(&settings).map_err(|fault| fault.under("kubeletConfig"))?;
    if !spec::is_blank(&spec["tlsSecurityProfile"]) {
        let field = "tlsSecurityProfile";
        let tls = hostplane_api::parse_at(&spec[field], field)
            .and_then(|profile| TlsProfile::new(&profile, field))
            .and_then(|tls| tls.check_serves_with_ecdsa(field).map(|()| tls));
        let tls = tls.map_err(|error| Fault::at(&error.field, error.problem))?;
        kubelet::merge(
            &mut settings,
            json!({ "tlsMinVersion": tls.min_version, "tlsCipherSuites": tls.cipher_suites }),
        );
    }
    if !spec["logLevel"].is_null() {
        let level = spec["logLevel"].as_u64().filter(|level| *level <= 10);
        let level = level.ok_or_else(|| Fault::at("logLevel", "expected a number from 0 to 10"))?;
        kubelet::merge(&mut settings, json!({ "logging": { "verbosity": level } }));
    }
    Ok(settings)
}

/// A field that is `unfit` may be there with its zero value, as Go writes it.
fn refuse_others(value: &Value, known: &[&str], unfit: &[(&str, &str)]) -> Result<(), Fault> {
    if !value.is_object() && !value.is_null() {
        return Err(Fault::new("expected an object"));
    }
    for (field, value) in value.as_object().into_iter().flatten() {
        match unfit.iter().find(|(name, _)| name == field) {
            Some(_) if spec::is_blank(value) || *value == false || *value == "" => {}
            Some((_, why)) => return Err(Fault::at(field, *why)),
            None if known.contains(&field.as_str()) => {}
            None => return Err(Fault::at(field, "unknown field")),
        }
    }
    Ok(())
}
