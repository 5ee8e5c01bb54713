//! The build of ours that a cluster's pods are pinned to.
//!
//! A newer operator restarts no pod, and holds no older plan. So while the pin is another build's, the
//! live templates stay, with the files whose change would restart them. To tell a change by the user
//! from its own being newer, the operator notes on the control plane what it would have planned. Once that
//! changes, pods must restart anyway, and the pin moves with the templates.

use hostplane_api::FieldError;
use hostplane_api::hosted_cluster::CLUSTER;
use hostplane_api::succession::KEY_STAGE;
use hostplane_api::upkeep::{HELD_BY, PINNED_IMAGE, UP_TO_DATE};
use hostplane_api::views::Workload;
use hostplane_api::workers::{AddOn, ClusterSettings, SETTINGS_ENTRY};
use hostplane_control_plane::annotations;
use hostplane_control_plane::controller::report::Report;
use hostplane_control_plane::controller::restores;
use hostplane_control_plane::names::{self, RELEASE_IMAGE};
use hostplane_engine::conditions::Finding;
use hostplane_engine::object::{pod_template, pod_template_mut};
use hostplane_engine::{
    Component, Live, Manifest, Mount, Namespace, Object, Patch, Subject, config_hash, hash, kinds,
};
use hostplane_release::{Image, Reference};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Config;

/// On a workload: the operator that wrote its template for a pin of the user's choice.
const PLANNED_BY: &str = "hostplane.dev/planned-by";

#[derive(PartialEq, Eq)]
pub enum Pin {
    /// The templates are this operator's.
    Current,
    /// With the note, unless a mounted file is missing for the moment.
    Held(Option<String>),
    /// It is missing, or another build's while pods have to restart.
    Due,
}

/// A Secret or a ConfigMap, with its entries as they are stored.
#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
struct File {
    data: Value,
}

/// Fits the plan to the pin, unless that has to be set first.
pub fn follow(report: &Report, config: &Config, plan: &mut [Component]) -> Result<Pin, FieldError> {
    let (namespace, own) = (report.namespace, &config.settings.own_image);
    let Some(pinned) = &config.annotations.pinned_image else {
        return Ok(Pin::Due);
    };
    if pinned == own {
        return Ok(Pin::Current);
    }
    let pairs: Vec<(_, Option<Live>)> = workloads(plan)
        .map(|planned| (planned, namespace.get(&planned.id)))
        .collect();
    let image = config.settings.overrides.rewrite_registry(pinned);
    let is_chosen_now = |(planned, live): &(&Manifest, Option<Live>)| {
        live.as_ref().is_some_and(|live| {
            let is_new =
                mentions(template(planned), &image) && !mentions(live_template(live), &image);
            live.annotation(PLANNED_BY) == Some(own) || is_new
        })
    };
    if pairs.iter().any(is_chosen_now) || pairs.iter().all(|(_, live)| live.is_none()) {
        for workload in manifests(plan).filter(|manifest| is_workload(manifest)) {
            workload.merge(Patch::new().annotation(PLANNED_BY, own.as_str()));
        }
        return Ok(Pin::Current);
    }

    let note = fingerprint(namespace, plan).map(|hash| format!("{own} {hash}"));
    let noted = report
        .object
        .annotation(HELD_BY)
        .filter(|noted| noted.split(' ').next() == Some(own));
    let has_changed = noted
        .zip(note.as_deref())
        .is_some_and(|(then, now)| then != now);
    let release = |workload: Workload| {
        let mut annotations = workload.spec.template.metadata.annotations;
        annotations.remove(RELEASE_IMAGE)
    };
    let key_stage = |workload: Workload| {
        workload
            .spec
            .template
            .metadata
            .annotation(KEY_STAGE)
            .map(String::from)
    };
    let hold = |(planned, live): (&Manifest, Option<Live>)| {
        // Keys may begin to be replaced before there is a note.
        let live = live.filter(|live| key_stage(live.view()) == key_stage(planned.view()));
        // etcd's template names the release that brought its image, and this build may have another image.
        let is_etcd = planned.id == names::etcd_members();
        let live =
            live.filter(|live| is_etcd || release(live.view()) == release(planned.view()))?;
        Some((live, planned.mounts.clone()))
    };
    let held: Option<Vec<_>> = pairs.into_iter().map(hold).collect();
    // A restore needs this build's launcher.
    let Some(held) = held.filter(|_| !has_changed && restores::active(namespace).is_none()) else {
        return refuse_if_fixed(report, own).map(|()| Pin::Due);
    };
    keep_live(namespace, plan, &held);
    Ok(Pin::Held(note))
}

/// Puts the templates of the `held` workloads into the plan, and the files whose change would restart them.
fn keep_live(namespace: Namespace, plan: &mut [Component], held: &[(Live, Vec<Mount>)]) {
    for manifest in manifests(plan) {
        let mut mounts = held.iter().flat_map(|(_, mounts)| mounts);
        if let Some((live, _)) = held.iter().find(|(live, _)| live.id() == manifest.id) {
            *pod_template_mut(live.kind(), &mut manifest.body) = live_template(live).clone();
            manifest.mounts.clear();
        } else if mounts.any(|mount| mount.source == manifest.id && !mount.reloaded)
            && let Some(live) = namespace.get::<File>(&manifest.id)
        {
            // A merge alone would keep the entries that only the plan has.
            manifest.merge(Patch::of(&File::default()));
            manifest.merge(Patch::of(&*live));
        }
    }
    // The older pods may mount what this build has no use for.
    let is_mounted = |name: &str| {
        held.iter()
            .any(|(live, _)| mentions(live_template(live), name))
    };
    for component in plan {
        component
            .unwanted
            .retain(|id| id.kind != kinds::SECRET || !is_mounted(&id.name));
    }
}

/// Keeps the versions that an older build chose for the workers. Returns whether this one's differ.
pub fn keep_workers_versions(namespace: Namespace, config: &mut Config) -> bool {
    let live = namespace
        .get::<()>(&kinds::CONFIG_MAP.named(ClusterSettings::CONFIG_MAP))
        .and_then(|file| file.entry_text(SETTINGS_ENTRY))
        .and_then(|text| serde_json::from_str::<ClusterSettings>(&text).ok());
    let Some(live) = live else { return false };
    let images = &mut config.images;
    let name = |image: &str| Some(image.parse::<Reference>().ok()?.name().to_owned());
    let planned = images.get(Image::CoreDns).as_deref().and_then(name);
    let dns = live.add_ons.get(&AddOn::CoreDns);
    let dns = dns.filter(|live| !images.is_overridden(Image::CoreDns) && name(live) == planned);
    let dns_differs = dns.is_some_and(|live| images.replace(Image::CoreDns, live));
    let plugins_differ = images.cni_plugins_version != live.cni_plugins_version;
    images.cni_plugins_version = live.cni_plugins_version;
    dns_differs || plugins_differ
}

/// Records the image of our own that the pods get.
pub async fn set(report: &mut Report<'_>, own_image: &str) -> anyhow::Result<()> {
    if report.object.annotation(PINNED_IMAGE).is_some() {
        tracing::info!(
            image = own_image,
            "moving the pin, since pods have to restart anyway"
        );
    }
    report
        .update(&Patch::new().annotation(PINNED_IMAGE, own_image))
        .await
}

/// Call this before the plan is applied, which may renew a file.
pub async fn record(report: &mut Report<'_>, pin: &Pin, own_image: &str) -> anyhow::Result<()> {
    let noted = report.object.annotation(HELD_BY);
    let (note, finding) = match pin {
        Pin::Held(note) => {
            let way = match is_fixed(report) {
                true => &format!("removing {PINNED_IMAGE} from the HostedCluster"),
                false => "`hostplane repin`",
            };
            let message =
                format!("an update to {own_image} waits; {way} restarts the pods with it");
            (
                note.as_deref().or(noted),
                Finding::new(false, "UpdateWaits", message),
            )
        }
        _ => (None, Finding::as_expected("")),
    };
    report
        .update(&Patch::new().annotation(HELD_BY, note))
        .await?;
    report.set(UP_TO_DATE, finding);
    Ok(())
}

/// Of all that would restart a pod.
fn fingerprint(namespace: Namespace, plan: &[Component]) -> Option<String> {
    let mut parts = Vec::new();
    for workload in workloads(plan) {
        parts.push(template(workload).clone());
        for mount in workload.mounts.iter().filter(|mount| !mount.reloaded) {
            let mut objects = plan.iter().flat_map(|component| &component.objects);
            parts.push(match objects.find(|object| *object.id() == mount.source) {
                Some(Object::Manifest(file)) => file.view::<File>().data,
                _ => config_hash(namespace, std::slice::from_ref(mount))
                    .ok()?
                    .into(),
            });
        }
    }
    Some(hash::of_text(Value::from(parts).to_string()))
}

/// Whether the HostedCluster sets the pin itself, and so would put it back.
fn is_fixed(report: &Report) -> bool {
    let owner = report.object.annotation(CLUSTER).and_then(Subject::parse);
    let hosted = owner.and_then(|Subject { namespace, name }| {
        let home = report.namespace.cluster.namespace(&namespace);
        home.get::<()>(&kinds::HOSTED_CLUSTER.named(name))
    });
    hosted.is_some_and(|hosted| hosted.annotation(PINNED_IMAGE).is_some())
}

/// An older sidecar must not get newer flags.
fn refuse_if_fixed(report: &Report, own: &str) -> Result<(), FieldError> {
    let problem = format!(
        "pods have to restart, which takes the operator's own build; set this to {own}, or remove it"
    );
    match is_fixed(report) {
        true => Err(FieldError::new(annotations::field(PINNED_IMAGE), problem)),
        false => Ok(()),
    }
}

/// Templates stay JSON here, since an older build's may have any field.
fn template(planned: &Manifest) -> &Value {
    pod_template(planned.id.kind, &planned.body)
}

fn live_template(live: &Live) -> &Value {
    pod_template(live.kind(), live.json())
}

/// Whether some field of the template is exactly this text.
fn mentions(template: &Value, text: &str) -> bool {
    template
        .to_string()
        .contains(&Value::from(text).to_string())
}

fn is_workload(manifest: &Manifest) -> bool {
    kinds::WORKLOADS.contains(&manifest.id.kind)
}

pub(super) fn workloads(plan: &[Component]) -> impl Iterator<Item = &Manifest> {
    plan.iter()
        .flat_map(Component::manifests)
        .filter(|manifest| is_workload(manifest))
}

fn manifests(plan: &mut [Component]) -> impl Iterator<Item = &mut Manifest> {
    plan.iter_mut().flat_map(Component::manifests_mut)
}
