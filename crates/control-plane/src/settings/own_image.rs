//! The image that this process runs from, which its pods' helpers then share.

use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use hostplane_engine::object::Fields;
use hostplane_engine::{Namespace, RequestError, kinds};
use hostplane_release::Reference;
use serde_json::Value;

const ATTEMPTS: u32 = 7;
const PAUSE: Duration = Duration::from_secs(5);
const REPORT_PAUSE: Duration = Duration::from_millis(250);

/// Where an operator finds its image.
pub struct OwnImage<'a> {
    pub pod: Option<&'a str>,
    pub deployment: &'a str,
    pub container: &'a str,
    /// What the user can do if it is not there.
    pub remedy: &'a str,
}

impl OwnImage<'_> {
    pub async fn find(
        &self,
        namespace: Namespace<'_>,
        fallback: Option<&String>,
    ) -> anyhow::Result<String> {
        let Self {
            deployment,
            container,
            remedy,
            ..
        } = self;
        for attempt in 1..=ATTEMPTS {
            let found = self
                .look_up(namespace)
                .await
                .context("cannot look up the operator's own image")?;
            if let Some(image) = found.or(fallback.cloned()) {
                return Ok(image);
            }
            tracing::info!(
                attempt,
                deployment,
                "waiting for the operator's own pod or Deployment"
            );
            if attempt < ATTEMPTS {
                tokio::time::sleep(PAUSE).await;
            }
        }
        bail!(
            "neither pod $POD_NAME nor Deployment {deployment} has a container {container}; {remedy}"
        )
    }

    async fn look_up(&self, namespace: Namespace<'_>) -> Result<Option<String>, RequestError> {
        if let Some(image) = by_digest(&self.reported_pod(namespace).await?, self.container) {
            return Ok(Some(image));
        }
        let deployment = namespace
            .fetch(&kinds::DEPLOYMENT.named(self.deployment))
            .await?
            .unwrap_or_default();
        let containers = &deployment["spec"]["template"]["spec"]["containers"];
        Ok(reference(containers, self.container, "image").map(|image| image.to_string()))
    }

    /// We may start before the kubelet reports the digest. Falling back to the tag then would make one
    /// build pass for two, by the luck of each restart.
    async fn reported_pod(&self, namespace: Namespace<'_>) -> Result<Value, RequestError> {
        let Some(name) = self.pod else {
            return Ok(Value::Null);
        };
        let deadline = Instant::now() + PAUSE * ATTEMPTS;
        loop {
            let pod = namespace
                .fetch(&kinds::POD.named(name))
                .await?
                .unwrap_or_default();
            if !awaits_report(&pod, self.container) || Instant::now() > deadline {
                return Ok(pod);
            }
            tokio::time::sleep(REPORT_PAUSE).await;
        }
    }
}

fn awaits_report(pod: &Value, container: &str) -> bool {
    let has = |list: &Value, field: &str| {
        list.items()
            .iter()
            .any(|one| one["name"] == container && !one[field].text().is_empty())
    };
    !pod["spec"]["nodeName"].is_null()
        && has(&pod["spec"]["containers"], "image")
        && !has(&pod["status"]["containerStatuses"], "imageID")
        && by_digest(pod, container).is_none()
}

/// A digest cannot move under a running cluster, as a tag can.
fn by_digest(pod: &Value, container: &str) -> Option<String> {
    let asked = reference(&pod["spec"]["containers"], container, "image");
    let pulled = reference(&pod["status"]["containerStatuses"], container, "imageID")
        .filter(|image| image.registry().is_some());
    asked
        .into_iter()
        .chain(pulled)
        .find(|image| image.digest().is_some())
        .map(|image| image.to_string())
}

fn reference(containers: &Value, name: &str, field: &str) -> Option<Reference> {
    let container = containers
        .items()
        .iter()
        .find(|container| container["name"] == name)?;
    container[field]
        .text()
        .trim_start_matches("docker-pullable://")
        .parse()
        .ok()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_pod_on_a_node_is_awaited_until_it_reports_its_image() {
        let spec = json!({ "nodeName": "a", "containers": [{ "name": "ours", "image": "a.io/hostplane:1" }] });
        let awaits = |id: &str| {
            let status = json!({ "containerStatuses": [{ "name": "ours", "imageID": id }] });
            awaits_report(&json!({ "spec": spec, "status": status }), "ours")
        };
        assert!(awaits("") && !awaits("sha256:0") && !awaits_report(&Value::Null, "ours"));
    }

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
        assert_eq!(
            pod("a.io/hostplane:1", &format!("docker-pullable://{pinned}")),
            Some(pinned)
        );
        assert_eq!(pod("a.io/hostplane:1", &digest), None);
    }
}
