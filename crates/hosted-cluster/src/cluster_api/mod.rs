//! The Cluster that Machines belong to, and the provider's object behind it. Cluster API's
//! controllers write to both, so they are patched and never applied.

pub mod infrastructure;
mod openstack;

use anyhow::Context;
use hostplane_api::hosted_cluster::CLUSTER;
use hostplane_engine::conditions::Finding;
use hostplane_engine::object::Fields;
use hostplane_engine::{Kind, Namespace, RequestError, Subject, kinds};
use serde_json::{Value, json};

use self::infrastructure::Infrastructure;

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

/// `None` on a platform that has no Machines.
pub async fn ensure(inner: Namespace<'_>, hosted: &Value) -> anyhow::Result<Option<Finding>> {
    let waiting = |reason, message: String| Ok(Some(Finding::new(false, reason, message)));
    let Infrastructure {
        kind,
        name,
        spec,
        is_external,
        identity,
    } = match infrastructure::plan(hosted, inner.name) {
        Ok(Some(infrastructure)) => infrastructure,
        Ok(None) => return Ok(None),
        Err(error) => return waiting("InvalidConfiguration", error.to_string()),
    };
    let needed = [kinds::CAPI_CLUSTER, kind]
        .into_iter()
        .chain(identity.as_ref().map(|_| kinds::AZURE_IDENTITY));
    let absent: Vec<_> = needed
        .filter(|kind| !inner.cluster.has(kind))
        .map(|kind| format!("{}.{}", kind.plural, kind.group))
        .collect();
    if !absent.is_empty() {
        return waiting(
            "ClusterAPIMissing",
            format!(
                "install Cluster API and its provider; there is no {}",
                absent.join(" or ")
            ),
        );
    }
    let status = &hosted["status"];
    if status["controlPlaneEndpoint"]["host"].text().is_empty() {
        return waiting(
            "WaitingForEndpoint",
            "the API server has no address yet".into(),
        );
    } else if kind == kinds::AGENT_CLUSTER && status["ignitionEndpoint"].text().is_empty() {
        return waiting(
            "WaitingForEndpoint",
            "the ignition server has no address yet".into(),
        );
    }

    let write = async |kind: &'static Kind, object: Value| {
        let id = kind.named(object.name());
        inner
            .ensure(kind, object)
            .await
            .with_context(|| format!("cannot write {id}"))
    };
    let named = |name: &str, spec: Value| json!({ "metadata": { "name": name, "annotations": { CLUSTER: Subject::of(hosted).to_string() } }, "spec": spec });
    if let Some(identity) = identity {
        write(kinds::AZURE_IDENTITY, named(&name, identity)).await?;
    }
    let mut object = named(&name, spec);
    if is_external {
        object["metadata"]["annotations"]["cluster.x-k8s.io/managed-by"] = "external".into();
    }
    let live = write(kind, object).await?;
    if is_external && live["status"]["ready"] != true {
        inner
            .patch_status(kind, &live, json!({ "ready": true }))
            .await?;
    }
    let reference = |kind: &Kind, name: &str| json!({ "apiVersion": kind.api_version(), "kind": kind.name, "namespace": inner.name, "name": name });
    let spec = json!({
        "paused": false,
        "controlPlaneRef": reference(kinds::CONTROL_PLANE, hosted.name()),
        "infrastructureRef": reference(kind, &name),
    });
    write(
        kinds::CAPI_CLUSTER,
        named(hosted["spec"]["infraID"].text(), spec),
    )
    .await?;
    Ok(Some(Finding::as_expected("")))
}

/// Only machines wait for this. `None` without a provider's object.
pub fn infrastructure_readiness(inner: Namespace<'_>, hosted: &Value) -> Option<Finding> {
    let Infrastructure { kind, name, .. } = infrastructure::plan(hosted, inner.name).ok()??;
    let id = kind.named(name);
    let live = inner.get(&id)?;
    if live["status"]["ready"] == true {
        return Some(Finding::as_expected(""));
    }
    let complaints = live["status"]["conditions"]
        .items()
        .iter()
        .filter(|condition| condition["status"] == "False");
    let mut causes = [&live["status"]["failureMessage"]]
        .into_iter()
        .chain(complaints.map(|condition| &condition["message"]));
    let cause = causes
        .find_map(Value::as_str)
        .map(|cause| format!(": {cause}"))
        .unwrap_or_default();
    Some(Finding::new(
        false,
        "WaitingForInfrastructure",
        format!("{id} has no status.ready yet{cause}"),
    ))
}

pub async fn set_paused(
    inner: Namespace<'_>,
    hosted: &Value,
    paused: bool,
) -> Result<(), RequestError> {
    let live = inner.get(&kinds::CAPI_CLUSTER.named(hosted["spec"]["infraID"].text()));
    if let Some(live) = live.filter(|live| (live["spec"]["paused"] == true) != paused) {
        inner
            .patch(
                kinds::CAPI_CLUSTER,
                &live,
                json!({ "spec": { "paused": paused } }),
            )
            .await?;
    }
    Ok(())
}
