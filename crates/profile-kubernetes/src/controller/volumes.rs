//! Larger volumes for etcd. Each step follows from the objects, so a new process carries on.
//!
//! First the StatefulSet is made anew around its pods, since the size of its claims cannot change.
//! Then each claim is expanded, or else replaced: its member starts empty, and copies the others.

use std::time::Duration;

use anyhow::Context;
use hostplane_api::FieldError;
use hostplane_api::upkeep::{
    CONFIRM_DELETION, ETCD_CONSISTENT, ETCD_MEMBERS, ETCD_VOLUME_SIZE, ETCD_VOLUMES_RESIZED,
    RESIZE_FAILED,
};
use hostplane_api::views::{Capacity, Claim, ClaimPhase, ClaimResources, Pod};
use hostplane_control_plane::annotations;
use hostplane_control_plane::checks::bytes;
use hostplane_control_plane::controller::report::Report;
use hostplane_control_plane::controller::{claims, pods, restores};
use hostplane_control_plane::names::{self, DATA_VOLUME, ETCD};
use hostplane_engine::conditions::Finding;
use hostplane_engine::{Blocked, Live, Manifest, Namespace, Patch, Rollout, kinds};
use jiff::SignedDuration;
use serde::{Deserialize, Serialize};

use super::storage;
use crate::Config;
use crate::components::etcd;

/// On a claim: the operator deletes it, and then its pod.
const REPLACED: &str = "hostplane.dev/replaced";
/// Every member has been ready for this long before one is stopped.
const STEADY: SignedDuration = SignedDuration::from_secs(10);
/// A driver that has not grown the file system by then does it only as the volume is mounted.
const RESIZE_LIMIT: SignedDuration = SignedDuration::from_mins(3);
const POLL: Duration = Duration::from_millis(100);
const POLLS: usize = 300;
/// Nothing tells of time that has passed.
pub const RECHECK: Duration = Duration::from_secs(5);

#[derive(Default, Deserialize)]
#[serde(default)]
struct Members {
    spec: MembersSpec,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct MembersSpec {
    volume_claim_templates: Vec<Claim>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct StorageClass {
    allow_volume_expansion: bool,
}

#[derive(Serialize)]
struct Request {
    resources: ClaimResources,
}

/// `None` without a StatefulSet.
pub fn size_of_new_claims(namespace: Namespace) -> Option<String> {
    let members = namespace
        .get::<Members>(&names::etcd_members())?
        .into_view();
    Some(
        members
            .spec
            .volume_claim_templates
            .into_iter()
            .next()?
            .spec
            .resources
            .requests
            .storage,
    )
}

/// A size that no volume has got yet can be taken back, in case it was a mistake.
pub fn obstacle(namespace: Namespace, config: &Config) -> Option<FieldError> {
    let wanted = bytes(config.annotations.upkeep.etcd_volume_size.as_ref()?);
    let is_larger = |claim: &Live<Claim>| {
        bytes(request(claim)).min(bytes(&claim.status.capacity.storage)) > wanted
    };
    let claim = claims::all(namespace).into_iter().find(is_larger)?;
    let problem = format!(
        "{} has {}, and volumes never shrink",
        claim.id(),
        claim.status.capacity.storage
    );
    Some(FieldError::new(
        annotations::field(ETCD_VOLUME_SIZE),
        problem,
    ))
}

/// Makes the StatefulSet anew, with nothing changed but the size. Returns whether it did.
pub async fn set_size_of_new_claims(report: &Report<'_>, config: &Config) -> anyhow::Result<bool> {
    let (namespace, id) = (report.namespace, names::etcd_members());
    let differs = |wanted: &&String| {
        size_of_new_claims(namespace).is_some_and(|size| bytes(&size) != bytes(wanted))
    };
    let Some(wanted) = config
        .annotations
        .upkeep
        .etcd_volume_size
        .as_ref()
        .filter(differs)
    else {
        return Ok(false);
    };
    let members: Live = namespace.get(&id).unwrap_or_default();
    // An operator that dies in between plans the next one as for a new cluster, so no change may be under way.
    let rollout = Rollout::of(&members);
    // Members whose claims find no volume of the former size would never make it available.
    let all = claims::all(namespace);
    let is_stranded = all.iter().any(|claim| is_empty(report, claim, &all));
    let is_settled = rollout.updated
        && (rollout.available || is_stranded)
        && rollout.wanted == u64::from(etcd::size(config));
    if !(is_settled && is_left_to_us(namespace, config) || members.is_being_deleted()) {
        return Ok(false);
    }
    let metadata = Patch::new()
        .labels(&members.labels())
        .annotations(&members.annotations());
    let mut next = Manifest::with_spec(id.kind, &id.name, &members.json()["spec"])
        .set(metadata.owners(&members.owners()));
    let size = next
        .body
        .pointer_mut("/spec/volumeClaimTemplates/0/spec/resources/requests/storage");
    *size.context("it has no claim")? = wanted.as_str().into();
    namespace
        .delete_sparing_pods(&members)
        .await
        .with_context(|| format!("cannot make {id} anew"))?;
    for _ in 0..POLLS {
        if !namespace.has(&id) {
            return namespace.create::<()>(next).await.map(|_| true);
        }
        tokio::time::sleep(POLL).await;
    }
    anyhow::bail!("the garbage collector has not let go of {id}")
}

/// Takes the next step with the claims, and says how far they are. Returns whether there is more to do.
pub async fn grow(report: &mut Report<'_>, config: &Config) -> bool {
    let outcome = match &config.annotations.upkeep.etcd_volume_size {
        Some(wanted) => step(report, config, wanted).await,
        None => finish_replacement(report.namespace)
            .await
            .map_err(Blocked::from),
    };
    let is_unfinished = outcome.is_err();
    let finding = match outcome {
        Ok(()) => config
            .annotations
            .upkeep
            .etcd_volume_size
            .as_ref()
            .map(|size| Finding::as_expected(format!("each has {size}"))),
        Err(why) if why.is_waiting() => Some(why.finding("Resizing")),
        Err(why) => Some(why.finding(RESIZE_FAILED)),
    };
    report.set_or_remove(ETCD_VOLUMES_RESIZED, finding);
    is_unfinished
}

async fn step(report: &Report<'_>, config: &Config, wanted: &str) -> Result<(), Blocked> {
    let namespace = report.namespace;
    finish_replacement(namespace).await?;
    let is_small = |size: &str| bytes(size) < bytes(wanted);
    if size_of_new_claims(namespace).is_none_or(|size| bytes(&size) != bytes(wanted))
        || !is_left_to_us(namespace, config)
    {
        return Err(Blocked::waiting(match restores::active(namespace) {
            Some(restore) => format!("{} to end", restore.object.id()),
            None => "the control plane to run, with every pod current".into(),
        }));
    }
    let all = claims::all(namespace);
    // A volume may be larger than its claim asked for. One that asks for more is left from a size that was taken back.
    let is_wrong = |claim: &&Live<Claim>| {
        let (asked, has) = (bytes(request(claim)), bytes(&claim.status.capacity.storage));
        asked.max(has) < bytes(wanted) || asked > bytes(wanted).max(has)
    };
    for claim in all.iter().filter(is_wrong) {
        if claim.is_being_deleted() {
            return Err(Blocked::waiting(format!("{} to go", claim.id())));
        } else if is_empty(report, claim, &all) {
            return discard(report, claim).await;
        } else if !can_expand(namespace, claim).await? {
            return replace(report, claim, &all).await;
        }
        let resources = ClaimResources {
            requests: Capacity {
                storage: wanted.into(),
            },
        };
        namespace
            .update(
                &mut claim.clone(),
                &Patch::new().spec(&Request { resources }),
            )
            .await?;
    }
    let Some(claim) = all
        .iter()
        .find(|claim| is_small(&claim.status.capacity.storage))
    else {
        // The last member that was replaced has caught up.
        let is_done = report.holds(ETCD_VOLUMES_RESIZED) || unsteady(report, &all).is_none();
        return is_done
            .then_some(())
            .ok_or_else(|| Blocked::waiting("every member to be ready"));
    };
    let pending = claim
        .condition("FileSystemResizePending")
        .filter(|one| one.is_true());
    let since = pending.and_then(|pending| pending.last_transition_time);
    if let Some(since) = since.filter(|since| report.now.duration_since(*since) > RESIZE_LIMIT)
        && let Some(pod) = pod_of(namespace, claim).filter(|pod| pod.created_at() < Some(since))
        && unsteady(report, &all).is_none()
    {
        namespace.delete(&pod).await?;
    }
    let said = claim
        .conditions()
        .into_iter()
        .filter(|one| !one.message.is_empty());
    let said: String = said.map(|one| format!(": {}", one.message)).collect();
    Err(Blocked::waiting(format!(
        "{} to have {wanted}{said}",
        claim.id()
    )))
}

/// Whether it has never had a volume, and waits for none with data. A cluster's only claim may, unless
/// we made it for a new cluster.
fn is_empty(report: &Report, claim: &Live<Claim>, all: &[Live<Claim>]) -> bool {
    let is_first_ever = storage::is_new(report) && claim.created_at() >= report.object.created_at();
    claim.status.phase == ClaimPhase::Pending
        && claim.spec.volume_name.is_empty()
        && claim.spec.data_source_ref.is_none()
        && (all.len() > 1 || is_first_ever)
}

async fn can_expand(namespace: Namespace<'_>, claim: &Live<Claim>) -> anyhow::Result<bool> {
    if claim.spec.storage_class_name.is_empty() {
        return Ok(false);
    }
    let id = kinds::STORAGE_CLASS.named(&claim.spec.storage_class_name);
    let class = namespace.cluster.root().fetch::<StorageClass>(&id).await;
    Ok(class
        .with_context(|| format!("cannot read {id}"))?
        .is_some_and(|class| class.allow_volume_expansion))
}

async fn replace(
    report: &Report<'_>,
    claim: &Live<Claim>,
    all: &[Live<Claim>],
) -> Result<(), Blocked> {
    let namespace = report.namespace;
    let members: Live = namespace.get(&names::etcd_members()).unwrap_or_default();
    if Rollout::of(&members).wanted < 3 {
        return Err(Blocked::invalid(format!(
            "{} cannot be expanded, and only a member of three can be replaced; \
             grow etcd to three first, with `hostplane grow --highly-available` or {ETCD_MEMBERS}=3",
            claim.id()
        )));
    } else if let Some(why) = unsteady(report, all) {
        return Err(Blocked::waiting(format!(
            "{why}, before {} is replaced",
            claim.id()
        )));
    }
    discard(report, claim).await
}

/// It never succeeds, since the new claim is yet to come.
async fn discard(report: &Report<'_>, claim: &Live<Claim>) -> Result<(), Blocked> {
    let (namespace, mut claim, cluster) = (report.namespace, claim.clone(), report.object.name());
    let marks = Patch::new()
        .annotation(CONFIRM_DELETION, cluster)
        .annotation(REPLACED, "true");
    namespace.update(&mut claim, &marks).await?;
    namespace.delete(&claim).await?;
    if let Some(pod) = pod_of(namespace, &claim) {
        namespace.delete(&pod).await?;
    }
    Err(Blocked::waiting(format!("{} to be replaced", claim.id())))
}

/// A claim lasts as long as its pod. This is for an operator that stopped between the two deletions.
async fn finish_replacement(namespace: Namespace<'_>) -> anyhow::Result<()> {
    let mut doomed = claims::all(namespace);
    doomed.retain(|claim| claim.is_being_deleted() && claim.annotation(REPLACED).is_some());
    for claim in doomed {
        let others = pods::of(namespace, ETCD).filter(|pod| !is_its(&claim, pod));
        let are_ready = others.filter(pods::is_ready).count() >= 2;
        if let Some(pod) = pod_of(namespace, &claim)
            .filter(|pod| are_ready && pod.created_at() < claim.deleted_at())
        {
            namespace.delete(&pod).await?;
        }
    }
    Ok(())
}

/// What has to be awaited before a member can be spared.
fn unsteady(report: &Report, all: &[Live<Claim>]) -> Option<String> {
    let members: Live = report
        .namespace
        .get(&names::etcd_members())
        .unwrap_or_default();
    let rollout = Rollout::of(&members);
    let is_steady = |claim: &Live<Claim>| {
        // The caches of pods and of claims may be of different moments.
        let pod = pod_of(report.namespace, claim)
            .filter(|pod| pods::is_ready(pod) && pod.created_at() >= claim.created_at());
        let since = pod.and_then(|pod| pod.condition("Ready")?.last_transition_time);
        claim.status.phase == ClaimPhase::Bound
            && !claim.is_being_deleted()
            && since.is_some_and(|since| report.now.duration_since(since) >= STEADY)
    };
    if !rollout.is_complete() || all.len() as u64 != rollout.wanted || !all.iter().all(is_steady) {
        return Some("every member to be ready".into());
    }
    report
        .complaint(ETCD_CONSISTENT)
        .map(|_| "the members' data to agree".into())
}

fn is_left_to_us(namespace: Namespace, config: &Config) -> bool {
    restores::active(namespace).is_none()
        && !config.annotations.upkeep.hibernates
        && pods::of_trials(namespace).next().is_none()
}

fn pod_of(namespace: Namespace, claim: &Live<Claim>) -> Option<Live<Pod>> {
    pods::of(namespace, ETCD).find(|pod| is_its(claim, pod))
}

fn is_its(claim: &Live<Claim>, pod: &Live<Pod>) -> bool {
    claim.name() == format!("{DATA_VOLUME}-{}", pod.name())
}

fn request(claim: &Live<Claim>) -> &str {
    &claim.spec.resources.requests.storage
}
