use std::fmt;
use std::str::FromStr;

const MAX_NAME_BYTES: usize = 255;
const MAX_TAG_BYTES: usize = 128;

/// `[REGISTRY/]PATH[:TAG][@DIGEST]`, kept as it was written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reference {
    name: String,
    tag: Option<String>,
    digest: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ReferenceError {
    #[error("an image name has at most {MAX_NAME_BYTES} characters")]
    TooLong,
    #[error("the registry is not HOST or HOST:PORT")]
    Registry,
    #[error(
        "an image path is lower-case letters and digits, with `.`, `_`, `-` or `/` between them"
    )]
    Path,
    #[error(
        "a tag is 1 to {MAX_TAG_BYTES} letters, digits, `_`, `.` or `-`, the last two not first"
    )]
    Tag,
    #[error("a digest is sha256: and 64 hex digits, or sha512: and 128")]
    Digest,
}

impl Reference {
    /// The registry and the path.
    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn tag(&self) -> Option<&str> {
        self.tag.as_deref()
    }

    pub fn digest(&self) -> Option<&str> {
        self.digest.as_deref()
    }

    pub fn registry(&self) -> Option<&str> {
        split_registry(&self.name).0
    }
}

impl FromStr for Reference {
    type Err = ReferenceError;

    fn from_str(text: &str) -> Result<Self, ReferenceError> {
        let (rest, digest) = text
            .split_once('@')
            .map_or((text, None), |(rest, digest)| (rest, Some(digest)));
        let (name, tag) = match rest.rsplit_once(':') {
            Some((name, tag)) if !tag.contains('/') => (name, Some(tag)),
            _ => (rest, None),
        };
        let (registry, path) = split_registry(name);
        let checks = [
            (name.len() <= MAX_NAME_BYTES, ReferenceError::TooLong),
            (registry.is_none_or(is_registry), ReferenceError::Registry),
            (path.split('/').all(is_path_part), ReferenceError::Path),
            (tag.is_none_or(is_tag), ReferenceError::Tag),
            (digest.is_none_or(is_digest), ReferenceError::Digest),
        ];
        match checks.into_iter().find(|(passed, _)| !passed) {
            Some((_, error)) => Err(error),
            None => Ok(Self {
                name: name.into(),
                tag: tag.map(Into::into),
                digest: digest.map(Into::into),
            }),
        }
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.name)?;
        self.tag.iter().try_for_each(|tag| write!(f, ":{tag}"))?;
        self.digest
            .iter()
            .try_for_each(|digest| write!(f, "@{digest}"))
    }
}

fn split_registry(name: &str) -> (Option<&str>, &str) {
    match name.split_once('/') {
        Some((first, path)) if first == "localhost" || first.contains(['.', ':']) => {
            (Some(first), path)
        }
        _ => (None, name),
    }
}

fn is_registry(text: &str) -> bool {
    let (host, port) = match text.rsplit_once(':') {
        Some((host, port)) if !port.ends_with(']') => (host, Some(port)),
        _ => (text, None),
    };
    let is_label = |label: &str| {
        !label.is_empty()
            && label.trim_matches('-') == label
            && label.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
    };
    let is_host = match host
        .strip_prefix('[')
        .and_then(|host| host.strip_suffix(']'))
    {
        Some(address) => address.parse::<std::net::Ipv6Addr>().is_ok(),
        None => host.split('.').all(is_label),
    };
    is_host && port.is_none_or(|port| !port.starts_with('+') && port.parse::<u16>().is_ok())
}

fn is_path_part(part: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let is_separator = |run: &str| matches!(run, "." | "_" | "__") || run.chars().all(|c| c == '-');
    part.starts_with(is_plain) && part.ends_with(is_plain) && part.split(is_plain).all(is_separator)
}

fn is_tag(tag: &str) -> bool {
    (1..=MAX_TAG_BYTES).contains(&tag.len())
        && !tag.starts_with(['.', '-'])
        && tag
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c))
}

fn is_digest(digest: &str) -> bool {
    digest.split_once(':').is_some_and(|(algorithm, hex)| {
        matches!((algorithm, hex.len()), ("sha256", 64) | ("sha512", 128))
            && hex.chars().all(|c| matches!(c, '0'..='9' | 'a'..='f'))
    })
}

#[cfg(test)]
mod tests {
    use proptest::option;
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn each_fault_is_named() {
        let cases = [
            ("", ReferenceError::Path),
            ("quay.io/Upper", ReferenceError::Path),
            ("quay.io//a", ReferenceError::Path),
            ("a..b", ReferenceError::Path),
            ("https://quay.io/a", ReferenceError::Registry),
            ("quay.io:port/a", ReferenceError::Registry),
            ("quay.io/a:", ReferenceError::Tag),
            ("quay.io/a:v1 ", ReferenceError::Tag),
            ("quay.io/a@sha256:abc", ReferenceError::Digest),
            (&"a".repeat(256), ReferenceError::TooLong),
        ];
        for (text, error) in cases {
            assert_eq!(text.parse::<Reference>(), Err(error), "{text:?}");
        }
    }

    proptest! {
        #[test]
        fn the_parts_of_a_reference_come_back(
            registry in option::of(r"(localhost|[a-z]{1,5}\.io|10\.0\.0\.1|\[fd00::1\])(:[1-9][0-9]{1,3})?"),
            path in "[a-z0-9]{1,4}(/[a-z0-9]{1,4}((\\.|_|__|--?)[a-z0-9]{1,4})?){0,3}",
            tag in option::of("[A-Za-z0-9_][A-Za-z0-9_.-]{0,12}"),
            digest in option::of("sha256:[0-9a-f]{64}"),
        ) {
            let mut text = registry.as_ref().map_or(path.clone(), |registry| format!("{registry}/{path}"));
            text.extend(tag.iter().map(|tag| format!(":{tag}")));
            text.extend(digest.iter().map(|digest| format!("@{digest}")));
            let reference: Reference = text.parse().unwrap();
            prop_assert_eq!(reference.registry(), registry.as_deref());
            prop_assert_eq!(reference.tag(), tag.as_deref());
            prop_assert_eq!(reference.digest(), digest.as_deref());
        }

        #[test]
        fn any_text_is_refused_or_printed_unchanged(text in r"[a-cA1é:/@._\[\] -]{0,16}") {
            if let Ok(reference) = text.parse::<Reference>() {
                prop_assert_eq!(reference.to_string(), text);
            }
        }
    }
}
