//! The entry `tuning` of a user's ConfigMap.

use std::collections::BTreeMap;

use hostplane_api::FieldError;
use hostplane_engine::object::Fields;
use hostplane_runtime::yaml;
use serde::Deserialize;
use serde_json::Value;

use super::profile::Profile;

/// With its YAML.
pub enum Manifest {
    Tuned(String),
    Profile(String),
}

pub fn read(entry: &str, budget: &mut yaml::Budget) -> Result<Vec<Manifest>, String> {
    let documents = yaml::documents_within(entry, budget).map_err(|error| error.to_string())?;
    if documents.is_empty() {
        return Err("its entry tuning is empty".into());
    }
    documents.iter().map(read_one).collect()
}

fn read_one(document: &Value) -> Result<Manifest, String> {
    let kind = document["kind"].text();
    let text = yaml::to_string(document).map_err(|error| error.to_string())?;
    let checked = match (document["apiVersion"].text(), kind) {
        ("tuned.openshift.io/v1", "Tuned") => {
            hostplane_api::parse::<Tuned>(document, "spec").map(|_| Manifest::Tuned(text))
        }
        ("performance.openshift.io/v2", "PerformanceProfile") => {
            hostplane_api::parse(document, "spec")
                .and_then(Profile::check)
                .map(|()| Manifest::Profile(text))
        }
        (version, _) => {
            return Err(format!(
                "kind {kind:?} of {version:?} is neither a Tuned of tuned.openshift.io/v1 nor a PerformanceProfile of performance.openshift.io/v2"
            ));
        }
    };
    checked.map_err(|error: FieldError| format!("{kind} {}: {error}", document.name()))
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

    fn read(entry: &str) -> Result<Vec<Manifest>, String> {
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
            let problem = read(&text).err().unwrap();
            assert!(problem.contains(message), "{problem}");
        }
    }
}
