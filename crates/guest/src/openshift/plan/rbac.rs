//! Roles and bindings. Their rules and subjects are ours whole, and without a namespace they are cluster-wide.

use hostplane_engine::{Desired, Patch};
use hostplane_objects::rbac::{Binding, PolicyRule, Subject};

use super::desired::ours;
use crate::kinds;

pub const READ: &str = "get list watch";

pub fn role(namespace: &str, name: &str, rules: Vec<PolicyRule>) -> Desired {
    let kind = if namespace.is_empty() {
        kinds::CLUSTER_ROLE
    } else {
        kinds::ROLE
    };
    ours(kind, name).exactly("rules", &rules)
}

pub fn binding(namespace: &str, name: &str, role: &str, subjects: Vec<Subject>) -> Desired {
    let (kind, of) = match namespace {
        "" => (kinds::CLUSTER_ROLE_BINDING, kinds::CLUSTER_ROLE),
        _ => (kinds::ROLE_BINDING, kinds::ROLE),
    };
    let fields = Binding::new(&of.named(role), subjects);
    ours(kind, name)
        .always(Patch::of(&fields))
        .exactly("subjects", &fields.subjects)
}

/// A role, and a binding of the same name.
pub fn grant(
    namespace: &str,
    name: &str,
    subject: Subject,
    rules: Vec<PolicyRule>,
) -> [Desired; 2] {
    [
        role(namespace, name, rules),
        binding(namespace, name, name, vec![subject]),
    ]
}
