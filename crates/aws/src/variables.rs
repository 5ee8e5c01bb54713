//! The `AWS_*` variables of the process.

use std::collections::BTreeMap;
use std::fmt;

/// Each of these says where credentials are.
const SOURCES: [&str; 8] = [
    "AWS_ACCESS_KEY_ID",
    "AWS_CONFIG_FILE",
    "AWS_CONTAINER_CREDENTIALS_FULL_URI",
    "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
    "AWS_EC2_METADATA_SERVICE_ENDPOINT",
    "AWS_PROFILE",
    "AWS_SHARED_CREDENTIALS_FILE",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
];

#[derive(Clone, Default)]
pub struct Variables(BTreeMap<String, String>);

impl Variables {
    pub fn read() -> Self {
        hostplane_runtime::flags::variables().collect()
    }

    /// Whether somebody meant this process to call AWS. A node's role or a stray `~/.aws` does not show that.
    pub fn name_credentials(&self) -> bool {
        SOURCES.iter().any(|name| self.get(name).is_some())
            || self.is("AWS_EC2_METADATA_DISABLED", "false")
    }

    /// A file of further authorities to trust.
    pub fn ca_bundle(&self) -> Option<&str> {
        self.get("AWS_CA_BUNDLE")
    }

    /// Empty counts as not set.
    pub(crate) fn get(&self, name: &str) -> Option<&str> {
        self.0
            .get(name)
            .map(String::as_str)
            .filter(|value| !value.is_empty())
    }

    pub(crate) fn is(&self, name: &str, expected: &str) -> bool {
        self.get(name)
            .is_some_and(|value| value.eq_ignore_ascii_case(expected))
    }

    #[cfg(test)]
    pub(crate) fn of(pairs: &[(&str, &str)]) -> Self {
        Self(
            pairs
                .iter()
                .map(|&(name, value)| (name.into(), value.into()))
                .collect(),
        )
    }
}

/// Keeps only those that concern AWS.
impl FromIterator<(String, String)> for Variables {
    fn from_iter<I: IntoIterator<Item = (String, String)>>(all: I) -> Self {
        let own = all
            .into_iter()
            .filter(|(name, _)| name.starts_with("AWS_") || name == "HOME");
        Self(own.collect())
    }
}

/// The values may be secret.
impl fmt::Debug for Variables {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_list().entries(self.0.keys()).finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_region_alone_names_no_credentials() {
        let names =
            |name, value| Variables::of(&[("HOME", "/root"), (name, value)]).name_credentials();
        assert!(!names("AWS_REGION", "us-east-1") && !names("AWS_PROFILE", ""));
        assert!(
            !names("AWS_EC2_METADATA_DISABLED", "true")
                && names("AWS_EC2_METADATA_DISABLED", "false")
        );
        assert!(names(
            "AWS_SHARED_CREDENTIALS_FILE",
            "/etc/provider/credentials"
        ));
    }
}
