//! The ConfigMaps in which OpenShift's Node Tuning Operator finds a pool's settings, and its answer.
//!
//! None of this is hashed. What that operator makes of it comes back as a MachineConfig, which is.

mod manifests;
mod profile;

use std::collections::BTreeMap;

use hostplane_api::workers::NODE_POOL;
use hostplane_api::{AS_EXPECTED, ConditionStatus, hypershift};
use hostplane_engine::conditions::Finding;
use hostplane_engine::kinds;
use hostplane_engine::object::Fields;
use hostplane_engine::patch;
use hostplane_runtime::yaml;
use serde::Deserialize;
use serde_json::{Value, json};

use self::manifests::Manifest;
use crate::pool::{self, Pool, Profile};
use crate::report::Report;
use crate::{config, names};

const ENTRY: &str = "tuning";
const TUNED: &str = hypershift!("tuned-config");
const PROFILE: &str = hypershift!("performanceprofile-config");
const MIRRORED: &str = hypershift!("mirrored-config");
const KUBELET: &str = hypershift!("kubeletconfig-config");
const RUNTIME: &str = hypershift!("containerruntimeconfig-config");
/// On what the Node Tuning Operator writes.
const PROFILE_STATUS: &str = hypershift!("nto-generated-performance-profile-status");

const PROFILE_CONDITIONS: [&str; 4] = ["Available", "Progressing", "Upgradeable", "Degraded"];
/// The Node Tuning Operator puts these names into labels.
const MAX_NAME: usize = 63;

/// A pool's ConfigMaps in the control plane's namespace, as they are and as they should be.
#[derive(Default)]
pub struct Tuning {
    live: Vec<Value>,
    wanted: BTreeMap<String, Wanted>,
}

struct Wanted {
    labels: Vec<&'static str>,
    data: Value,
}

impl Tuning {
    /// Plans the copies of those ConfigMaps of `spec.config` that configure the kubelet or the runtime.
    pub fn mirroring(pool: &Pool) -> Result<Self, String> {
        if pool.profile == Profile::Kubernetes || !pool.has_node_tuning() {
            return Ok(Self::default());
        }
        let mut live = pool.plane.list(kinds::CONFIG_MAP);
        live.retain(|found| found.label(NODE_POOL) == Some(pool.name()));
        // The Node Tuning Operator gives its own Tuned, from a PerformanceProfile, the same labels as ours.
        live.retain(|found| !has(found, TUNED) || found.name() == tuned_name(pool));
        let generated = live
            .iter()
            .filter(|found| has(found, config::TUNING_OUTPUT) && has(found, KUBELET));
        let mut kubelet_sources = Vec::from_iter(
            generated.map(|found| format!("{} (from the PerformanceProfile)", found.name())),
        );
        let mut tuning = Self {
            live,
            wanted: BTreeMap::new(),
        };

        for source in pool
            .spec
            .config
            .iter()
            .filter_map(|reference| pool.home.get(&kinds::CONFIG_MAP.named(&reference.name)))
        {
            let mut labels = Vec::new();
            // Gathering the config reports what is missing or unreadable.
            for document in config::read(&source).unwrap_or_default() {
                match document.value["kind"].text() {
                    "KubeletConfig" => {
                        labels.push(KUBELET);
                        kubelet_sources.push(source.name().into());
                    }
                    "ContainerRuntimeConfig" => labels.push(RUNTIME),
                    _ => {}
                }
            }
            if !labels.is_empty() {
                labels.push(MIRRORED);
                tuning.want(
                    pool,
                    names::join(source.name(), pool.name(), MAX_NAME),
                    labels,
                    source["data"].clone(),
                )?;
            }
        }
        if kubelet_sources.len() > 1 {
            return Err(format!(
                "a pool can have one KubeletConfig, but has those of ConfigMaps {}",
                kubelet_sources.join(", ")
            ));
        }
        Ok(tuning)
    }

    /// Plans what `spec.tuningConfig` asks for as well.
    pub fn with_tuning_config(mut self, pool: &Pool) -> Result<Self, String> {
        if pool.spec.tuning_config.is_empty() {
            return Ok(self);
        } else if pool.profile == Profile::Kubernetes {
            return Err(
                "spec.tuningConfig: tuning needs OpenShift; use a MachineConfig in spec.config"
                    .into(),
            );
        }
        if !pool.has_node_tuning() {
            return Ok(self);
        }
        let (mut tuneds, mut profiles, mut budget) =
            (Vec::new(), Vec::new(), yaml::Budget::default());
        for name in pool
            .spec
            .tuning_config
            .iter()
            .map(|reference| reference.name.as_str())
        {
            let entry = pool::entry(pool.home, kinds::CONFIG_MAP, name, ENTRY)?;
            let read = manifests::read(&String::from_utf8_lossy(&entry), &mut budget);
            for manifest in read.map_err(|problem| format!("ConfigMap {name}: {problem}"))? {
                match manifest {
                    Manifest::Tuned(text) => tuneds.push(text),
                    Manifest::Profile(text) => profiles.push((name, text)),
                }
            }
        }
        if !tuneds.is_empty() {
            tuneds.sort();
            self.want(
                pool,
                tuned_name(pool),
                vec![TUNED],
                json!({ ENTRY: tuneds.join("\n---\n") }),
            )?;
        }
        match &profiles[..] {
            [] => {}
            [(name, text)] => self.want(
                pool,
                names::join(name, pool.name(), MAX_NAME),
                vec![PROFILE],
                json!({ ENTRY: text }),
            )?,
            [(one, _), (other, _), ..] => {
                return Err(format!(
                    "a pool can have one PerformanceProfile, but has those of ConfigMaps {one} and {other}"
                ));
            }
        }
        Ok(self)
    }

    /// Users choose half of a name, which so may be that of anything in the namespace.
    fn want(
        &mut self,
        pool: &Pool,
        name: String,
        labels: Vec<&'static str>,
        data: Value,
    ) -> Result<(), String> {
        let is_foreign = pool.plane.get(&kinds::CONFIG_MAP.named(&name)).is_some()
            && !self.own().any(|own| own.name() == name);
        if is_foreign
            || self
                .wanted
                .get(&name)
                .is_some_and(|other| other.data != data)
        {
            let namespace = pool.plane.name;
            return Err(format!(
                "the name {name} is taken in namespace {namespace}: rename the ConfigMap that it is made from"
            ));
        }
        self.wanted.insert(name, Wanted { labels, data });
        Ok(())
    }

    fn own(&self) -> impl Iterator<Item = &Value> {
        self.live.iter().filter(|found| {
            [TUNED, PROFILE, MIRRORED]
                .iter()
                .any(|label| has(found, label))
        })
    }

    /// Deletes first, so that the Node Tuning Operator never sees two profiles.
    pub async fn apply(&self, pool: &Pool<'_>) -> anyhow::Result<()> {
        let Pool { plane, key, .. } = pool;
        let is_kept =
            |own: &&Value| self.wanted.contains_key(own.name()) && own["immutable"] != true;
        let (kept, stale): (Vec<_>, Vec<_>) = self.own().partition(is_kept);
        for own in stale {
            patch::delete(*plane, kinds::CONFIG_MAP, own).await?;
        }
        for (name, Wanted { labels, data }) in &self.wanted {
            let live = kept.iter().copied().find(|own| own.name() == name);
            let ours = [TUNED, PROFILE, MIRRORED, KUBELET, RUNTIME]
                .map(|label| (label, labels.contains(&label).then_some("true")));
            let labels = Value::from_iter(ours.into_iter().chain([(NODE_POOL, Some(pool.name()))]));
            let entries = data.as_object().cloned().unwrap_or_default();
            let wanted = json!({
                "metadata": { "labels": labels, "annotations": { NODE_POOL: key } },
                "data": patch::exactly(entries, &live.unwrap_or(&Value::Null)["data"], |_| true),
            });
            patch::ensure(*plane, kinds::CONFIG_MAP, name, live, &wanted).await?;
        }
        Ok(())
    }

    /// Copies the conditions of the pool's PerformanceProfile. Those that it does not report go.
    pub fn report(&self, report: &mut Report) {
        let has_profile = self
            .wanted
            .values()
            .any(|wanted| wanted.labels.contains(&PROFILE));
        // After a change of the profile's name, the older status may linger.
        let statuses = self
            .live
            .iter()
            .filter(|found| has_profile && has(found, PROFILE_STATUS));
        let newest = statuses.max_by_key(|found| found["metadata"]["creationTimestamp"].text());
        let status =
            newest.and_then(|found| yaml::documents(found["data"]["status"].text()).ok()?.pop());
        let status = json!({ "status": status });
        for name in PROFILE_CONDITIONS {
            let ours = format!("performance.operator.openshift.io/{name}");
            match status.condition(name).and_then(finding) {
                Some(finding) => report.set(&ours, finding),
                None => report.remove(&ours),
            }
        }
    }
}

fn tuned_name(pool: &Pool) -> String {
    format!("tuned-{}", pool.name())
}

fn finding(condition: &Value) -> Option<Finding> {
    let reason = condition["reason"]
        .as_str()
        .filter(|reason| !reason.is_empty())
        .unwrap_or(AS_EXPECTED);
    let status = ConditionStatus::deserialize(&condition["status"]).ok()?;
    Some(Finding {
        status,
        reason: reason.to_owned().into(),
        message: condition["message"].text().into(),
    })
}

fn has(config_map: &Value, label: &str) -> bool {
    config_map.label(label) == Some("true")
}
