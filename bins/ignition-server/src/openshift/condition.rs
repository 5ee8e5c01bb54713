//! The condition by which the control plane learns that a release lacks images.

use anyhow::Context;
use hostplane_api::Condition;
use hostplane_engine::conditions::{self, Finding};
use hostplane_engine::{Namespace, Report, kinds};
use hostplane_runtime::describe;
use serde::{Deserialize, Serialize};

const NAME: &str = "IgnitionServerValidReleaseInfo";

/// Others write the same list. Theirs stay as they are.
#[derive(Clone, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
struct Status {
    conditions: Vec<Condition>,
}

hostplane_api::has_conditions!(Status);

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
    let found = namespace.fetch_all(kinds::CONTROL_PLANE).await?;
    let control_plane = found
        .into_iter()
        .next()
        .context("there is no HostedControlPlane")?;
    let mut report = Report::<Status>::new(namespace, control_plane, conditions::now())?;
    report.set(NAME, finding);
    report.write().await?;
    Ok(())
}
