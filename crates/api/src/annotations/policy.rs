//! The admission policies that refuse a misspelt annotation as it is written.

use serde_json::{Value, json};

use super::syntax::Syntax;
use super::{OF_CLUSTER, OF_POOL, PREFIX, REQUEST_OVERRIDE, Table, containers};
use crate::GROUP;

/// Each policy with its binding. They look only at what a write changes, so no object that exists gets stuck.
pub fn policy() -> Vec<Value> {
    let mut of_clusters = validations(&OF_CLUSTER);
    of_clusters.push(request_overrides());
    let clusters = bound(
        "clusters",
        &["hostedclusters", "hostedcontrolplanes"],
        &of_clusters,
    );
    [
        clusters,
        bound("pools", &["nodepools"], &validations(&OF_POOL)),
    ]
    .concat()
}

fn validations(table: &Table) -> Vec<Value> {
    let keys = |names: &mut dyn Iterator<Item = &str>| {
        Value::from_iter(names.map(|name| format!("{PREFIX}{name}")))
    };
    let unknown = format!(
        "key.startsWith('{PREFIX}') && !(key in {})",
        keys(&mut table.names())
    );
    // Neighbours of one type share a rule.
    let runs = table.0.chunk_by(|one, next| one.syntax == next.syntax);
    let forms = runs.filter(|run| run[0].syntax != Syntax::Text).map(|run| {
        let syntax = run[0].syntax;
        let mut names = run.iter().flat_map(|entry| entry.names).copied();
        let is_accepted = syntax.in_cel("variables.annotations[key]");
        refuse(
            &format!("key in {} && !({is_accepted})", keys(&mut names)),
            &syntax.expectation(),
        )
    });
    std::iter::once(refuse(&unknown, "no such setting"))
        .chain(forms)
        .collect()
}

/// The containers of OpenShift depend on its release, so only the operator can check those.
fn request_overrides() -> Value {
    let image = "(has(dyn(object.spec).release) ? dyn(object.spec).release.image : dyn(object.spec).releaseImage)";
    let targets = Value::from_iter(containers());
    let is_wrong = format!(
        "key.startsWith('{REQUEST_OVERRIDE}') && {image}.matches('/kube-apiserver:v1[.]') && !(key.split('/')[1] in {targets})"
    );
    refuse(
        &is_wrong,
        "a Kubernetes control plane has no such COMPONENT.CONTAINER",
    )
}

/// `is_wrong` is an expression of `key`.
fn refuse(is_wrong: &str, problem: &str) -> Value {
    let first = format!("variables.changed.filter(key, {is_wrong})[0]");
    json!({
        "expression": format!("!variables.changed.exists(key, {is_wrong})"),
        "messageExpression": format!("'metadata.annotations[' + {first} + ']: {problem}'"),
    })
}

fn bound(suffix: &str, resources: &[&str], validations: &[Value]) -> [Value; 2] {
    let name = format!("hostplane-annotations-{suffix}");
    let object = |kind: &str, spec: Value| json!({ "apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": { "name": name }, "spec": spec });
    let variables = [
        (
            "annotations",
            "has(object.metadata.annotations) ? object.metadata.annotations : {}",
        ),
        (
            "former",
            "oldObject != null && has(oldObject.metadata.annotations) ? oldObject.metadata.annotations : {}",
        ),
        (
            "changed",
            "variables.annotations.filter(key, !(key in variables.former) || variables.former[key] != variables.annotations[key])",
        ),
    ];
    let rule = json!({ "operations": ["CREATE", "UPDATE"], "apiGroups": [GROUP], "apiVersions": ["*"], "resources": resources });
    let spec = json!({
        "matchConstraints": { "resourceRules": [rule] },
        "variables": variables.map(|(name, expression)| json!({ "name": name, "expression": expression })),
        "validations": validations,
    });
    let binding = json!({ "policyName": name, "validationActions": ["Deny"] });
    [
        object("ValidatingAdmissionPolicy", spec),
        object("ValidatingAdmissionPolicyBinding", binding),
    ]
}
