//! From the declarations to what the engine writes.

use std::collections::BTreeSet;

use hostplane_api::views;
use hostplane_control_plane::Record;
use hostplane_engine::conditions::Finding;

use hostplane_engine::{Blocked, Component, ComponentName, Kind, Object, ObjectId, kinds};

use crate::component::{Declaration, Parts, Planned};
use crate::components::api_server;
use crate::config::Config;
use crate::context::Context;
use crate::{components, pki, spelling};

#[derive(Default)]
pub struct Plan {
    pub components: Vec<Component>,
    pub findings: Vec<(&'static str, Finding)>,
    /// Of each component that is switched on.
    pub records: Vec<Record>,
    /// Those that are switched off.
    pub retired: Vec<ComponentName>,
    pub missing_images: BTreeSet<String>,
}

impl Plan {
    /// Without a release, only the prerequisites are planned. `known` are the kinds that may be pruned.
    pub fn new(config: &Config, cx: Option<&Context>, known: &[&'static Kind]) -> Self {
        let mut plan = Self::default();
        for prerequisite in components::PREREQUISITES.iter().copied().flatten() {
            let mut parts = Parts::new(prerequisite.name);
            let planned = (prerequisite.plan)(config, &mut parts);
            let component = plan.add(parts, prerequisite.needs, planned);
            if component.name == pki::NAME
                && let Some((id, _)) = config.addresses.awaited.first()
            {
                component.wait_for(format!("the address of {id}"));
            }
        }
        if let Some(cx) = cx {
            components::ALL
                .iter()
                .for_each(|declaration| plan.declare(cx, declaration, known));
        }
        plan.fit_to_namespace(config);
        plan.put_off_late_keys(config);
        plan
    }

    /// A pass ends only when its keys are made. So in a new cluster these are made ahead, while etcd and the
    /// API server start.
    fn put_off_late_keys(&mut self, config: &Config) {
        let has_api_server = self
            .components
            .iter()
            .any(|component| component.name == api_server::NAME);
        let Some(late) = self
            .components
            .iter_mut()
            .find(|component| component.name == pki::LATE)
        else {
            return;
        };
        let keys: Vec<_> = late.objects.iter().map(Object::id).cloned().collect();
        let workload = kinds::DEPLOYMENT.named(api_server::NAME.0);
        if has_api_server
            && !keys.is_empty()
            && !keys.iter().chain([&workload]).any(|id| config.live.has(id))
        {
            late.wait_for(workload.to_string());
        }
        let mounts_one = |object: &Object| matches!(object, Object::Manifest(manifest) if manifest.mounts.iter().any(|mount| keys.contains(&mount.source)));
        for component in self
            .components
            .iter_mut()
            .filter(|component| component.objects.iter().any(mounts_one))
        {
            component.needs.push(pki::LATE);
        }
    }

    fn declare(&mut self, cx: &Context, declaration: &Declaration, known: &[&'static Kind]) {
        let name = declaration.name;
        let mut parts = Parts::new(name);
        parts.unwanted = recorded(cx, name, known);
        if !(declaration.is_enabled)(cx) {
            parts
                .unwanted
                .extend(kinds::WORKLOADS.map(|kind| kind.named(name.0)));
            self.retired.push(name);
            self.add(parts, &[], Ok(()));
            return;
        }
        let mut planned = (declaration.plan)(cx, &mut parts);
        let mut missing = cx.release.take_missing();
        missing.append(&mut cx.guest_release.take_missing());
        if !missing.is_empty() {
            planned = planned.and(Err(anyhow::anyhow!(lacks(&missing))));
            self.missing_images.append(&mut missing);
        }
        parts
            .objects
            .sort_by_key(|object| kinds::WORKLOADS.contains(&object.id().kind));
        let ids = parts
            .objects
            .iter()
            .map(Object::id)
            .filter(|id| !kinds::WORKLOADS.contains(&id.kind));
        let mut record = Record {
            awaited_operands: parts.awaited_operands.take(),
            ..Record::new(name, ids)
        };
        record.resources.take_if(|_| planned.is_err());
        self.records.push(record);
        self.add(parts, declaration.needs, planned);
    }

    fn add(&mut self, parts: Parts, needs: &[ComponentName], planned: Planned) -> &mut Component {
        let Parts {
            name,
            objects,
            unwanted,
            actions,
            findings,
            ..
        } = parts;
        let blocked = planned.err().map(|error| match Blocked::from(error) {
            awaited if awaited.is_waiting() => awaited,
            fault => fault.about(kinds::COMPONENT.named(name.0)),
        });
        self.findings.extend(findings);
        self.components.push_mut(Component {
            name,
            needs: needs.into(),
            blocked,
            objects,
            unwanted,
            actions,
        })
    }

    fn fit_to_namespace(&mut self, config: &Config) {
        let objects = self
            .components
            .iter()
            .flat_map(|component| &component.objects);
        let planned: BTreeSet<_> = objects.map(Object::id).cloned().collect();
        let present = self.components.iter().map(|component| component.name);
        let present: Vec<_> = present
            .filter(|name| !self.retired.contains(name))
            .collect();
        for component in &mut self.components {
            component.needs.retain(|name| present.contains(name));
            component.unwanted.retain(|id| !planned.contains(id));
            for object in &mut component.objects {
                let Object::Manifest(manifest) = object else {
                    continue;
                };
                // Other operators bring some of what pods mount, and the pods wait for that themselves.
                manifest.mounts.retain(|mount| {
                    config.live.has(&mount.source) || planned.contains(&mount.source)
                });
                if [kinds::CONFIG_MAP, kinds::SECRET].contains(&manifest.id.kind)
                    && let Some(live) = config.live.get(&manifest.id)
                {
                    spelling::keep_entries(manifest, &live);
                }
            }
        }
    }
}

pub fn lacks(tags: &BTreeSet<String>) -> String {
    format!(
        "the release has no image {}",
        Vec::from_iter(tags.iter().cloned()).join(", ")
    )
}

/// What the component had when its ControlPlaneComponent was last written, by us or by HyperShift.
fn recorded(config: &Config, name: ComponentName, known: &[&'static Kind]) -> Vec<ObjectId> {
    let record = config
        .live
        .get::<views::Component>(&kinds::COMPONENT.named(name.0));
    let views::Component { status } = record.unwrap_or_default().into_view();
    let ids = status.resources.into_iter().filter_map(|resource| {
        let kind = known
            .iter()
            .find(|kind| kind.group == resource.group && kind.name == resource.kind)?;
        Some(kind.named(resource.name))
    });
    ids.collect()
}
