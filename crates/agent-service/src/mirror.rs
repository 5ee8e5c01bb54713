//! What a `registries.conf` says about registries that need no credentials.

use serde::Deserialize;

pub const REGISTRIES_ENTRY: &str = "registries.conf";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct File {
    unqualified_search_registries: Vec<String>,
    registry: Vec<Registry>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Registry {
    location: String,
    mirror: Vec<Mirror>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Mirror {
    pull_from_mirror: String,
}

/// The registries to search, then the host of each source whose releases come from a mirror.
pub fn hosts(text: &str) -> anyhow::Result<Vec<String>> {
    let file: File = toml::from_str(text).map_err(|error| {
        let before = error
            .span()
            .and_then(|span| text.get(..span.start))
            .unwrap_or_default();
        anyhow::anyhow!(
            "line {}: {}",
            before.matches('\n').count() + 1,
            error.message()
        )
    })?;
    // A release is pulled by digest, so a mirror for tags alone does not spare its source.
    let serves_digests = |mirror: &Mirror| mirror.pull_from_mirror != "tag-only";
    let mirrored = file
        .registry
        .iter()
        .filter(|registry| registry.mirror.iter().any(serves_digests));
    let sources = mirrored.filter_map(|registry| host_of(&registry.location));
    Ok(file
        .unqualified_search_registries
        .iter()
        .map(String::as_str)
        .chain(sources)
        .map(Into::into)
        .collect())
}

fn host_of(location: &str) -> Option<&str> {
    let first = location
        .trim()
        .split('/')
        .next()
        .filter(|first| !first.is_empty())?;
    Some(if first.contains(['.', ':']) || first == "localhost" {
        first
    } else {
        "docker.io"
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn search_registries_come_before_mirrored_sources() {
        let text = r#"
            unqualified-search-registries = ["search.example"]
            [[registry]]
            location = "a.example:5000/team/app"
            mirror = [{ location = "mirror.example/a" }]
            [[registry]]
            location = "tags.example/app"
            mirror = [{ location = "mirror.example/b", pull-from-mirror = "tag-only" }]
            [[registry]]
            location = "unmirrored.example"
            [[registry]]
            location = "library/busybox"
            mirror = [{ location = "mirror.example/c" }]
        "#;
        assert_eq!(
            hosts(text).unwrap(),
            ["search.example", "a.example:5000", "docker.io"]
        );
    }

    #[test]
    fn a_fault_is_told_by_its_line() {
        assert!(
            hosts("# fine\n[[registry\n")
                .unwrap_err()
                .to_string()
                .starts_with("line 2: ")
        );
        assert!(
            hosts("\n\nregistry = 1")
                .unwrap_err()
                .to_string()
                .starts_with("line 3: ")
        );
    }
}
