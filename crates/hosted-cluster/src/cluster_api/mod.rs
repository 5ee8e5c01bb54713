//! The Cluster that Machines belong to, and the provider's object behind it. Cluster API's
//! controllers write to both, so they are patched and never applied.

pub mod infrastructure;
mod openstack;
mod providers;

use hostplane_api::capi::{Reference, StoredReference, Version};
use hostplane_api::control_plane::Endpoint;
use hostplane_api::hosted_cluster::{CLUSTER, Spec};
use hostplane_api::views::AnyCondition;
use hostplane_engine::conditions::Finding;
use hostplane_engine::{Desired, Kind, Live, Namespace, ObjectId, Patch, is_denial, kinds};
use hostplane_runtime::describe;
use serde::{Deserialize, Serialize};

use self::infrastructure::Infrastructure;
use self::providers::Common;
use crate::identity::Ids;
use crate::views::{self, Reported};

pub const KINDS: [&Kind; 8] = [
    kinds::CAPI_CLUSTER,
    kinds::AGENT_CLUSTER,
    kinds::AWS_CLUSTER,
    kinds::AZURE_CLUSTER,
    kinds::AZURE_IDENTITY,
    kinds::KUBEVIRT_CLUSTER,
    kinds::OPENSTACK_CLUSTER,
    kinds::POWERVS_CLUSTER,
];

/// Their webhooks refuse a change of the endpoint. Machines learn it from their payload anyway.
const WITH_FIXED_ENDPOINT: [&Kind; 3] = [
    kinds::AWS_CLUSTER,
    kinds::AZURE_CLUSTER,
    kinds::OPENSTACK_CLUSTER,
];

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ClusterSpec<'a> {
    paused: bool,
    control_plane_ref: Reference<'a>,
    infrastructure_ref: Reference<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct StoredReferences {
    control_plane_ref: StoredReference,
    infrastructure_ref: StoredReference,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct StoredEndpoint {
    control_plane_endpoint: Endpoint,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
struct Paused {
    paused: bool,
}

/// The status of a provider's object.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ProviderStatus {
    ready: bool,
    failure_message: Option<String>,
    conditions: Vec<AnyCondition>,
}

#[derive(Serialize)]
struct Ready {
    ready: bool,
}

/// Returns two conditions. The first says whether the objects are written, and a platform without
/// Machines lacks it. The second says whether the provider is ready, once it has an object.
pub async fn ensure(
    inner: Namespace<'_>,
    hosted: &Live,
    spec: &Spec,
) -> anyhow::Result<(Option<Finding>, Option<Finding>)> {
    let reported = views::status(hosted);
    let infrastructure = match infrastructure::plan(hosted, spec, &reported, inner.name) {
        Ok(Some(infrastructure)) => infrastructure,
        Ok(None) => return Ok((None, None)),
        Err(error) => {
            let invalid = Finding::new(false, "InvalidConfiguration", error.to_string());
            return Ok((Some(invalid), None));
        }
    };
    let written = match obstacle(inner, &infrastructure, &reported) {
        Some(obstacle) => obstacle,
        None => match write_all(inner, hosted, &spec.infra_id, &infrastructure).await {
            Ok(()) => Finding::as_expected(""),
            Err(error) if is_denial(&error) => Finding::new(false, "Refused", describe(&*error)),
            Err(error) => return Err(error),
        },
    };
    Ok((
        Some(written),
        inner.get(&infrastructure.id).as_ref().map(readiness),
    ))
}

fn obstacle(
    inner: Namespace,
    infrastructure: &Infrastructure,
    reported: &Reported,
) -> Option<Finding> {
    let kind = infrastructure.id.kind;
    let absent: Vec<_> = [kinds::CAPI_CLUSTER, kind]
        .into_iter()
        .chain(
            infrastructure
                .identity
                .as_ref()
                .map(|_| kinds::AZURE_IDENTITY),
        )
        .filter(|kind| !inner.cluster.has(kind))
        .map(|kind| format!("{}.{}", kind.plural, kind.group))
        .collect();
    let lacks_address = |server| {
        Finding::new(
            false,
            "WaitingForEndpoint",
            format!("the {server} has no address yet"),
        )
    };
    if !absent.is_empty() {
        let message = format!(
            "install Cluster API and its provider; there is no {}",
            absent.join(" or ")
        );
        Some(Finding::new(false, "ClusterAPIMissing", message))
    } else if reported.control_plane_endpoint.host.is_empty() {
        Some(lacks_address("API server"))
    } else if kind == kinds::AGENT_CLUSTER && reported.ignition_endpoint.is_empty() {
        Some(lacks_address("ignition server"))
    } else {
        None
    }
}

async fn write_all(
    inner: Namespace<'_>,
    hosted: &Live,
    infra_id: &str,
    infrastructure: &Infrastructure,
) -> anyhow::Result<()> {
    let marked = Patch::new().annotation(CLUSTER, hosted.subject().to_string().as_str());
    let outcome = write_infrastructure(inner, marked.clone(), infrastructure).await;
    // A change that the provider refuses must not keep the Cluster paused.
    if outcome.is_err() && !inner.has(&infrastructure.id) {
        return outcome;
    }
    let id = kinds::CAPI_CLUSTER.named(infra_id);
    let version = Version::of(inner.cluster.as_served(id.kind));
    let stored: StoredReferences = views::spec(&inner.get(&id).unwrap_or_default());
    let control_plane = kinds::CONTROL_PLANE.named(hosted.name());
    let reference = |to, stored| Reference::new(version, inner.name, to, stored);
    let fields = marked.spec(&ClusterSpec {
        paused: false,
        control_plane_ref: reference(&control_plane, &stored.control_plane_ref),
        infrastructure_ref: reference(&infrastructure.id, &stored.infrastructure_ref),
    });
    write(inner, id, fields).await?;
    outcome
}

async fn write_infrastructure(
    inner: Namespace<'_>,
    marked: Patch,
    Infrastructure {
        id,
        spec,
        is_external,
        identity,
    }: &Infrastructure,
) -> anyhow::Result<()> {
    if let Some(identity) = identity {
        let id = kinds::AZURE_IDENTITY.named(&id.name);
        write(inner, id, marked.clone().spec(identity)).await?;
    }
    let mut fields = marked.spec(spec);
    let stored: StoredEndpoint = views::spec(&inner.get(id).unwrap_or_default());
    let control_plane_endpoint = &stored.control_plane_endpoint;
    if WITH_FIXED_ENDPOINT.contains(&id.kind) && !control_plane_endpoint.host.is_empty() {
        fields = fields.spec(&Common {
            control_plane_endpoint,
        });
    }
    if *is_external {
        fields = fields.annotation("cluster.x-k8s.io/managed-by", "external");
    }
    if let Some(mut live) = write(inner, id.clone(), fields).await?
        && *is_external
    {
        inner
            .update_status(&mut live, &Ready { ready: true })
            .await?;
    }
    Ok(())
}

async fn write(inner: Namespace<'_>, id: ObjectId, fields: Patch) -> anyhow::Result<Option<Live>> {
    match inner.get(&id) {
        Some(live) if fields.holds_but_for_zero_values(&live) => Ok(Some(live)),
        live => {
            inner
                .ensure_from(live, &Desired::new(id).always(fields))
                .await
        }
    }
}

/// Only machines wait for this.
fn readiness(infrastructure: &Live) -> Finding {
    let status: ProviderStatus = views::status(infrastructure);
    if status.ready {
        return Finding::as_expected("");
    }
    let mut complaints = status.conditions.into_iter();
    let complaint = complaints.find(|one| one.is_false() && !one.message.is_empty());
    let cause = status.failure_message.or(complaint.map(|one| one.message));
    let cause = cause.map(|cause| format!(": {cause}")).unwrap_or_default();
    let message = format!("{} has no status.ready yet{cause}", infrastructure.id());
    Finding::new(false, "WaitingForInfrastructure", message)
}

pub async fn set_paused(inner: Namespace<'_>, hosted: &Live, paused: bool) -> anyhow::Result<()> {
    match inner.get(&kinds::CAPI_CLUSTER.named(Ids::of(hosted).infra_id)) {
        Some(mut live) if views::spec::<Paused>(&live).paused != paused => {
            inner
                .update(&mut live, &Patch::new().spec(&Paused { paused }))
                .await
        }
        _ => Ok(()),
    }
}
