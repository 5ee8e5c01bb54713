//! The annotations under `hostplane.dev/` that a cluster, a control plane or a pool may have.
//!
//! [`OF_CLUSTER`] and [`OF_POOL`] give the type, default and description of each. The operator's
//! parser and the admission policy check against them, and the manual is generated from them.

mod policy;
mod syntax;
mod table;

pub use policy::policy;
pub use syntax::Syntax;
pub use table::{OF_CLUSTER, OF_POOL};

pub const PREFIX: &str = "hostplane.dev/";
/// `COMPONENT.CONTAINER` follows.
pub const REQUEST_OVERRIDE: &str = "resource-request-override.hypershift.openshift.io/";

/// The workloads of a Kubernetes control plane, and every container that their pods can have.
pub const CONTAINERS: [(&str, &[&str]); 6] = [
    ("etcd", &["etcd", "etcd-defrag", "etcd-member"]),
    (
        "kube-apiserver",
        &["kube-apiserver", "konnectivity-server", "egress-guard"],
    ),
    (
        "kube-controller-manager",
        &["kube-controller-manager", "availability-prober"],
    ),
    ("kube-scheduler", &["kube-scheduler", "availability-prober"]),
    (
        "hosted-cluster-config-operator",
        &["hosted-cluster-config-operator"],
    ),
    ("ignition-server", &["ignition-server"]),
];

pub const UPDATE_MODES: [&str; 4] = ["Off", "Initial", "Recreate", "InPlaceOrRecreate"];

/// One setting, or a family of settings that differ only in the component that they name.
pub struct Annotation {
    /// The names, without [`PREFIX`].
    pub names: &'static [&'static str],
    pub syntax: Syntax,
    pub default: DefaultValue,
    /// Markdown for the manual. Its links start from `docs/reference`.
    pub description: &'static str,
}

/// What holds while an annotation is absent.
#[derive(Clone, Copy)]
pub enum DefaultValue {
    /// The feature is off.
    None,
    /// The same as setting the annotation to this value.
    Value(&'static str),
    /// It depends on something else, which this text names.
    Depends(&'static str),
    /// The operator writes the annotation, and users only read it.
    Recorded,
}

/// The annotations that one kind of object may have.
pub struct Table(pub &'static [Annotation]);

/// Why an annotation is refused. The admission policy uses the same words.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum AnnotationError {
    #[error("no such setting")]
    Unknown,
    #[error("{}", .0.expectation())]
    Malformed(Syntax),
}

impl Table {
    /// Every name, without [`PREFIX`].
    pub fn names(&self) -> impl Iterator<Item = &'static str> {
        self.0.iter().flat_map(|entry| entry.names).copied()
    }

    /// Checks the name and the form of the value. What it means is for its reader to check.
    pub fn check(&self, name: &str, value: &str) -> Result<(), AnnotationError> {
        let entry = self.0.iter().find(|entry| entry.names.contains(&name));
        // Ignoring a misspelt setting would leave the user believing that it holds.
        let syntax = entry.ok_or(AnnotationError::Unknown)?.syntax;
        if syntax.accepts(value) {
            Ok(())
        } else {
            Err(AnnotationError::Malformed(syntax))
        }
    }
}

/// The items of a list with commas or line breaks between them.
pub fn items(value: &str) -> impl Iterator<Item = &str> {
    value
        .split([',', '\n'])
        .map(str::trim)
        .filter(|item| !item.is_empty())
}

/// Every `COMPONENT.CONTAINER` of a Kubernetes control plane.
pub fn containers() -> impl Iterator<Item = String> {
    CONTAINERS.iter().flat_map(|(workload, all)| {
        all.iter()
            .map(move |container| format!("{workload}.{container}"))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_default_passes_its_own_check() {
        for table in [OF_CLUSTER, OF_POOL] {
            for entry in table.0 {
                if let DefaultValue::Value(value) = entry.default {
                    assert_eq!(table.check(entry.names[0], value), Ok(()));
                }
            }
        }
    }

    #[test]
    fn a_refusal_says_what_was_expected() {
        let refusal = |name, value| OF_CLUSTER.check(name, value).unwrap_err().to_string();
        assert_eq!(refusal("spred", "required"), "no such setting");
        assert_eq!(refusal("spread", "yes"), "expected required or preferred");
    }
}
