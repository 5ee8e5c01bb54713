//! Which image each catalog is served from. A new release's may appear weeks after the release.

use anyhow::ensure;
use futures::future::join_all;
use hostplane_api::hypershift;
use hostplane_control_plane::annotations::field;
use hostplane_release::Reference;
use hostplane_release::registry::{Cause, Error, Registry};
use tokio::time::timeout;

use super::{ALL, Catalog, are_hosted};
use crate::MINOR_VERSION;
use crate::config::Config;
use crate::lookups::LONGEST_WAIT;

const HOST: &str = "registry.redhat.io";
const HOME: &str = "registry.redhat.io/redhat";
/// `source=mirror,...`
const MIRRORS: &str = hypershift!("olm-catalogs-is-registry-overrides");
/// The release's own and those before it.
const VERSIONS_TRIED: usize = 4;

/// What the registries say of one catalog's image.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Index {
    #[default]
    Pending,
    Found {
        repository: String,
        tag: String,
        digest: String,
    },
    /// The text says why. A catalog that runs must stay as it is.
    Unreachable(String),
    /// Every registry answered, and none has it.
    Absent(String),
}

/// In the order of [`ALL`]. Empty if nothing had to be asked.
pub async fn look_up(registry: &Registry, config: &Config<'_>, version: &str) -> Vec<Index> {
    if are_hosted(config) && !are_named(config) {
        ask(registry, config, version).await
    } else {
        Vec::new()
    }
}

/// The same wherever the catalogs run.
pub async fn ask(registry: &Registry, config: &Config<'_>, version: &str) -> Vec<Index> {
    let Ok(secret) = config.pull_secret() else {
        return Vec::new();
    };
    let pin = |image: String| {
        let secret = &secret;
        async move {
            registry
                .pin(&image, secret)
                .await
                .map(|pinned| pinned.digest.clone())
        }
    };
    let places = match places(config.annotation(MIRRORS).unwrap_or_default()) {
        Ok(places) => places,
        Err(error) => return vec![Index::Absent(error.to_string()); ALL.len()],
    };
    let searches = ALL
        .each_ref()
        .map(|catalog| timeout(LONGEST_WAIT, search(catalog, &places, version, &pin)));
    join_all(searches)
        .await
        .into_iter()
        .map(Result::unwrap_or_default)
        .collect()
}

/// Whether any annotation names a catalog's image. Then all must.
pub fn are_named(config: &Config) -> bool {
    ALL.iter().any(|catalog| {
        !config
            .annotation(&catalog.annotation())
            .unwrap_or_default()
            .is_empty()
    })
}

async fn search<F: Future<Output = Result<String, Error>>>(
    catalog: &Catalog,
    places: &[String],
    version: &str,
    pin: impl Fn(String) -> F,
) -> Index {
    let mut first_refusal = None;
    let tags = tags(version);
    for tag in &tags {
        for place in places {
            let repository = format!("{place}/{}", catalog.repository);
            match pin(format!("{repository}:{tag}")).await {
                Ok(digest) => {
                    return Index::Found {
                        repository,
                        tag: tag.clone(),
                        digest,
                    };
                }
                Err(error) if is_refusal(&error.cause) => {
                    first_refusal = first_refusal.or(Some(error))
                }
                // To go on would swap a running catalog for an older one.
                Err(error) => return Index::Unreachable(error.to_string()),
            }
        }
    }
    Index::Absent(match first_refusal {
        Some(error) => {
            format!(
                "no {} is found with any of the tags {}: {error}",
                catalog.repository,
                tags.join(", ")
            )
        }
        None => format!("no catalog is known for a release with the version {version:?}"),
    })
}

/// Some registries deny access to what they do not have.
fn is_refusal(cause: &Cause) -> bool {
    match cause {
        Cause::Everywhere(failures) => failures.iter().all(|(_, cause)| is_refusal(cause)),
        cause => matches!(
            cause,
            Cause::NotFound | Cause::Denied | Cause::NoCredentials
        ),
    }
}

/// Newest first, and none newer than the control plane.
fn tags(version: &str) -> Vec<String> {
    let numbers = |version: &str| {
        let mut numbers = version.split('.').map(str::parse::<u32>);
        Some((numbers.next()?.ok()?, numbers.next()?.ok()?))
    };
    let Some((major, minor)) = numbers(version).min(numbers(MINOR_VERSION)) else {
        return Vec::new();
    };
    (0..=minor)
        .rev()
        .take(VERSIONS_TRIED)
        .map(|minor| format!("v{major}.{minor}"))
        .collect()
}

/// The folders of registries that hold the catalogs' repositories, in the order of asking.
fn places(mirrors: &str) -> anyhow::Result<Vec<String>> {
    let pairs = mirrors
        .split(',')
        .filter_map(|pair| pair.trim().split_once('='));
    let mut places = Vec::new();
    for (source, mirror) in
        pairs.filter(|(source, mirror)| [HOST, HOME].contains(source) && !mirror.is_empty())
    {
        let is_bare_host = source == HOST && !mirror.contains('/');
        let place = if is_bare_host {
            HOME.replace(HOST, mirror)
        } else {
            mirror.into()
        };
        let is_valid = format!("{place}/index:v1").parse::<Reference>().is_ok();
        ensure!(
            is_valid,
            "{}: {mirror:?} is not a registry or a folder in one",
            field(MIRRORS)
        );
        places.push(place);
    }
    Ok(if places.is_empty() {
        vec![HOME.into()]
    } else {
        places
    })
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    /// Images whose name holds `present` exist, and the others fail with `cause`.
    fn searched(present: &str, cause: &Cause) -> Index {
        let pin = |image: String| async move {
            image
                .contains(present)
                .then(|| "sha256:1".into())
                .ok_or(Error {
                    image,
                    cause: cause.clone(),
                })
        };
        search(&ALL[0], &["a.test".into(), "b.test".into()], "4.21.3", pin)
            .now_or_never()
            .unwrap()
    }

    #[test]
    fn the_newest_version_that_any_registry_has_is_taken() {
        let found = |repository: &str, tag: &str| Index::Found {
            repository: format!("{repository}/certified-operator-index"),
            tag: tag.into(),
            digest: "sha256:1".into(),
        };
        assert_eq!(searched("b.test", &Cause::Denied), found("b.test", "v4.21"));
        assert_eq!(searched("v4.1", &Cause::NotFound), found("a.test", "v4.19"));
        let absent = searched("v4.17", &Cause::NotFound);
        assert!(
            matches!(absent, Index::Absent(why) if why.contains("v4.21, v4.20, v4.19, v4.18:"))
        );
    }

    #[test]
    fn an_outage_does_not_lead_to_an_older_version() {
        let down = Cause::Unavailable("down".into());
        let partly = Cause::Everywhere(vec![
            ("mirror".into(), down.clone()),
            ("source".into(), Cause::Denied),
        ]);
        for cause in [down, partly] {
            assert!(
                matches!(searched("v4.20", &cause), Index::Unreachable(why) if why.contains("down"))
            );
        }
    }

    #[test]
    fn the_version_is_the_guests_but_never_ahead_of_the_control_plane() {
        assert_eq!(tags("4.20.0-rc.1")[0], "v4.20");
        assert_eq!(tags("4.22.1")[0], "v4.21");
        assert!(tags("latest").is_empty());
    }

    #[test]
    fn mirrors_take_the_place_of_the_source() {
        assert_eq!(places("=,quay.io=q.test").unwrap(), [HOME]);
        let mirrors = format!("{HOST}=a.test:5000,{HOST}=b.test/olm,{HOME}=c.test");
        assert_eq!(
            places(&mirrors).unwrap(),
            ["a.test:5000/redhat", "b.test/olm", "c.test"]
        );
        assert!(
            places(&format!("{HOST}=https://a.test"))
                .unwrap_err()
                .to_string()
                .contains(MIRRORS)
        );
    }
}
