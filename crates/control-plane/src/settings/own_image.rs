//! The image that this process runs from, which its pods' helpers then share.

use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use hostplane_api::views::{Pod, Workload};
use hostplane_engine::{Live, Namespace, RequestError, kinds};
use hostplane_release::Reference;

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
        let id = kinds::DEPLOYMENT.named(self.deployment);
        let deployment: Live<Workload> = namespace.fetch(&id).await?.unwrap_or_default();
        let container = deployment.spec.template.spec.container(self.container);
        let image = container.and_then(|container| reference(&container.image));
        Ok(image.map(|image| image.to_string()))
    }

    /// We may start before the kubelet reports the digest. Falling back to the tag then would make one
    /// build pass for two, by the luck of each restart.
    async fn reported_pod(&self, namespace: Namespace<'_>) -> Result<Pod, RequestError> {
        let Some(name) = self.pod else {
            return Ok(Pod::default());
        };
        let deadline = Instant::now() + PAUSE * ATTEMPTS;
        loop {
            let pod = namespace.fetch::<Pod>(&kinds::POD.named(name)).await?;
            let pod = pod.unwrap_or_default().into_view();
            if !awaits_report(&pod, self.container) || Instant::now() > deadline {
                return Ok(pod);
            }
            tokio::time::sleep(REPORT_PAUSE).await;
        }
    }
}

fn awaits_report(pod: &Pod, container: &str) -> bool {
    let (asked, pulled) = images(pod, container);
    pod.spec.node_name.is_some()
        && !asked.is_empty()
        && pulled.is_empty()
        && by_digest(pod, container).is_none()
}

/// A digest cannot move under a running cluster, as a tag can.
fn by_digest(pod: &Pod, container: &str) -> Option<String> {
    let (asked, pulled) = images(pod, container);
    let pulled = reference(pulled).filter(|image| image.registry().is_some());
    let mut candidates = reference(asked).into_iter().chain(pulled);
    candidates
        .find(|image| image.digest().is_some())
        .map(|image| image.to_string())
}

/// The image that the container asks for, and the one that the kubelet has pulled. Either may be empty.
fn images<'a>(pod: &'a Pod, container: &str) -> (&'a str, &'a str) {
    (
        pod.spec.container(container).map_or("", |one| &one.image),
        pod.status
            .container(container)
            .map_or("", |one| &one.image_id),
    )
}

fn reference(image: &str) -> Option<Reference> {
    image.trim_start_matches("docker-pullable://").parse().ok()
}

#[cfg(test)]
mod tests {
    use hostplane_api::views::read;
    use serde_json::json;

    use super::*;

    #[test]
    fn a_pod_on_a_node_is_awaited_until_it_reports_its_image() {
        let spec = json!({ "nodeName": "a", "containers": [{ "name": "ours", "image": "a.io/hostplane:1" }] });
        let awaits = |id: &str| {
            let status = json!({ "containerStatuses": [{ "name": "ours", "imageID": id }] });
            awaits_report(&read(&json!({ "spec": spec, "status": status })), "ours")
        };
        assert!(awaits("") && !awaits("sha256:0") && !awaits_report(&Pod::default(), "ours"));
    }

    #[test]
    fn a_pod_gives_its_image_only_by_a_digest_that_can_be_pulled() {
        let digest = format!("sha256:{}", "0".repeat(64));
        let pod = |image: &str, id: &str| {
            let containers = json!([{ "name": "ours", "image": image, "imageID": id }]);
            by_digest(
                &read(
                    &json!({ "spec": { "containers": containers }, "status": { "containerStatuses": containers } }),
                ),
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
