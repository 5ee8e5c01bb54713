//! Every annotation that shapes a control plane, parsed in one place.

pub mod exposure;
mod flag;
pub mod kms;
mod upkeep;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use hostplane_api::annotations::{CONTAINERS, OF_CLUSTER};
pub use hostplane_api::annotations::{PREFIX, REQUEST_OVERRIDE, items};
pub use hostplane_api::upkeep::{ESTABLISHED_KEYS, PINNED_IMAGE};
use hostplane_api::upkeep::{NODE_PORTS, RECORDS};
use hostplane_api::{FieldError, guest};
use hostplane_engine::object::is_dns_name;
use hostplane_engine::{ComponentName, Live, ObjectId, kinds};
use hostplane_release::{Image, Reference};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use self::exposure::Exposure;
pub use self::flag::ExtraFlag;
pub use self::upkeep::{Upkeep, move_overlap, volume_size};
use crate::Priority;
use crate::checks::is_quantity;
use crate::limits::{MEMORY_LIMITS, MemoryLimits};
use crate::node_ports;
use crate::{BaseUrl, hypershift};
use hostplane_api::workers::AddOn;
use hostplane_runtime::flags::parse_duration;
use hostplane_runtime::yaml;

pub const IMAGE_OVERRIDES: &str = "hostplane.dev/image-overrides";
pub const SPREAD: &str = "hostplane.dev/spread";
pub const RESTART_DATE: &str = hypershift!("restart-date");

#[derive(Default)]
pub struct Annotations {
    pub pinned_image: Option<String>,
    pub image_overrides: BTreeMap<Image, String>,
    pub flags: BTreeMap<ComponentName, Vec<ExtraFlag>>,
    pub files: BTreeMap<ComponentName, Vec<ObjectId>>,
    /// Replicas may share a node or a zone when there are too few.
    pub spread_is_optional: bool,
    pub restart_date: Option<String>,
    /// Workloads that are scaled to zero, so that a developer can run them elsewhere.
    pub debugged: BTreeSet<String>,
    pub priority_classes: BTreeMap<Priority, String>,
    /// By workload and container.
    pub requests: BTreeMap<(String, String), BTreeMap<String, String>>,
    pub memory_limits: MemoryLimits,
    pub gc_percent: Option<u16>,
    pub user_manages_pki: bool,
    pub dedicated_request_serving: bool,
    /// Further labels of the nodes that are dedicated to it.
    pub dedicated_node_labels: BTreeMap<String, String>,
    pub has_no_ignition_server: bool,
    pub bootstrap_lifetime: Option<Duration>,
    pub kubelet_base_url: Option<BaseUrl>,
    pub cni_plugins_base_url: Option<BaseUrl>,
    pub cni_plugins_version: Option<String>,
    pub disabled_add_ons: BTreeSet<AddOn>,
    pub has_no_api_server_proxy: bool,
    pub has_flannel: bool,
    pub has_metrics_server: bool,
    /// The ConfigMaps with the owner's manifests.
    pub manifests: Vec<String>,
    pub kms_plugins: Vec<kms::Plugin>,
    pub exposure: Exposure,
    pub upkeep: Upkeep,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Annotated {
    metadata: Metadata,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Metadata {
    /// As they are, since a view of texts would read a number as empty.
    annotations: Value,
}

pub fn field(key: &str) -> String {
    format!("metadata.annotations[{key}]")
}

impl Annotations {
    /// Of a HostedCluster or a HostedControlPlane, which may come from a file and hold a number.
    pub fn of(object: &Live) -> Result<Self, FieldError> {
        let mut parsed = Self::default();
        let annotations = object.view::<Annotated>().metadata.annotations;
        for (key, value) in annotations.as_object().into_iter().flatten() {
            let outcome = match value {
                Value::String(text) => parsed.add(key, text),
                Value::Null => parsed.add(key, ""),
                _ => Err(anyhow::anyhow!("expected text; put the value in quotes")),
            };
            outcome.map_err(|error| FieldError::new(field(key), format!("{error:#}")))?;
        }
        Ok(parsed)
    }

    fn add(&mut self, key: &str, value: &str) -> anyhow::Result<()> {
        if let Some(name) = key.strip_prefix(PREFIX) {
            OF_CLUSTER.check(name, value).map_err(anyhow::Error::msg)?;
        }
        match key {
            PINNED_IMAGE => self.pinned_image = Some(value.parse::<Reference>()?.to_string()),
            NODE_PORTS => drop(node_ports::parse(value)?),
            _ if RECORDS.contains(&key) || self.upkeep.take(key, value)? => {}
            _ if self.exposure.take(key, value)? => {}
            IMAGE_OVERRIDES => {
                self.image_overrides = items(value).map(image_override).collect::<Result<_, _>>()?
            }
            kms::KMS_PLUGINS => self.kms_plugins = kms::parse(value)?,
            MEMORY_LIMITS => self.memory_limits = value.parse()?,
            "hostplane.dev/gc-percent" => self.gc_percent = Some(value.parse()?),
            SPREAD => self.spread_is_optional = value == "preferred",
            "hostplane.dev/bootstrap-lifetime" => {
                self.bootstrap_lifetime = Some(bootstrap_lifetime(value)?)
            }
            "hostplane.dev/kubelet-base-url" => self.kubelet_base_url = Some(value.parse()?),
            "hostplane.dev/cni-plugins-base-url" => {
                self.cni_plugins_base_url = Some(value.parse()?)
            }
            "hostplane.dev/cni-plugins-version" => {
                ensure!(
                    value.starts_with('v') && is_dns_name(value),
                    "expected a version such as v1.8.0"
                );
                self.cni_plugins_version = Some(value.into());
            }
            guest::ADD_ONS => {
                self.has_flannel = items(value).any(|name| name == guest::FLANNEL);
                self.has_metrics_server = items(value).any(|name| name == guest::METRICS_SERVER);
            }
            guest::MANIFESTS => self.manifests = manifests(value)?,
            "hostplane.dev/disabled-add-ons" => {
                self.has_no_api_server_proxy =
                    items(value).any(|name| name == guest::API_SERVER_PROXY);
                self.disabled_add_ons = items(value)
                    .filter(|name| *name != guest::API_SERVER_PROXY)
                    .map(|name| serde_json::from_value(name.into()))
                    .collect::<Result<_, _>>()?;
            }
            hypershift!("disable-ignition-server") => self.has_no_ignition_server = true,
            RESTART_DATE => self.restart_date = Some(value.into()),
            hypershift!("debug-deployments") => {
                self.debugged = items(value).map(Into::into).collect()
            }
            hypershift!("disable-pki-reconciliation") => self.user_manages_pki = true,
            hypershift!("topology") => {
                self.dedicated_request_serving = value == "dedicated-request-serving-components";
            }
            hypershift!("request-serving-node-additional-selector") => {
                let pairs = items(value).filter_map(|item| item.split_once('='));
                self.dedicated_node_labels = pairs
                    .map(|(key, value)| (key.into(), value.into()))
                    .collect();
            }
            hypershift!("etcd-priority-class") => self.set_priority(Priority::Etcd, value)?,
            hypershift!("api-critical-priority-class") => {
                self.set_priority(Priority::ApiCritical, value)?
            }
            hypershift!("control-plane-priority-class") => {
                self.set_priority(Priority::ControlPlane, value)?
            }
            _ => {
                if let Some(target) = key.strip_prefix(REQUEST_OVERRIDE) {
                    let (workload, container) = target
                        .split_once('.')
                        .context("the key must end in COMPONENT.CONTAINER")?;
                    let requests = items(value).map(request).collect::<Result<_, _>>()?;
                    self.requests
                        .insert((workload.into(), container.into()), requests);
                } else if let Some(name) = key.strip_prefix(PREFIX) {
                    self.add_for_program(name, value)?;
                }
            }
        }
        Ok(())
    }

    fn add_for_program(&mut self, name: &str, value: &str) -> anyhow::Result<()> {
        let (program, setting) = name.rsplit_once('-').unwrap_or_default();
        // The table of annotations has said which programs have which setting.
        let mut programs = CONTAINERS.iter().flat_map(|(_, containers)| *containers);
        let program = programs
            .find(|known| **known == program)
            .map(|known| ComponentName(known));
        match (setting, program) {
            ("flags", Some(program)) => {
                self.flags.insert(program, ExtraFlag::parse_lines(value)?);
            }
            ("files", Some(workload)) => {
                self.files
                    .insert(workload, items(value).map(file).collect::<Result<_, _>>()?);
            }
            _ => bail!("only a HostedCluster has this setting"),
        }
        Ok(())
    }

    /// The user's flags for a program.
    pub fn flags_of(&self, program: ComponentName) -> &[ExtraFlag] {
        self.flags.get(&program).map_or(&[], Vec::as_slice)
    }

    pub fn has_flag(&self, program: ComponentName, name: &str) -> bool {
        self.flags_of(program)
            .iter()
            .any(|flag| flag.name() == name)
    }

    fn set_priority(&mut self, priority: Priority, class: &str) -> anyhow::Result<()> {
        if !class.is_empty() {
            ensure!(
                is_dns_name(class),
                "{class:?} is not the name of a PriorityClass"
            );
            self.priority_classes.insert(priority, class.into());
        }
        Ok(())
    }
}

/// An annotation that holds a list of objects, in YAML or JSON.
fn yaml_list<T: DeserializeOwned>(text: &str) -> anyhow::Result<Vec<T>> {
    match &yaml::documents(text)?[..] {
        [] | [Value::Null] => Ok(Vec::new()),
        [Value::Array(items)] => {
            let read = |(index, item)| hostplane_api::parse_at(item, &format!("[{index}]"));
            Ok(items
                .iter()
                .enumerate()
                .map(read)
                .collect::<Result<_, _>>()?)
        }
        _ => bail!("expected a list in YAML or JSON"),
    }
}

fn image_override(item: &str) -> anyhow::Result<(Image, String)> {
    let (name, reference) = item
        .split_once('=')
        .with_context(|| format!("{item:?} is not NAME=IMAGE"))?;
    let image = Image::ALL.into_iter().find(|image| image.name() == name);
    let image = image.with_context(|| {
        format!(
            "{name:?} is none of {}",
            Image::ALL.map(Image::name).join(", ")
        )
    })?;
    Ok((
        image,
        reference
            .parse::<Reference>()
            .context(image.name())?
            .to_string(),
    ))
}

fn manifests(list: &str) -> anyhow::Result<Vec<String>> {
    // A backup holds them all.
    const MOST: usize = 16;
    ensure!(
        items(list).count() <= MOST,
        "expected at most {MOST} ConfigMaps"
    );
    let checked = |name: &str| {
        ensure!(
            is_dns_name(name) && is_dns_name(&format!("{}{name}", guest::MANIFESTS_PREFIX)),
            "{name:?} is not the name of a ConfigMap, or is too long"
        );
        Ok(name.into())
    };
    items(list).map(checked).collect()
}

fn bootstrap_lifetime(text: &str) -> anyhow::Result<Duration> {
    let lifetime = parse_duration(text)?;
    ensure!(
        (Duration::from_secs(10)..=Duration::from_hours(720)).contains(&lifetime),
        "expected between 10s and 720h"
    );
    Ok(lifetime)
}

fn request(item: &str) -> anyhow::Result<(String, String)> {
    let is_resource = |name: &str| {
        ["cpu", "memory", "ephemeral-storage"].contains(&name)
            || name.starts_with("hugepages-")
            || name.contains('/')
    };
    match item
        .split_once('=')
        .map(|(resource, amount)| (resource.trim(), amount.trim()))
    {
        Some((resource, amount)) if is_resource(resource) && is_quantity(amount) => {
            Ok((resource.into(), amount.into()))
        }
        _ => bail!("{item:?} is not RESOURCE=AMOUNT, such as memory=2Gi"),
    }
}

fn file(item: &str) -> anyhow::Result<ObjectId> {
    match item.split_once('/') {
        Some(("secret", name)) => Ok(kinds::SECRET.named(name)),
        Some(("configmap", name)) => Ok(kinds::CONFIG_MAP.named(name)),
        _ => bail!("{item:?} is not secret/NAME or configmap/NAME"),
    }
}
