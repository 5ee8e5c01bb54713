//! Roles, their bindings, and service accounts.

use hostplane_engine::{Kind, Manifest, ObjectId, kinds};
pub use k8s_openapi::api::rbac::v1::{PolicyRule, RoleRef, Subject};
use serde::Serialize;

/// API groups, resources and verbs, each with single spaces between them. The core group is `""`.
pub type Right = (&'static str, &'static str, &'static str);

pub fn rule((groups, resources, verbs): &Right) -> PolicyRule {
    let words = |text: &str| text.split(' ').map(String::from).collect();
    PolicyRule {
        api_groups: Some(words(groups)),
        resources: Some(words(resources)),
        verbs: words(verbs),
        ..Default::default()
    }
}

pub fn rules(rights: &[Right]) -> Vec<PolicyRule> {
    rights.iter().map(rule).collect()
}

/// The right holds only for objects with these names. Kubernetes reads no names as every name.
pub fn rule_for_names(right: Right, names: &[impl AsRef<str>]) -> PolicyRule {
    PolicyRule {
        resource_names: Some(names.iter().map(|name| name.as_ref().into()).collect()),
        ..rule(&right)
    }
}

/// The top-level fields of a Role or ClusterRole.
#[derive(Serialize)]
pub struct Rules<'a> {
    pub rules: &'a [PolicyRule],
}

/// The top-level fields of a RoleBinding or ClusterRoleBinding.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Binding {
    pub role_ref: RoleRef,
    pub subjects: Vec<Subject>,
}

impl Binding {
    /// `role` is a Role or a ClusterRole.
    pub fn new(role: &ObjectId, subjects: impl IntoIterator<Item = Subject>) -> Self {
        let role_ref = RoleRef {
            api_group: role.kind.group.into(),
            kind: role.kind.name.into(),
            name: role.name.clone(),
        };
        Self {
            role_ref,
            subjects: subjects.into_iter().collect(),
        }
    }
}

pub fn role(name: &str, rules: &[PolicyRule]) -> Manifest {
    Manifest::of(kinds::ROLE, name, &Rules { rules })
}

pub fn cluster_role(name: &str, rules: &[PolicyRule]) -> Manifest {
    Manifest::of(kinds::CLUSTER_ROLE, name, &Rules { rules })
}

/// Gives the Role of the same name to the subject.
pub fn role_binding(name: &str, subject: Subject) -> Manifest {
    binding(kinds::ROLE_BINDING, name, &kinds::ROLE.named(name), subject)
}

pub fn cluster_role_binding(name: &str, role: &str, subject: Subject) -> Manifest {
    let role = kinds::CLUSTER_ROLE.named(role);
    binding(kinds::CLUSTER_ROLE_BINDING, name, &role, subject)
}

fn binding(kind: &'static Kind, name: &str, role: &ObjectId, subject: Subject) -> Manifest {
    Manifest::of(kind, name, &Binding::new(role, [subject]))
}

/// A ServiceAccount as a subject. Without a namespace, it is in that of the RoleBinding.
pub fn account<'a>(namespace: impl Into<Option<&'a str>>, name: &str) -> Subject {
    Subject {
        api_group: None,
        kind: kinds::SERVICE_ACCOUNT.name.into(),
        name: name.into(),
        namespace: namespace.into().map(Into::into),
    }
}

pub fn user(name: &str) -> Subject {
    outsider("User", name)
}

pub fn group(name: &str) -> Subject {
    outsider("Group", name)
}

fn outsider(kind: &str, name: &str) -> Subject {
    Subject {
        api_group: Some(kinds::ROLE.group.into()),
        kind: kind.into(),
        name: name.into(),
        namespace: None,
    }
}

/// A ServiceAccount, and the Role and binding that give it `rights` in its own namespace.
pub fn service_account(name: &str, rights: &[Right]) -> [Manifest; 3] {
    [
        Manifest::empty(kinds::SERVICE_ACCOUNT, name),
        role(name, &rules(rights)),
        role_binding(name, account(None, name)),
    ]
}
