//! The condition by which the control plane learns that a release lacks images.

use anyhow::Context;
use hostplane_api::Condition;
use hostplane_engine::conditions::{self, Finding};
use hostplane_engine::object::Fields;
use hostplane_engine::{Namespace, kinds};
use hostplane_runtime::describe;
use serde_json::json;

const NAME: &str = "IgnitionServerValidReleaseInfo";
/// Others write the same list.
const ATTEMPTS: usize = 5;

/// A failure is logged, and holds up no payload.
pub async fn report(namespace: Namespace<'_>, missing_images: &[&str]) {
    let finding = match missing_images {
        [] => Finding::as_expected("All is well"),
        missing => Finding::new(false, "MissingReleaseImages", missing.join(", ")),
    };
    if let Err(error) = write(namespace, finding).await {
        tracing::warn!(error = describe(&*error), "cannot set the condition {NAME}");
    }
}

async fn write(namespace: Namespace<'_>, finding: Finding) -> anyhow::Result<()> {
    let kind = kinds::CONTROL_PLANE;
    for _ in 0..ATTEMPTS {
        let control_planes = namespace.fetch_all(kind).await?;
        let control_plane = control_planes
            .first()
            .context("there is no HostedControlPlane")?;
        // The other conditions stay as JSON, so that they are written back exactly.
        let mut all = control_plane["status"]["conditions"].items().to_vec();
        let index = all.iter().position(|condition| condition["type"] == NAME);
        let present: Vec<Condition> = index
            .into_iter()
            .flat_map(|index| serde_json::from_value(all[index].clone()))
            .collect();
        let (mut own, generation) = (
            present.clone(),
            control_plane["metadata"]["generation"].as_i64(),
        );
        conditions::set(
            &mut own,
            NAME,
            finding.clone(),
            generation,
            conditions::now(),
        );
        if own == present {
            return Ok(());
        }
        let place = index.map_or(all.len()..all.len(), |index| index..index + 1);
        all.splice(place, own.iter().map(|condition| json!(condition)));
        match namespace
            .patch_status(kind, control_plane, json!({ "conditions": all }))
            .await
        {
            Err(error) if error.is_conflict() => {}
            outcome => return Ok(outcome.map(drop)?),
        }
    }
    anyhow::bail!("the HostedControlPlane changed {ATTEMPTS} times meanwhile")
}
