//! What `--to` names, and the one release that follows from it.

use std::str::FromStr;

use anyhow::{Context, bail, ensure};
use hostplane_engine::Live;
use hostplane_release::{Reference, Release, ReleaseError};

use crate::views::Cluster;

#[derive(Clone)]
pub enum Target {
    /// The tag of an image in the clusters' present repository.
    Tag(String),
    Image(String),
}

impl FromStr for Target {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        let tag = format!("v{}", text.strip_prefix('v').unwrap_or(text));
        let (image, target) = match text.contains(':') {
            true => (text.into(), Self::Image(text.into())),
            false => (format!("kube-apiserver:{tag}"), Self::Tag(tag)),
        };
        match image.parse::<Release>() {
            Ok(_) => Ok(target),
            Err(error @ ReleaseError::TooOld(_)) => Err(error.into()),
            Err(_) => bail!("expected 1.MINOR.PATCH, or REPOSITORY/kube-apiserver:v1.MINOR.PATCH"),
        }
    }
}

impl Target {
    /// Admission judges one release for each upgrade, so all clusters get the same.
    pub fn image_for(&self, clusters: &[Live]) -> anyhow::Result<String> {
        let tag = match self {
            Self::Image(image) => return Ok(image.clone()),
            Self::Tag(tag) => tag,
        };
        let mut first: Option<(&str, String)> = None;
        for hosted in clusters {
            let (name, present) = (hosted.name(), hosted.view::<Cluster>().spec.release.image);
            let present = present.parse::<Reference>();
            let present = present.with_context(|| format!("the release of cluster {name}"))?;
            ensure!(
                present.digest().is_none(),
                "cluster {name} names its release by digest, so give --to the whole image"
            );
            let (other, repository) = first.get_or_insert((name, present.name().into()));
            ensure!(
                repository == present.name(),
                "cluster {other} has its release from {repository}, and cluster {name} from {}; upgrade them apart, or give --to the whole image",
                present.name()
            );
        }
        let (_, repository) = first.context("there is no cluster to upgrade")?;
        Ok(format!("{repository}:{tag}"))
    }
}

#[cfg(test)]
mod tests {
    use hostplane_engine::kinds;
    use serde_json::json;

    use super::*;

    fn image(to: &str, releases: &[&str]) -> anyhow::Result<String> {
        let cluster = |image: &&str| {
            let object = json!({ "spec": { "release": { "image": image } } });
            Live::new(kinds::HOSTED_CLUSTER, object)
        };
        (to.parse::<Target>()?).image_for(&Vec::from_iter(releases.iter().map(cluster)))
    }

    #[test]
    fn a_version_keeps_the_repository_and_never_drops_a_digest() {
        let (old, new) = (
            "a.test:5000/kube-apiserver:v1.33.4",
            "a.test:5000/kube-apiserver:v1.34.3",
        );
        for to in ["1.34.3", "v1.34.3", new] {
            assert_eq!(image(to, &[old, old]).unwrap(), new);
        }
        let refusal = |to, releases: &[&str]| image(to, releases).unwrap_err().to_string();
        let (pinned, other) = (
            format!("{old}@sha256:{}", "a".repeat(64)),
            "kube-apiserver:v1.33.4",
        );
        assert!(refusal("1.34.3", &[&pinned]).contains("by digest"));
        assert!(refusal("1.34.3", &[old, other]).contains("upgrade them apart"));
        assert_eq!(image(new, &[&pinned, other]).unwrap(), new);
        for to in ["1.34", "latest", "", "a.test/release:4.21.0"] {
            assert!(
                refusal(to, &[old]).contains("expected 1.MINOR.PATCH"),
                "{to}"
            );
        }
    }
}
