//! The two releases of a control plane, from the registry.

use std::collections::BTreeSet;
use std::time::Duration;

use hostplane_engine::conditions::Finding;
use hostplane_release::Reference;
use hostplane_release::registry::Registry;
use hostplane_runtime::describe;

use crate::config::Config;
use crate::lookups::PATIENCE;
use crate::release::Found;
use crate::{MINOR_VERSION, plan};

pub struct Releases {
    pub control_plane: Found,
    pub guest: Found,
}

pub enum Trouble {
    /// The lookup goes on in the background.
    Pending(String),
    Unreadable(String),
    OtherMinorVersion(String),
}

impl Releases {
    pub async fn find(registry: &Registry, config: &Config<'_>) -> Result<Self, Trouble> {
        let secret = config
            .pull_secret()
            .map_err(|error| Trouble::Unreadable(describe(&*error)))?;
        let known = async |image: &str| {
            let found = find(registry, image, &secret).await?;
            match &found.payload.version {
                version if is_known(version) => Ok(found),
                version => Err(Trouble::OtherMinorVersion(format!(
                    "{image} is OpenShift {version}, and this operator knows only {MINOR_VERSION}; \
                     hand the cluster to that release's own operator"
                ))),
            }
        };
        Ok(Self {
            control_plane: known(config.release_image()).await?,
            guest: known(&config.spec.release_image).await?,
        })
    }
}

/// The release that the guest's nodes run, or why it is not known.
pub async fn of_guest(registry: &Registry, config: &Config<'_>) -> Result<Found, String> {
    let secret = config.pull_secret().map_err(|error| describe(&*error))?;
    let found = find(registry, &config.spec.release_image, &secret).await;
    found.map_err(
        |(Trouble::Pending(why) | Trouble::Unreadable(why) | Trouble::OtherMinorVersion(why))| why,
    )
}

pub fn is_known(version: &str) -> bool {
    version
        .strip_prefix(MINOR_VERSION)
        .is_some_and(|rest| rest.starts_with('.'))
}

/// A payload is read by its digest, so a tag costs only its manifest each time that it is asked for again.
async fn find(registry: &Registry, image: &str, secret: &[u8]) -> Result<Found, Trouble> {
    let reference: Reference = image
        .parse()
        .map_err(|error| Trouble::Unreadable(format!("{image:?}: {error}")))?;
    let lookup = async {
        let pinned = registry.pin(image, secret).await?;
        let payload = registry
            .payload(&format!("{}@{}", reference.name(), pinned.digest), secret)
            .await?;
        Ok::<_, hostplane_release::registry::Error>(Found { payload, pinned })
    };
    // The registry's cache itself waits that long before it gives an earlier answer.
    match tokio::time::timeout(PATIENCE * 3 / 2, lookup).await {
        Ok(found) => found.map_err(|error| Trouble::Unreadable(describe(&error))),
        Err(_) => Err(Trouble::Pending(format!(
            "waiting for the registry of {image}"
        ))),
    }
}

impl Trouble {
    pub fn retry_after(&self) -> Duration {
        match self {
            Self::Pending(_) => Duration::from_secs(1),
            Self::Unreadable(_) => Duration::from_secs(11),
            Self::OtherMinorVersion(_) => Duration::MAX,
        }
    }
}

/// ValidReleaseInfo.
pub fn finding(found: &Result<Releases, Trouble>, missing_images: &BTreeSet<String>) -> Finding {
    match found {
        Ok(_) if missing_images.is_empty() => Finding::as_expected(""),
        Ok(_) => Finding::new(false, "MissingReleaseImages", plan::lacks(missing_images)),
        Err(Trouble::Pending(what)) => Finding::unknown(what),
        Err(Trouble::Unreadable(why)) => Finding::new(false, "InvalidImage", why),
        Err(Trouble::OtherMinorVersion(why)) => Finding::new(false, "UnsupportedRelease", why),
    }
}
