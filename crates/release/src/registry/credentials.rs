//! A `.dockerconfigjson`.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD, Engine};
use reqwest::header::HeaderValue;
use serde::Deserialize;

use crate::registry::Cause;

pub const DOCKER_HUB: &str = "registry-1.docker.io";

#[derive(Default, Deserialize)]
pub struct PullSecret {
    auths: Option<BTreeMap<String, Entry>>,
}

#[derive(Deserialize)]
struct Entry {
    auth: Option<String>,
    username: Option<String>,
    password: Option<String>,
}

impl PullSecret {
    pub fn parse(json: &[u8]) -> Result<Self, Cause> {
        if json.trim_ascii().is_empty() {
            return Ok(Self::default());
        }
        // The parser's own message may quote a password.
        serde_json::from_slice(json)
            .map_err(|_| Cause::PullSecret("is not a Docker configuration in JSON".into()))
    }

    /// The Basic header of the entry that names most of `host/path`.
    pub fn basic(&self, host: &str, path: &str) -> Result<Option<HeaderValue>, Cause> {
        let name = format!("{}/{path}/", host.to_ascii_lowercase());
        let entries = self
            .auths
            .iter()
            .flatten()
            .map(|(key, entry)| (scope(key), entry));
        let best = entries
            .filter(|(scope, _)| name.starts_with(scope))
            .max_by_key(|(scope, _)| scope.len());
        let Some((_, entry)) = best else {
            return Ok(None);
        };
        let pair = match (entry.auth.as_deref().unwrap_or_default(), &entry.username) {
            ("", None) => return Ok(None),
            ("", Some(user)) => {
                format!("{user}:{}", entry.password.as_deref().unwrap_or_default()).into_bytes()
            }
            (auth, _) => BASE64_STANDARD_NO_PAD
                .decode(auth.trim().trim_end_matches('='))
                .ok()
                .filter(|pair| pair.contains(&b':'))
                .ok_or_else(|| {
                    Cause::PullSecret(format!(
                        "has an `auth` for {host} that is not USER:PASSWORD in base64"
                    ))
                })?,
        };
        Ok(header("Basic", &BASE64_STANDARD.encode(pair)))
    }
}

/// The host that serves `registry`, and the pull secret's `USER:PASSWORD` for `name` there, in base64.
pub fn login(pull_secret: &str, registry: &str, name: &str) -> Option<(String, String)> {
    let (secret, host) = (
        PullSecret::parse(pull_secret.as_bytes()).ok()?,
        host_of(registry),
    );
    let header = secret.basic(host, name).ok()??;
    Some((
        host.into(),
        header.to_str().ok()?.strip_prefix("Basic ")?.into(),
    ))
}

pub fn header(scheme: &str, value: &str) -> Option<HeaderValue> {
    let mut header = HeaderValue::try_from(format!("{scheme} {value}")).ok()?;
    header.set_sensitive(true);
    Some(header)
}

/// The host that serves a registry's name.
pub fn host_of(registry: &str) -> &str {
    if matches!(registry, "docker.io" | "index.docker.io") {
        DOCKER_HUB
    } else {
        registry
    }
}

/// A key as `host/` or `host/path/`. Old clients wrote the API's URL.
fn scope(key: &str) -> String {
    let in_url = key
        .strip_prefix("https://")
        .or_else(|| key.strip_prefix("http://"));
    let name = in_url
        .unwrap_or(key)
        .trim_end_matches('/')
        .to_ascii_lowercase();
    match name.split_once('/') {
        Some((host, "v1" | "v2")) if in_url.is_some() => format!("{}/", host_of(host)),
        Some((host, path)) => format!("{}/{path}/", host_of(host)),
        None => format!("{}/", host_of(&name)),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_longest_entry_that_ends_at_a_boundary_is_used() {
        let keys = [
            "a.io",
            "a.io/team",
            "a.io/team/app",
            "a.io:5000",
            "https://index.docker.io/v1/",
        ];
        let auths: BTreeMap<_, _> = keys
            .map(|key| (key, json!({ "username": key, "password": "p" })))
            .into();
        let secret = PullSecret::parse(json!({ "auths": auths }).to_string().as_bytes()).unwrap();
        let cases = [
            ("a.io", "team/app", Some("a.io/team/app")),
            ("a.io", "team/apple", Some("a.io/team")),
            ("A.io", "teams/app", Some("a.io")),
            ("a.io:5000", "team/app", Some("a.io:5000")),
            (
                DOCKER_HUB,
                "library/etcd",
                Some("https://index.docker.io/v1/"),
            ),
            ("a.io.example", "team", None),
            ("a.io:5001", "team", None),
        ];
        for (host, path, user) in cases {
            let expected =
                user.and_then(|user| header("Basic", &BASE64_STANDARD.encode(format!("{user}:p"))));
            assert_eq!(secret.basic(host, path), Ok(expected), "{host}/{path}");
        }
    }

    #[test]
    fn an_error_does_not_quote_the_secret() {
        for json in [
            r#"{"auths":"hunter2"}"#,
            r#"{"auths":{"a.io":{"auth":"hunter2"}}}"#,
        ] {
            let error = PullSecret::parse(json.as_bytes())
                .and_then(|secret| secret.basic("a.io", "x"))
                .unwrap_err();
            assert!(
                matches!(&error, Cause::PullSecret(text) if !text.contains("hunter2")),
                "{error}"
            );
        }
    }
}
