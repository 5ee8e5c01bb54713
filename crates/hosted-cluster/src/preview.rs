//! The control plane of a HostedCluster that no API server has seen.

use hostplane_api::fields::OF_CLUSTER;
use hostplane_api::hosted_cluster::Spec;
use hostplane_api::views::{self, Labels};
use hostplane_api::{FieldError, crd, parse, without_nulls};
use hostplane_engine::object::is_dns_name;
use hostplane_engine::{Blocked, Kind, Live, Manifest, Patch, kinds};
use hostplane_release::Profile;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::backups::Schedule;
use crate::identity::Ids;
use crate::{control_plane, namespace, profile};

const STAND_IN: &str = "00000000-0000-0000-0000-000000000000";

#[derive(Deserialize, Serialize)]
#[serde(default)]
struct Metadata {
    name: String,
    namespace: String,
    labels: Labels,
    annotations: Labels,
}

impl Default for Metadata {
    fn default() -> Self {
        Self {
            name: String::new(),
            namespace: "default".into(),
            labels: Labels::new(),
            annotations: Labels::new(),
        }
    }
}

#[derive(Serialize)]
struct Stored {
    metadata: Metadata,
    spec: Value,
}

/// The HostedControlPlane that the operator would write for a HostedCluster from a user's file.
///
/// The defaults of our CRDs are filled in, and zeros stand for the random parts of the two IDs. A
/// cluster that names no namespace is taken to be in `default`. The input may be any JSON: the
/// error names the faulty field. What only the control plane's own profile checks is not checked.
pub fn preview(hosted_cluster: &Value) -> Result<Value, Blocked> {
    let metadata: Metadata = parse(hosted_cluster, "metadata")?;
    for (field, name) in [
        ("metadata.name", &metadata.name),
        ("metadata.namespace", &metadata.namespace),
    ] {
        if !is_dns_name(name) {
            return Err(
                FieldError::new(field, format!("expected a name, and found {name:?}")).into(),
            );
        }
    }
    let name = metadata.name.clone();
    let mut spec = Value::Object(parse::<Map<String, Value>>(hosted_cluster, "spec")?);
    Blocked::unless_empty(OF_CLUSTER.unknown_in(&spec))?;
    let definitions = crd::all();
    fill_in(&mut spec, &schema_of(&definitions, kinds::HOSTED_CLUSTER));
    // Before the IDs are filled in, which would hide one of the wrong type.
    let parsed: Spec = hostplane_api::parse_at(&spec, "spec")?;

    let stored = Manifest::of(kinds::HOSTED_CLUSTER, &name, &Stored { metadata, spec });
    let read = |manifest: &Manifest| Live::new(kinds::HOSTED_CLUSTER, manifest.body.clone());
    let ids = Ids::completed(&read(&stored), None, || Ok(STAND_IN.into()))?;
    let hosted = read(&stored.set(Patch::new().spec(&ids)));
    let parsed = crate::services::overridden(parsed, &hosted)?;
    namespace::check_name(&hosted.subject())?;
    if profile::of_cluster(&parsed, None)? == Profile::OpenShift {
        crate::openshift::check_upkeep(&hosted)?;
    }
    Schedule::of(&hosted, &parsed)?;

    let mut planned = control_plane::project(&hosted, &parsed);
    fill_in(
        &mut planned.spec,
        &schema_of(&definitions, kinds::CONTROL_PLANE),
    );
    Ok(without_nulls(planned.manifest().body))
}

/// The part of an OpenAPI schema that says where the defaults are.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Schema {
    default: Option<Value>,
    properties: std::collections::BTreeMap<String, Schema>,
    items: Option<Box<Schema>>,
}

/// That of the kind's spec.
fn schema_of(definitions: &[Value], kind: &Kind) -> Schema {
    let is_it = |one: &&Value| {
        one.pointer("/spec/names/kind")
            .is_some_and(|name| name == kind.name)
    };
    let schema = (definitions.iter().find(is_it))
        .and_then(|one| one.pointer("/spec/versions/0/schema/openAPIV3Schema/properties/spec"));
    schema.map(views::read).unwrap_or_default()
}

/// As an API server does: a default applies where the object around it is there.
fn fill_in(value: &mut Value, schema: &Schema) {
    match (value, &schema.items) {
        (Value::Object(fields), _) => {
            for (name, property) in &schema.properties {
                if let Some(default) = &property.default {
                    fields.entry(name).or_insert_with(|| default.clone());
                }
                if let Some(field) = fields.get_mut(name) {
                    fill_in(field, property);
                }
            }
        }
        (Value::Array(items), Some(schema)) => {
            items.iter_mut().for_each(|item| fill_in(item, schema))
        }
        _ => {}
    }
}
