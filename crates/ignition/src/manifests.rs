//! A pool's MachineConfigs and KubeletConfigs.

use std::collections::BTreeSet;

use hostplane_api::{TlsProfile, views};
use hostplane_runtime::yaml;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{Error, Fault, Worker, kubelet, spec};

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

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Header {
    api_version: String,
    kind: Value,
    metadata: Metadata,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    name: Value,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Document {
    spec: Value,
}

// The fields of a spec stay JSON, so that each is checked by itself and a fault can name it.

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct MachineConfig {
    config: Value,
    kernel_arguments: Value,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct KubeletConfig {
    auto_sizing_reserved: Value,
    kubelet_config: Value,
    log_level: Value,
    tls_security_profile: Value,
}

/// MachineConfigs and KubeletConfigs, of which each is valid by itself.
#[derive(Default)]
pub struct Manifests {
    /// Both lists are in the order of names, in which later ones win.
    pub(crate) ignition: Vec<Part>,
    pub(crate) kubelet: Vec<Part>,
    /// A KubeletConfig has `autoSizingReserved`.
    pub(crate) is_sized_at_boot: bool,
}

fn within(size: usize, limit: usize, unit: &'static str) -> Result<(), Error> {
    if size <= limit {
        Ok(())
    } else {
        Err(Error::Limit(limit, unit))
    }
}

impl Manifests {
    /// It fails with the faults of a document that no other could mend.
    pub fn parse(raw: &str, budget: &mut yaml::Budget) -> Result<Self, Error> {
        let mut manifests = Self::default();
        let texts = split(raw);
        within(texts.len(), MAX_DOCUMENTS, "documents")?;
        for text in texts {
            within(
                text.len().div_ceil(1 << 20),
                MAX_DOCUMENT_MIB,
                "MiB for one document",
            )?;
            for document in yaml::documents_within(text, budget)
                .map_err(|error| Error::NotYaml(error.to_string()))?
            {
                within(manifests.count() + 1, MAX_DOCUMENTS, "documents")?;
                manifests.add(document)?;
            }
        }
        Ok(manifests.sorted())
    }

    /// Whether they can go into the payload of a Kubernetes worker together, in this order.
    pub fn check_together(parsed: Vec<Self>) -> Result<(), Error> {
        let mut all = Self::default();
        for one in parsed {
            all.ignition.extend(one.ignition);
            all.kubelet.extend(one.kubelet);
            all.is_sized_at_boot |= one.is_sized_at_boot;
        }
        within(all.count(), MAX_DOCUMENTS, "documents")?;
        Worker::default().merged_with(all.sorted()).map(drop)
    }

    fn count(&self) -> usize {
        self.ignition.len() + self.kubelet.len()
    }

    fn sorted(mut self) -> Self {
        for parts in [&mut self.ignition, &mut self.kubelet] {
            parts.sort_by(|a, b| a.object.cmp(&b.object));
        }
        self
    }

    fn add(&mut self, document: Value) -> Result<(), Error> {
        let header: Header = views::read(&document);
        let name = header.metadata.name.as_str().unwrap_or("without a name");
        let kind = header.kind.as_str().unwrap_or("a document of no kind,");
        let object = format!("{kind} {name}");
        let (parts, read): (_, &mut dyn FnMut(Value) -> _) = match kind {
            "MachineConfig" => (&mut self.ignition, &mut machine_config),
            "KubeletConfig" => (&mut self.kubelet, &mut |spec| {
                kubelet_config(spec, &mut self.is_sized_at_boot)
            }),
            _ => return Err(Error::Kind { object }),
        };
        let content = spec_of(&header, document)
            .and_then(|spec| read(spec).map_err(|fault| fault.under("spec")));
        parts.push(Part {
            content: content.map_err(|fault| fault.of(&object))?,
            object,
        });
        Ok(())
    }
}

fn spec_of(header: &Header, document: Value) -> Result<Value, Fault> {
    if header.api_version != API_VERSION {
        return Err(Fault::at("apiVersion", format!("expected {API_VERSION}")));
    }
    refuse_others(
        &document,
        &["apiVersion", "kind", "metadata", "spec", "status"],
        &[],
    )?;
    Ok(Document::deserialize(document).unwrap_or_default().spec)
}

fn machine_config(mut spec: Value) -> Result<Value, Fault> {
    if let Value::Object(fields) = &mut spec {
        fields.retain(|field, value| field != "kernelType" || value != "default");
    }
    let unfit = [
        ("baseOSExtensionsContainerImage", ONLY_OPENSHIFT),
        ("extensions", ONLY_OPENSHIFT),
        ("fips", ONLY_OPENSHIFT),
        ("kernelType", ONLY_OPENSHIFT),
        ("osImageURL", ONLY_OPENSHIFT),
    ];
    refuse_others(&spec, &["config", "kernelArguments"], &unfit)?;
    let spec = MachineConfig::deserialize(spec).unwrap_or_default();
    let mut config = spec::read(spec.config).map_err(|fault| fault.under("config"))?;
    if !spec::is_blank(&spec.kernel_arguments) {
        let arguments = kernel_arguments(&spec.kernel_arguments)
            .map_err(|fault| fault.under("kernelArguments"))?;
        spec::merge(&mut config, spec::with_kernel_arguments(arguments));
    }
    // A MachineConfig's file replaces the image's, where Ignition by itself would stop the boot.
    let files = config
        .pointer_mut("/storage/files")
        .and_then(Value::as_array_mut);
    for file in files.into_iter().flatten() {
        let spec::views::Node {
            contents,
            overwrite,
            ..
        } = views::read(file);
        if contents.source.is_some() && overwrite.is_none() {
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

fn kubelet_config(spec: Value, is_sized_at_boot: &mut bool) -> Result<Value, Fault> {
    let known = [
        "autoSizingReserved",
        "kubeletConfig",
        "logLevel",
        "machineConfigPoolSelector",
        "tlsSecurityProfile",
    ];
    refuse_others(&spec, &known, &[])?;
    let spec = KubeletConfig::deserialize(spec).unwrap_or_default();
    *is_sized_at_boot |= spec.auto_sizing_reserved == true;
    let mut settings = spec.kubelet_config;
    kubelet::check(&settings).map_err(|fault| fault.under("kubeletConfig"))?;
    if !spec::is_blank(&spec.tls_security_profile) {
        let field = "tlsSecurityProfile";
        let tls = hostplane_api::parse_at(&spec.tls_security_profile, field)
            .and_then(|profile| TlsProfile::new(&profile, field))
            .and_then(|tls| tls.check_serves_with_ecdsa(field).map(|()| tls));
        let tls = tls.map_err(|error| Fault::at(&error.field, error.problem))?;
        kubelet::merge(
            &mut settings,
            json!({ "tlsMinVersion": tls.min_version, "tlsCipherSuites": tls.cipher_suites }),
        );
    }
    if !spec.log_level.is_null() {
        let level = spec.log_level.as_u64().filter(|level| *level <= 10);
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
