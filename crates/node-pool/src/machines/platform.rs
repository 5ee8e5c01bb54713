//! The machine template and the boot image of a pool.

use std::collections::{BTreeMap, BTreeSet};

use hostplane_api::node_pool::{CURRENT_TEMPLATE, KubeVirtStatus, PlatformStatus};
use hostplane_api::workers::NODE_POOL;
use hostplane_engine::{Blocked, Desired, Kind, Live, Manifest, Patch, Step, hash, kinds};
use serde_json::Value;

use super::{group, status};
use crate::names;
use crate::pool::Pool;
use crate::release::Release;
use crate::report::PoolReport;
use crate::templates::{self, Conditions, Inputs, is_image_cache_of, machine_of};
use crate::views::{Group, WithSpec};

const CREATES_SECURITY_GROUP: &str = "control-plane-operator-creates-aws-sg";
/// On a template: the hash of the settings that it was found to give.
const TEMPLATE_HASH: &str = "hostplane.dev/template-hash";

pub struct Template {
    pub kind: &'static Kind,
    pub name: String,
    hash: String,
    planned: Value,
    /// The spec of the template of that name, if that gives the planned machines.
    kept: Option<Value>,
    pub image: Option<Manifest>,
    image_cache: Option<String>,
    pub failure_domain: Option<String>,
    pub machine_tags: Option<BTreeMap<String, String>>,
}

impl Template {
    /// None where Cluster API makes no machines.
    pub fn plan(
        pool: &Pool,
        release: &Release,
        report: &mut PoolReport,
    ) -> Result<Option<Self>, Blocked> {
        let openshift = release.openshift.as_ref();
        let group = group::live(pool).unwrap_or_default();
        let live = templates::TEMPLATE_KINDS
            .into_iter()
            .find_map(|kind| stored(pool, kind, group.template()));
        let live_machine = live.map(|live| machine_of(&live.spec));
        let inputs = Inputs {
            live_machine: live_machine.as_ref(),
            pool: pool.object,
            cluster: pool.hosted_cluster,
            namespace: pool.plane_name,
            version: &release.version,
            cluster_version: openshift.map(|openshift| &openshift.cluster_version),
            stream: openshift.map(|openshift| &openshift.payload.boot_images),
            awaits_security_group: openshift
                .is_some_and(|openshift| openshift.operator_has(CREATES_SECURITY_GROUP)),
            is_new_or_upgrading: report.status.version != Some(release.version.to_string()),
            data_volumes: &pool.plane.list(kinds::DATA_VOLUME),
        };
        let (mut planned, outcome) = templates::plan(&inputs);
        note(&mut planned.conditions, report);
        outcome?;
        if let Some((key, value)) = planned.pool_annotation {
            report.annotate(key, value);
        }
        Ok(planned.template.map(|template| {
            let hash = hash::of_listing(&template.hashed());
            let (name, kept) = name_for(pool, &group, &template, &hash);
            Self {
                kind: template.kind,
                name,
                hash,
                planned: template.spec,
                kept,
                image: planned.image,
                image_cache: planned.image_cache,
                failure_domain: planned.failure_domain,
                machine_tags: planned.machine_tags,
            }
        }))
    }

    /// Creates the boot image. One that exists is never changed.
    pub fn missing_image(&self, pool: &Pool) -> Option<Step> {
        let Manifest { id, body, .. } = self
            .image
            .as_ref()
            .filter(|image| !pool.plane.has(&image.id))?;
        Some(Step::new::<()>(
            Desired::new(id.clone()).at_creation(Patch::of(body)),
            None,
        ))
    }

    pub fn report_image_cache(&self, report: &mut PoolReport) {
        if let Some(cache_name) = self.image_cache.clone() {
            report.status.platform = Some(PlatformStatus {
                kube_virt: KubeVirtStatus { cache_name },
            });
        }
    }

    pub fn steps(&self, pool: &Pool) -> Vec<Step> {
        let live = pool.plane.get::<()>(&self.kind.named(&self.name));
        let step = |name: &str, spec: &Value, live: Option<&Live>| {
            let fields = Patch::new()
                .annotation(NODE_POOL, &*pool.key)
                .annotation(TEMPLATE_HASH, &*self.hash)
                .spec(spec);
            Step::new(Desired::new(self.kind.named(name)).always(fields), live)
        };
        match (&live, &self.kept) {
            // A template is immutable, and one of another name would replace the machines. So it is
            // made again under its own. The spare shows first that the provider takes the new one.
            (Some(live), Some(kept)) if self.is_unusable(pool, kept) => {
                let name = names::spare_template(&self.name);
                let spare = pool.plane.get::<()>(&self.kind.named(&name));
                let mut steps = Vec::from_iter(spare.as_ref().map(Step::delete));
                steps.extend([
                    step(&name, &self.planned, None),
                    Step::delete(live),
                    step(&self.name, &self.planned, None),
                ]);
                steps
            }
            (_, kept) => {
                let spec = kept.as_ref().unwrap_or(&self.planned);
                vec![step(&self.name, spec, live.as_ref())]
            }
        }
    }

    /// Whether the template was stored while no webhook ran, and one now refuses its machines.
    fn is_unusable(&self, pool: &Pool, kept: &Value) -> bool {
        templates::has_refused_spelling(self.kind, kept)
            && status::creation_failures(pool)
                .iter()
                .any(|(set, failure)| {
                    set.template() == self.name && failure.reason == status::CLONING_FAILED
                })
    }

    /// Deletes the templates that nothing refers to, and with the last of them, old image caches.
    pub fn pruning(&self, pool: &Pool) -> Vec<Step> {
        let mut unused = pool.own::<()>(self.kind);
        unused.retain(|other| other.name() != self.name);
        if !unused.is_empty() {
            let groups = [kinds::MACHINE_DEPLOYMENT, kinds::MACHINE_SET]
                .map(|kind| pool.plane.list::<Group>(kind));
            let mut in_use: BTreeSet<_> = groups
                .iter()
                .flatten()
                .map(|group| group.template())
                .collect();
            in_use.extend(pool.object.annotation(CURRENT_TEMPLATE));
            unused.retain(|other| !in_use.contains(other.name()));
        }
        if pool.object.annotation(CURRENT_TEMPLATE) == Some(&self.name) {
            let is_old = |volume: &Live| {
                is_image_cache_of(pool.object, volume)
                    && self.image_cache.as_deref() != Some(volume.name())
            };
            unused.extend(
                pool.plane
                    .list(kinds::DATA_VOLUME)
                    .into_iter()
                    .filter(is_old),
            );
        }
        unused.iter().map(Step::delete).collect()
    }
}

fn note(conditions: &mut Conditions, report: &mut PoolReport) {
    for name in templates::conditions::ALL {
        report.set_or_remove(name, conditions.remove(name));
    }
}

/// The template of that name, or its spare if a pass ended while it made the template again.
fn stored(pool: &Pool, kind: &'static Kind, name: &str) -> Option<Live<WithSpec>> {
    let get = |name: &str| pool.plane.get(&kind.named(name));
    get(name).or_else(|| get(&names::spare_template(name)))
}

/// A live template keeps its name and its spelling while it gives the same machines. Once it has
/// the hash, that holds whatever defaults a later version of its provider adds.
fn name_for(
    pool: &Pool,
    group: &Group,
    planned: &templates::Template,
    hash: &str,
) -> (String, Option<Value>) {
    let ours = names::template(pool.name(), hash);
    let kept = |name: &str| {
        let live = stored(pool, planned.kind, name)?;
        let is_same = live.annotation(TEMPLATE_HASH) == Some(hash) || planned.is_like(&live.spec);
        is_same.then(|| (name.to_owned(), Some(live.into_view().spec)))
    };
    let candidates = [
        group.template(),
        pool.object.annotation(CURRENT_TEMPLATE).unwrap_or_default(),
        &ours,
    ];
    let found = candidates.into_iter().find_map(kept);
    found.unwrap_or((ours, None))
}
