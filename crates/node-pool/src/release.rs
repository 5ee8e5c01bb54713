//! From a pool's release image to its version, and to what else an OpenShift release says.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, anyhow};
use hostplane_api::hypershift;
use hostplane_api::workers::OPERATOR_IMAGE;
use hostplane_engine::Blocked;
use hostplane_release::registry::Payload;
#[cfg(not(test))]
pub use hostplane_release::registry::Registry;
use semver::Version;

use crate::pool::{Pool, Profile};
use crate::report::{PoolReport, awaiting_cluster, condition};
#[cfg(test)]
pub use crate::tests::Registry;
use crate::versions::{self, Minor};

const SKIP_VALIDATION: &str = hypershift!("skip-release-image-validation");

pub struct Release {
    /// Without a leading `v`.
    pub version: Version,
    pub openshift: Option<OpenShift>,
}

pub struct OpenShift {
    pub payload: Arc<Payload>,
    /// Of the HostedCluster's release.
    pub cluster_version: Version,
    pub operator_image: String,
    operator_labels: Arc<BTreeMap<String, String>>,
}

impl OpenShift {
    /// Whether the image of the control plane's operator has the label `io.openshift.hypershift.NAME`.
    pub fn operator_has(&self, name: &str) -> bool {
        self.operator_labels
            .contains_key(&format!("io.openshift.hypershift.{name}"))
    }
}

pub async fn find(
    pool: &Pool<'_>,
    registry: &Registry,
    report: &mut PoolReport<'_>,
) -> Result<Release, Blocked> {
    let image = &pool.spec.release.image;
    let fault = |problem: &dyn ToString| {
        Blocked::invalid(problem.to_string()).about(format!("spec.release.image: {image}"))
    };
    let release = match (pool.profile, Profile::of(image)) {
        (Profile::Kubernetes, _) => {
            kubernetes(image).map_err(|error| report.refuse(condition::RELEASE, fault(&error)))?
        }
        (Profile::OpenShift, Profile::Kubernetes) => {
            return Err(report.refuse(
                condition::RELEASE,
                fault(&"the cluster needs an OpenShift release"),
            ));
        }
        (Profile::OpenShift, Profile::OpenShift) => look_up(pool, registry)
            .await
            .map_err(|error| report.refuse(condition::RELEASE, error.into()))?,
    };
    let (hosted_cluster, wanted) = (pool.hosted_cluster, Minor::from(&release.version));
    let specified = match &release.openshift {
        Some(openshift) => Some(Minor::from(&openshift.cluster_version)),
        None => kubernetes(hosted_cluster.spec.release.image())
            .ok()
            .map(|own| (&own.version).into()),
    };
    let control_plane = versions::reported(hosted_cluster).or(specified);
    report.set(
        condition::SKEW,
        versions::skew_finding(wanted, control_plane),
    );
    let allowed = match (pool.profile, control_plane) {
        _ if hosted_cluster.annotation(SKIP_VALIDATION).is_some() => Ok(()),
        (_, None) => {
            return Err(awaiting_cluster("the version of the control plane"));
        }
        (Profile::Kubernetes, Some(control_plane)) => versions::skew(wanted, control_plane),
        (Profile::OpenShift, Some(control_plane)) => {
            let current = report.status.version.as_deref().and_then(Minor::of);
            let network = &hosted_cluster.spec.networking.network_type;
            versions::openshift(wanted, current, control_plane, network)
        }
    };
    report.require(
        condition::RELEASE,
        allowed.map_err(|problem| fault(&problem)),
    )?;
    Ok(release)
}

fn kubernetes(image: &str) -> anyhow::Result<Release> {
    let release: hostplane_release::Release = image.parse()?;
    Ok(Release {
        version: release.version().parse()?,
        openshift: None,
    })
}

async fn look_up(pool: &Pool<'_>, registry: &Registry) -> anyhow::Result<Release> {
    let pull_secret = pool
        .pull_secret()
        .map_err(|message| anyhow!("the pull secret: {message}"))?;
    let version_of = |payload: &Payload| {
        payload
            .version
            .parse::<Version>()
            .with_context(|| format!("{:?} is no version", payload.version))
    };
    let payload = registry
        .payload(&pool.spec.release.image, &pull_secret)
        .await?;

    let spec = &pool.hosted_cluster.spec;
    let of_cluster = registry.payload(spec.release.image(), &pull_secret).await?;
    let of_control_plane = match &spec.control_plane_release.image {
        Some(image) => registry.payload(image, &pull_secret).await?,
        None => of_cluster.clone(),
    };
    let own_operator = of_control_plane
        .images
        .get("hypershift")
        .map(String::as_str);
    let operator_image = pool
        .hosted_cluster
        .annotation(OPERATOR_IMAGE)
        .or(own_operator);
    let operator_image =
        operator_image.context("the HostedCluster's release has no image `hypershift`")?;
    let operator_labels = registry.labels(operator_image, &pull_secret).await?;

    let operator_image = operator_image.to_owned();
    let (version, cluster_version) = (version_of(&payload)?, version_of(&of_cluster)?);
    Ok(Release {
        version,
        openshift: Some(OpenShift {
            payload,
            cluster_version,
            operator_image,
            operator_labels,
        }),
    })
}
