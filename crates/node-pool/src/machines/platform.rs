//! The machine template and the boot image of a pool.

use std::collections::{BTreeMap, BTreeSet};

use crate::templates::{self as templates, Conditions, Inputs, Planned, is_image_cache_of};
use hostplane_api::node_pool::{CURRENT_TEMPLATE, KubeVirtStatus, PlatformStatus};
use hostplane_api::workers::NODE_POOL;
use hostplane_engine::object::Fields;
use hostplane_engine::patch;
use hostplane_engine::{Kind, Manifest, hash, kinds};
use serde_json::{Value, json};

use super::group;
use crate::names;
use crate::pool::Pool;
use crate::release::Release;
use crate::report::{Halt, Report, condition};

const CREATES_SECURITY_GROUP: &str = "control-plane-operator-creates-aws-sg";

pub struct Platform {
    /// None where Cluster API makes no machines.
    pub template: Option<Template>,
}

pub struct Template {
    pub kind: &'static Kind,
    pub name: String,
    spec: Value,
    pub image: Option<Manifest>,
    image_cache: Option<String>,
    pub failure_domain: Option<String>,
    pub machine_tags: Option<BTreeMap<String, String>>,
}

impl Platform {
    pub fn plan(pool: &Pool, release: &Release, report: &mut Report) -> Result<Self, Halt> {
        let (openshift, volumes) = (
            release.openshift.as_ref(),
            pool.plane.list(kinds::DATA_VOLUME),
        );
        let group = group::live(pool).unwrap_or_default();
        let live = templates::TEMPLATE_KINDS
            .into_iter()
            .find_map(|kind| pool.plane.get(&kind.named(group::template_of(&group))));
        let planned = templates::plan(&Inputs {
            live_machine: live.as_ref().map(|live| &live["spec"]["template"]["spec"]),
            pool: pool.object,
            cluster: pool.hosted_cluster,
            namespace: pool.plane.name,
            version: &release.version,
            cluster_version: openshift.map(|openshift| &openshift.cluster_version),
            stream: openshift.map(|openshift| &openshift.payload.boot_images),
            awaits_security_group: openshift
                .is_some_and(|openshift| openshift.operator_has(CREATES_SECURITY_GROUP)),
            is_new_or_upgrading: report.status.version != Some(release.version.to_string()),
            data_volumes: &Vec::from_iter(&volumes),
        });
        let Planned {
            template,
            image,
            image_cache,
            failure_domain,
            machine_tags,
            pool_annotation,
            conditions,
        } = planned.map_err(|refusal| {
            let waits = refusal
                .conditions
                .get(condition::SECURITY_GROUP)
                .is_some_and(|found| found.message == refusal.message);
            note(refusal.conditions, report);
            if waits {
                Halt::Waiting("the default security group".into())
            } else {
                Halt::Refused(refusal.message)
            }
        })?;
        note(conditions, report);
        if let Some((key, value)) = pool_annotation {
            report.annotate(key, value);
        }
        let template = template.map(|planned| {
            let (name, spec) = name_for(pool, &planned);
            Template {
                kind: planned.kind,
                name,
                spec,
                image,
                image_cache,
                failure_domain,
                machine_tags,
            }
        });
        Ok(Self { template })
    }
}

fn note(mut conditions: Conditions, report: &mut Report) {
    for name in templates::conditions::ALL {
        report.set_or_remove(name, conditions.remove(name));
    }
}

/// A live template keeps its name and its spelling while it gives the same machines.
fn name_for(pool: &Pool, planned: &templates::Template) -> (String, Value) {
    let group = group::live(pool).unwrap_or_default();
    let ours = names::template(pool.name(), &hash::of_listing(&planned.hashed()));
    let kept = |name: &str| {
        let live = pool.plane.get(&planned.kind.named(name))?;
        planned
            .is_like(&live["spec"])
            .then(|| (name.to_owned(), live["spec"].clone()))
    };
    let candidates = [
        group::template_of(&group),
        pool.object.annotation(CURRENT_TEMPLATE).unwrap_or_default(),
        &ours,
    ];
    candidates
        .into_iter()
        .find_map(kept)
        .unwrap_or_else(|| (ours.clone(), planned.spec.clone()))
}

impl Template {
    pub async fn write(&self, pool: &Pool<'_>, report: &mut Report) -> anyhow::Result<()> {
        if let Some(Manifest { id, body, .. }) = self
            .image
            .as_ref()
            .filter(|image| pool.plane.get(&image.id).is_none())
        {
            patch::ensure(pool.plane, id.kind, &id.name, None, body).await?;
        }
        if let Some(cache_name) = self.image_cache.clone() {
            report.status.platform = Some(PlatformStatus {
                kube_virt: KubeVirtStatus { cache_name },
            });
        }
        let live = pool.plane.get(&self.kind.named(&self.name));
        let wanted =
            json!({ "metadata": { "annotations": { NODE_POOL: pool.key } }, "spec": self.spec });
        patch::ensure(pool.plane, self.kind, &self.name, live.as_ref(), &wanted)
            .await
            .map(drop)
    }

    /// Deletes the templates that nothing refers to, and with the last of them, old image caches.
    pub async fn prune_others(&self, pool: &Pool<'_>) -> anyhow::Result<()> {
        let mut others = pool.own(self.kind);
        others.retain(|other| other.name() != self.name);
        if !others.is_empty() {
            let groups =
                [kinds::MACHINE_DEPLOYMENT, kinds::MACHINE_SET].map(|kind| pool.plane.list(kind));
            let mut in_use: BTreeSet<_> = groups.iter().flatten().map(group::template_of).collect();
            in_use.extend(pool.object.annotation(CURRENT_TEMPLATE));
            for unused in others.iter().filter(|other| !in_use.contains(other.name())) {
                patch::delete(pool.plane, self.kind, unused).await?;
            }
        }
        if pool.object.annotation(CURRENT_TEMPLATE) == Some(&self.name) {
            for volume in pool.plane.list(kinds::DATA_VOLUME) {
                if is_image_cache_of(pool.object, &volume)
                    && self.image_cache.as_deref() != Some(volume.name())
                {
                    patch::delete(pool.plane, kinds::DATA_VOLUME, &volume).await?;
                }
            }
        }
        Ok(())
    }
}

/// For `spec.additionalTags` of an AWSMachine.
pub fn exact_tags(tags: &BTreeMap<String, String>, machine: &Value) -> Value {
    let tags = tags
        .iter()
        .map(|(key, value)| (key.clone(), value.as_str().into()))
        .collect();
    patch::exactly(tags, &machine["spec"]["additionalTags"], |_| true)
}
