//! The two releases of a control plane, from the registry.

use std::time::Duration;

use hostplane_api::control_plane::Release;
use hostplane_engine::Blocked;
use hostplane_release::Reference;
use hostplane_release::registry::Registry;
use hostplane_runtime::describe;

use crate::MINOR_VERSION;
use crate::config::Config;
use crate::lookups::LONGEST_WAIT;
use crate::release::Found;

const RETRY_WHEN_PENDING: Duration = Duration::from_secs(1);
const RETRY_WHEN_UNREADABLE: Duration = Duration::from_secs(11);

pub struct Releases {
    pub control_plane: Found,
    pub guest: Found,
}

impl Releases {
    /// While it waits, the lookup goes on in the background.
    pub async fn find(registry: &Registry, config: &Config<'_>) -> Result<Self, Blocked> {
        let known = async |image: &str| {
            let found = find(registry, config, image).await?;
            check(image, &found.payload.version).map(|()| found)
        };
        Ok(Self {
            control_plane: known(config.release_image()).await?,
            guest: known(&config.spec.release_image).await?,
        })
    }

    /// For the status, by its digest.
    pub fn of_control_plane(&self) -> Release {
        let Found { payload, pinned } = &self.control_plane;
        Release {
            version: payload.version.clone(),
            image: pinned.to_string(),
        }
    }
}

/// The release that the guest's nodes run.
pub async fn of_guest(registry: &Registry, config: &Config<'_>) -> Result<Found, Blocked> {
    find(registry, config, &config.spec.release_image).await
}

pub fn check(image: &str, version: &str) -> Result<(), Blocked> {
    if is_known(version) {
        return Ok(());
    }
    let problem = format!(
        "{image} is OpenShift {version}, and this operator knows only {MINOR_VERSION}; \
         hand the cluster to that release's own operator"
    );
    Err(Blocked::invalid(problem).with_reason("UnsupportedRelease"))
}

pub fn is_known(version: &str) -> bool {
    version
        .strip_prefix(MINOR_VERSION)
        .is_some_and(|rest| rest.starts_with('.'))
}

/// A payload is read by its digest, so a tag costs only its manifest each time that it is asked for again.
async fn find(registry: &Registry, config: &Config<'_>, image: &str) -> Result<Found, Blocked> {
    let unreadable = |why: String| Blocked::failed(why).with_retry_after(RETRY_WHEN_UNREADABLE);
    let secret = &config
        .pull_secret()
        .map_err(|error| unreadable(describe(&*error)))?;
    let reference: Reference = image
        .parse()
        .map_err(|error| unreadable(format!("{image:?}: {error}")))?;
    let lookup = async {
        let pinned = registry.pin(image, secret).await?;
        let payload = registry
            .payload(&format!("{}@{}", reference.name(), pinned.digest), secret)
            .await?;
        Ok::<_, hostplane_release::registry::Error>(Found { payload, pinned })
    };
    // The registry's cache itself waits that long before it gives an earlier answer.
    match tokio::time::timeout(LONGEST_WAIT * 3 / 2, lookup).await {
        Ok(found) => found.map_err(|error| unreadable(describe(&error))),
        Err(_) => Err(Blocked::waiting(format!("the registry of {image}"))
            .with_retry_after(RETRY_WHEN_PENDING)),
    }
}
