//! The ConfigMaps in which OpenShift's Node Tuning Operator finds a pool's settings, and its answer.
//!
//! None of this is hashed. What that operator makes of it comes back as a MachineConfig, which is.

mod manifests;
mod profile;

use std::collections::BTreeMap;

use hostplane_api::views::{self, Labels};
use hostplane_api::workers::NODE_POOL;
use hostplane_api::{AS_EXPECTED, ConditionStatus, hypershift};
use hostplane_engine::conditions::Finding;
use hostplane_engine::{Blocked, Desired, Live, Patch, Step, kinds};
use hostplane_runtime::yaml;
use serde::Deserialize;
use serde_json::Value;

use self::manifests::Manifest;
use crate::pool::{Pool, Profile};
use crate::report::PoolReport;
use crate::views::ConfigMap;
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
    live: Vec<Live>,
    wanted: BTreeMap<String, Wanted>,
}

struct Wanted {
    labels: Vec<&'static str>,
    data: Labels,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Mutability {
    immutable: bool,
}

/// The Node Tuning Operator's answer, which no API server has validated.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ProfileStatus {
    conditions: Vec<ProfileCondition>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ProfileCondition {
    #[serde(rename = "type")]
    name: String,
    status: Value,
    reason: String,
    message: String,
}

impl Tuning {
    /// Plans the copies of those ConfigMaps of `spec.config` that configure the kubelet or the runtime.
    pub fn mirroring(pool: &Pool) -> Result<Self, Blocked> {
        if pool.profile == Profile::Kubernetes || !pool.has_node_tuning() {
            return Ok(Self::default());
        }
        let mut live = pool.plane.list::<()>(kinds::CONFIG_MAP);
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

        for source in pool.spec.config.iter().filter_map(|reference| {
            pool.home
                .get::<()>(&kinds::CONFIG_MAP.named(&reference.name))
        }) {
            let mut labels = Vec::new();
            // Gathering the config reports what is missing or unreadable.
            for document in config::read(&source).unwrap_or_default() {
                match document.kind.as_str() {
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
                    source.view::<ConfigMap>().data,
                )?;
            }
        }
        if kubelet_sources.len() > 1 {
            return Err(Blocked::invalid(format!(
                "a pool can have one KubeletConfig, but has those of ConfigMaps {}",
                kubelet_sources.join(", ")
            )));
        }
        Ok(tuning)
    }

    /// Plans what `spec.tuningConfig` asks for as well.
    pub fn with_tuning_config(mut self, pool: &Pool) -> Result<Self, Blocked> {
        if pool.spec.tuning_config.is_empty() {
            return Ok(self);
        } else if pool.profile == Profile::Kubernetes {
            return Err(Blocked::invalid(
                "spec.tuningConfig: tuning needs OpenShift; use a MachineConfig in spec.config",
            ));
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
            let entry = pool.home_entry(&kinds::CONFIG_MAP.named(name), ENTRY)?;
            let read = manifests::read(&String::from_utf8_lossy(&entry), &mut budget);
            for manifest in read.map_err(|fault| fault.about(kinds::CONFIG_MAP.named(name)))? {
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
                [(ENTRY.into(), tuneds.join("\n---\n"))].into(),
            )?;
        }
        match &profiles[..] {
            [] => {}
            [(name, text)] => self.want(
                pool,
                names::join(name, pool.name(), MAX_NAME),
                vec![PROFILE],
                [(ENTRY.into(), text.clone())].into(),
            )?,
            [(one, _), (other, _), ..] => {
                return Err(Blocked::invalid(format!(
                    "a pool can have one PerformanceProfile, but has those of ConfigMaps {one} and {other}"
                )));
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
        data: Labels,
    ) -> Result<(), Blocked> {
        let is_foreign = pool.plane.has(&kinds::CONFIG_MAP.named(&name))
            && !self.own().any(|own| own.name() == name);
        if is_foreign
            || self
                .wanted
                .get(&name)
                .is_some_and(|other| other.data != data)
        {
            let namespace = pool.plane_name;
            return Err(Blocked::invalid(format!(
                "the name {name} is taken in namespace {namespace}: rename the ConfigMap that it is made from"
            )));
        }
        self.wanted.insert(name, Wanted { labels, data });
        Ok(())
    }

    fn own(&self) -> impl Iterator<Item = &Live> {
        self.live.iter().filter(|found| {
            [TUNED, PROFILE, MIRRORED]
                .iter()
                .any(|label| has(found, label))
        })
    }

    /// Deletes first, so that the Node Tuning Operator never sees two profiles.
    pub fn steps(&self, pool: &Pool) -> Vec<Step> {
        let is_kept = |own: &&Live| {
            self.wanted.contains_key(own.name()) && !own.view::<Mutability>().immutable
        };
        let (kept, stale): (Vec<_>, Vec<_>) = self.own().partition(is_kept);
        let mut steps = Vec::from_iter(stale.into_iter().map(Step::delete));
        for (name, Wanted { labels, data }) in &self.wanted {
            let live = kept.iter().copied().find(|own| own.name() == name);
            let mut fields = Patch::new()
                .label(NODE_POOL, pool.name())
                .annotation(NODE_POOL, &*pool.key);
            for label in [TUNED, PROFILE, MIRRORED, KUBELET, RUNTIME] {
                fields = fields.label(label, labels.contains(&label).then_some("true"));
            }
            let desired = Desired::new(kinds::CONFIG_MAP.named(name))
                .always(fields)
                .exactly("data", data);
            steps.push(Step::new(desired, live));
        }
        steps
    }

    /// Copies the conditions of the pool's PerformanceProfile. Those that it does not report go.
    pub fn report(&self, report: &mut PoolReport) {
        let has_profile = self
            .wanted
            .values()
            .any(|wanted| wanted.labels.contains(&PROFILE));
        // After a change of the profile's name, the older status may linger.
        let statuses = self
            .live
            .iter()
            .filter(|found| has_profile && has(found, PROFILE_STATUS));
        let newest = statuses.max_by_key(|found| found.created_at());
        let status =
            newest.and_then(|found| yaml::documents(&found.entry_text("status")?).ok()?.pop());
        let ProfileStatus { conditions } = views::read(&status.unwrap_or_default());
        for name in PROFILE_CONDITIONS {
            let theirs = conditions.iter().find(|condition| condition.name == name);
            report.set_or_remove(
                format!("performance.operator.openshift.io/{name}"),
                theirs.and_then(finding),
            );
        }
    }
}

fn tuned_name(pool: &Pool) -> String {
    format!("tuned-{}", pool.name())
}

fn finding(condition: &ProfileCondition) -> Option<Finding> {
    let reason = Some(&*condition.reason).filter(|reason| !reason.is_empty());
    Some(Finding {
        status: ConditionStatus::deserialize(&condition.status).ok()?,
        reason: reason.unwrap_or(AS_EXPECTED).to_owned().into(),
        message: condition.message.clone(),
    })
}

fn has(config_map: &Live, label: &str) -> bool {
    config_map.label(label) == Some("true")
}
