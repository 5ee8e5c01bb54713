use hostplane_api::FieldError;
use hostplane_engine::Live;
use semver::Version;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::templates::conditions::FailedCondition;
use crate::views::{HostedCluster, NodePool};

pub struct Inputs<'a> {
    pub pool: &'a Live<NodePool>,
    /// The HostedCluster, once it has `spec.infraID`.
    pub cluster: &'a Live<HostedCluster>,
    /// The control plane's namespace.
    pub namespace: &'a str,
    /// Of the pool's release.
    pub version: &'a Version,
    /// Of the HostedCluster's release, if it is known.
    pub cluster_version: Option<&'a Version>,
    /// The CoreOS stream metadata of the pool's release. A Kubernetes release has none.
    pub stream: Option<&'a Value>,
    /// The control plane makes a default AWS security group, and machines wait for it.
    pub awaits_security_group: bool,
    /// The pool has no `status.version` yet, or another than its release's.
    pub is_new_or_upgrading: bool,
    /// `spec.template.spec` of the template that the pool's machines have now. A new pool has none.
    pub live_machine: Option<&'a Value>,
    /// The DataVolumes in `namespace`. Only a KubeVirt pool that caches its image reads them.
    pub data_volumes: &'a [Live],
}

impl<'a> Inputs<'a> {
    pub(crate) fn pool_block<T: DeserializeOwned>(&self, name: &str) -> Result<T, FieldError> {
        platform_block(&self.pool.spec.platform, name, "")
    }

    pub(crate) fn cluster_block<T: DeserializeOwned>(&self, name: &str) -> Result<T, FieldError> {
        platform_block(&self.cluster.spec.platform, name, "the HostedCluster's ")
    }

    pub(crate) fn infra_id(&self) -> &'a str {
        &self.cluster.spec.infra_id
    }

    /// The pool's architecture, as a stream names it.
    pub(crate) fn stream_arch(&self) -> &'a str {
        match self.pool.spec.arch.as_str() {
            "" | "amd64" => "x86_64",
            "arm64" => "aarch64",
            same => same,
        }
    }

    /// The release's default for the boot image `field`, at `path` among the images of `arch`.
    pub(crate) fn boot_image<T: Deserialize<'a>>(
        &self,
        field: &str,
        arch: &str,
        path: &[&str],
    ) -> Result<T, FailedCondition> {
        let problem = |text: String| FailedCondition::with_image(FieldError::new(field, text));
        let stream = self.stream.ok_or_else(|| {
            problem("is required, because a Kubernetes release has no boot images".into())
        })?;
        let entry = path
            .iter()
            .fold(&stream["architectures"][arch], |entry, key| &entry[key]);
        let place = format!("{arch} boot image at {}", path.join("."));
        if entry.is_null() || entry == "" {
            return Err(problem(format!(
                "is not set, and the release has no {place}"
            )));
        }
        T::deserialize(entry).map_err(|error| {
            problem(format!(
                "is not set, and the release's {place} is unusable: {error}"
            ))
        })
    }
}

fn platform_block<T: DeserializeOwned>(
    platform: &Value,
    name: &str,
    owner: &str,
) -> Result<T, FieldError> {
    hostplane_api::parse(platform, name).map_err(|error| FieldError {
        field: format!("{owner}spec.platform.{}", error.field),
        ..error
    })
}

/// HyperShift's API reads an empty string as an absent one.
pub(crate) fn given(text: &str) -> Option<&str> {
    Some(text).filter(|text| !text.is_empty())
}
