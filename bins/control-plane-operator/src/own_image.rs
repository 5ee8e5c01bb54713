//! The image that this process runs from, which its pods' helpers then share.

use std::time::Duration;

use anyhow::{Context, bail};
use hostplane_reconcile::object::Fields;
use hostplane_reconcile::{Namespace, RequestError, kinds};
use hostplane_release::Reference;
use hostplane_runtime::links::CONTROL_PLANE_OPERATOR;
use serde_json::Value;

use crate::Flags;
use crate::environment::Environment;

const ATTEMPTS: u32 = 7;
const PAUSE: Duration = Duration::from_secs(5);

pub async fn find(
    namespace: Namespace<'_>,
    flags: &Flags,
    environment: &Environment,
) -> anyhow::Result<String> {
    if let Some(image) = &environment.own_image {
        return Ok(image.clone());
    }
    let prober_image =
        flags.overrides(environment).images.remove(hostplane_runtime::links::AVAILABILITY_PROBER);
    for attempt in 1..=ATTEMPTS {
        let found = look_up(namespace, environment.pod_name.as_deref(), &flags.deployment_name).await;
        if let Some(image) =
            found.context("cannot look up the operator's own image")?.or(prober_image.clone())
        {
            return Ok(image);
        }
        tracing::info!(
            attempt,
            deployment = flags.deployment_name,
            "waiting for the operator's own pod or Deployment"
        );
        if attempt < ATTEMPTS {
            tokio::time::sleep(PAUSE).await;
        }
    }
    bail!(
        "neither pod $POD_NAME nor Deployment {} has a container {CONTROL_PLANE_OPERATOR}; \
         set CONTROL_PLANE_OPERATOR_IMAGE",
        flags.deployment_name
    )
}

async fn look_up(
    namespace: Namespace<'_>,
    pod: Option<&str>,
    deployment: &str,
) -> Result<Option<String>, RequestError> {
    if let Some(name) = pod
        && let Some(image) = namespace.fetch(&kinds::POD.named(name)).await?.as_ref().and_then(by_digest)
    {
        return Ok(Some(image));
    }
    let deployment = namespace.fetch(&kinds::DEPLOYMENT.named(deployment)).await?.unwrap_or_default();
    Ok(reference(&deployment["spec"]["template"]["spec"]["containers"], "image")
        .map(|image| image.to_string()))
}

/// A digest cannot move under a running cluster, as a tag can.
fn by_digest(pod: &Value) -> Option<String> {
    let asked = reference(&pod["spec"]["containers"], "image");
    let pulled =
        reference(&pod["status"]["containerStatuses"], "imageID").filter(|image| image.registry().is_some());
    asked.into_iter().chain(pulled).find(|image| image.digest().is_some()).map(|image| image.to_string())
}

fn reference(containers: &Value, field: &str) -> Option<Reference> {
    let container =
        containers.items().iter().find(|container| container["name"] == CONTROL_PLANE_OPERATOR)?;
    container[field].text().trim_start_matches("docker-pullable://").parse().ok()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_pod_gives_its_image_only_by_a_digest_that_can_be_pulled() {
        let digest = format!("sha256:{}", "0".repeat(64));
        let pod = |image: &str, id: &str| {
            let containers = json!([{ "name": CONTROL_PLANE_OPERATOR, "image": image, "imageID": id }]);
            by_digest(
                &json!({ "spec": { "containers": containers }, "status": { "containerStatuses": containers } }),
            )
        };
        let pinned = format!("a.io/hostplane@{digest}");
        assert_eq!(pod(&pinned, ""), Some(pinned.clone()));
        assert_eq!(pod("a.io/hostplane:1", &format!("docker-pullable://{pinned}")), Some(pinned));
        assert_eq!(pod("a.io/hostplane:1", &digest), None);
    }
}
