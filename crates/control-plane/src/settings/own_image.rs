//! The image that this process runs from, which its pods' helpers then share.

use std::time::Duration;

use anyhow::{Context, bail};
use hostplane_reconcile::object::Fields;
use hostplane_reconcile::{Namespace, RequestError, kinds};
use hostplane_release::Reference;
use serde_json::Value;

const ATTEMPTS: u32 = 7;
const PAUSE: Duration = Duration::from_secs(5);

/// Where an operator finds its image.
pub struct OwnImage<'a> {
    pub pod: Option<&'a str>,
    pub deployment: &'a str,
    pub container: &'a str,
    /// What the user can do if it is not there.
    pub remedy: &'a str,
}

impl OwnImage<'_> {
    pub async fn find(&self, namespace: Namespace<'_>, fallback: Option<&String>) -> anyhow::Result<String> {
        let Self { deployment, container, remedy, .. } = self;
        for attempt in 1..=ATTEMPTS {
            let found = self.look_up(namespace).await.context("cannot look up the operator's own image")?;
            if let Some(image) = found.or(fallback.cloned()) {
                return Ok(image);
            }
            tracing::info!(attempt, deployment, "waiting for the operator's own pod or Deployment");
            if attempt < ATTEMPTS {
                tokio::time::sleep(PAUSE).await;
            }
        }
        bail!("neither pod $POD_NAME nor Deployment {deployment} has a container {container}; {remedy}")
    }

    async fn look_up(&self, namespace: Namespace<'_>) -> Result<Option<String>, RequestError> {
        if let Some(name) = self.pod
            && let Some(pod) = namespace.fetch(&kinds::POD.named(name)).await?
            && let Some(image) = by_digest(&pod, self.container)
        {
            return Ok(Some(image));
        }
        let deployment =
            namespace.fetch(&kinds::DEPLOYMENT.named(self.deployment)).await?.unwrap_or_default();
        let containers = &deployment["spec"]["template"]["spec"]["containers"];
        Ok(reference(containers, self.container, "image").map(|image| image.to_string()))
    }
}

/// A digest cannot move under a running cluster, as a tag can.
fn by_digest(pod: &Value, container: &str) -> Option<String> {
    let asked = reference(&pod["spec"]["containers"], container, "image");
    let pulled = reference(&pod["status"]["containerStatuses"], container, "imageID")
        .filter(|image| image.registry().is_some());
    asked.into_iter().chain(pulled).find(|image| image.digest().is_some()).map(|image| image.to_string())
}

fn reference(containers: &Value, name: &str, field: &str) -> Option<Reference> {
    let container = containers.items().iter().find(|container| container["name"] == name)?;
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
            let containers = json!([{ "name": "ours", "image": image, "imageID": id }]);
            by_digest(
                &json!({ "spec": { "containers": containers }, "status": { "containerStatuses": containers } }),
                "ours",
            )
        };
        let pinned = format!("a.io/hostplane@{digest}");
        assert_eq!(pod(&pinned, ""), Some(pinned.clone()));
        assert_eq!(pod("a.io/hostplane:1", &format!("docker-pullable://{pinned}")), Some(pinned));
        assert_eq!(pod("a.io/hostplane:1", &digest), None);
    }
}
