//! The entry `tuning` of a user's ConfigMap.

use std::collections::BTreeMap;

use hostplane_api::FieldError;
use hostplane_api::views;
use hostplane_engine::Blocked;
use hostplane_runtime::yaml;
use serde::Deserialize;
use serde_json::Value;

use super::profile::Profile;
use crate::views::Header;

/// With its YAML.
pub enum Manifest {
    Tuned(String),
    Profile(String),
}

pub fn read(entry: &str, budget: &mut yaml::Budget) -> Result<Vec<Manifest>, Blocked> {
    let documents = yaml::documents_within(entry, budget).map_err(Blocked::invalid)?;
    if documents.is_empty() {
        return Err(Blocked::invalid("its entry tuning is empty"));
    }
    documents.iter().map(read_one).collect()
}

fn read_one(document: &Value) -> Result<Manifest, Blocked> {
    let Header {
        api_version,
        kind,
        metadata,
    } = views::read(document);
    let text = yaml::to_string(document).map_err(Blocked::invalid)?;
    let checked = match (&*api_version, &*kind) {
        ("tuned.openshift.io/v1", "Tuned") => {
            hostplane_api::parse::<Tuned>(document, "spec").map(|_| Manifest::Tuned(text))
        }
        ("performance.openshift.io/v2", "PerformanceProfile") => {
            hostplane_api::parse(document, "spec")
                .and_then(Profile::check)
                .map(|()| Manifest::Profile(text))
        }
        (version, _) => {
            return Err(Blocked::invalid(format!(
                "kind {kind:?} of {version:?} is neither a Tuned of tuned.openshift.io/v1 nor a PerformanceProfile of performance.openshift.io/v2"
            )));
        }
    };
    checked.map_err(|error: FieldError| {
        Blocked::invalid(error).about(format!("{kind} {}", metadata.name))
    })
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[expect(dead_code, reason = "only the shape is checked")]
struct Tuned {
    management_state: Option<String>,
    profile: Option<Vec<TunedProfile>>,
    recommend: Option<Vec<Recommendation>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
#[expect(dead_code, reason = "only the shape is checked")]
struct TunedProfile {
    name: String,
    data: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[expect(dead_code, reason = "only the shape is checked")]
struct Recommendation {
    profile: String,
    priority: u64,
    r#match: Option<Vec<BTreeMap<String, Value>>>,
    machine_config_labels: Option<BTreeMap<String, String>>,
    operand: Option<BTreeMap<String, Value>>,
}

#[cfg(test)]
mod tests {
    use super::*;

    const TUNED: &str = "apiVersion: tuned.openshift.io/v1
kind: Tuned
metadata: {name: one}
spec: {profile: [{name: p, data: \"[main]\\n\"}], recommend: [{profile: p, priority: 20}]}
";

    fn read(entry: &str) -> Result<Vec<Manifest>, Blocked> {
        super::read(entry, &mut yaml::Budget::default())
    }

    #[test]
    fn a_bad_manifest_is_named_with_its_field() {
        assert!(matches!(
            read(&format!("{TUNED}---\n{TUNED}")).unwrap()[..],
            [Manifest::Tuned(_), Manifest::Tuned(_)]
        ));
        for (text, message) in [
            (
                TUNED.replace("20", "high"),
                "Tuned one: spec.recommend[0].priority",
            ),
            (
                TUNED.replace("recommend", "recommends"),
                "Tuned one: spec.recommends",
            ),
            (TUNED.replace("/v1", "/v2"), "is neither"),
            ("[1]".into(), "is neither"),
            ("# Nothing.".into(), "is empty"),
        ] {
            let problem = read(&text).err().unwrap().message;
            assert!(problem.contains(message), "{problem}");
        }
    }
}
