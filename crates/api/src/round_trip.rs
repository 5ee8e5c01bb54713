//! Tests that the types of the specs lose nothing that their CRDs allow.

use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::control_plane::{Authentication, AuthenticationType, Configuration, OAuth};
use crate::{control_plane, hosted_cluster, node_pool, parse_at, schema};

/// A value in which every field of the schema is set.
fn filled(schema: &Value, random: &mut fastrand::Rng) -> Value {
    if let Some(words) = schema["enum"].as_array() {
        return random.choice(words).unwrap().clone();
    }
    match schema["type"].as_str() {
        Some("object") if schema["additionalProperties"].is_object() => json!({ "key": "value" }),
        Some("object") => (schema["properties"].as_object().into_iter().flatten())
            .map(|(name, field)| (name.clone(), filled(field, random)))
            .collect(),
        Some("array") => json!([filled(&schema["items"], random)]),
        Some("boolean") => random.bool().into(),
        Some("integer") => random.u8(1..).into(),
        _ => format!("word{}", random.u16(..)).into(),
    }
}

fn round_trips<T: DeserializeOwned + Serialize + JsonSchema>() {
    let schema = schema::whole::<T>();
    for seed in 0..20 {
        let written = filled(&schema, &mut fastrand::Rng::with_seed(seed));
        let typed: T = parse_at(&written, "spec").unwrap();
        assert_eq!(json!(typed), written, "seed {seed}");
    }
}

#[test]
fn a_spec_with_every_field_set_is_written_as_it_was_read() {
    round_trips::<hosted_cluster::Spec>();
    round_trips::<control_plane::Spec>();
    round_trips::<node_pool::Spec>();
    // Within a spec these are kept verbatim, which would hide a loss.
    round_trips::<Authentication>();
    round_trips::<OAuth>();
}

#[test]
fn a_block_that_is_handed_on_keeps_unknown_words_and_fields_and_empty_values() {
    let written =
        json!({ "authentication": { "type": "New", "new": 1, "serviceAccountIssuer": "" } });
    let typed: Configuration = parse_at(&written, "configuration").unwrap();
    assert_eq!(json!(typed), written);
    assert_eq!(
        typed.authentication.unwrap().kind,
        AuthenticationType::Other("New".into())
    );
}

#[test]
fn a_value_of_the_wrong_type_in_such_a_block_reads_as_absent() {
    let broken = json!({ "name": "a", "github": "text", "openID": { "extraScopes": [7, "b"] } });
    let written = json!({ "oauth": { "identityProviders": [7, broken] } });
    let typed: Configuration = parse_at(&written, "configuration").unwrap();
    assert_eq!(json!(typed), written);
    assert_eq!(
        json!(typed.oauth.unwrap().identity_providers),
        json!([{}, { "name": "a", "openID": { "extraScopes": ["", "b"] } }])
    );
}
