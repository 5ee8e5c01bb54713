//! Ignition configs, the manifests that are merged into them, and the scripts that do the same on a
//! machine without Ignition. Nothing here does I/O.
//!
//! # Guarantees
//!
//! - Equal input gives a payload of equal bytes.
//! - A payload has passed the checks of Ignition's specification and of the kubelet's settings.
//! - No error quotes a value of a manifest, since one may be a secret.

mod codec;
pub mod config;
mod kubelet;
mod manifests;
mod proxy;
mod registries;
mod script;
mod spec;
pub mod user_data;
mod worker;

pub use codec::{DecodeError, MAX_INFLATED_MIB, decode, encode};
pub use manifests::{Manifests, split};
pub use proxy::Proxy;
pub use script::Payloads;
pub use worker::{CLIENT_CA, Download, KUBECONFIG, Sandbox, Worker};

/// Why manifests cannot go into a payload. It quotes no value, since one may be a secret.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("a document cannot be read as YAML: {0}")]
    NotYaml(String),
    #[error("the manifests exceed the limit of {0} {1}")]
    Limit(usize, &'static str),
    #[error("{object}: a Kubernetes worker takes only MachineConfigs and KubeletConfigs")]
    Kind { object: String },
    #[error("{object}: {field}: {problem}")]
    Field {
        object: String,
        field: String,
        problem: String,
    },
}

/// What is wrong, and where below the value at hand.
#[derive(Debug)]
struct Fault {
    field: String,
    problem: String,
}

impl Fault {
    fn new(problem: impl Into<String>) -> Self {
        Self {
            field: String::new(),
            problem: problem.into(),
        }
    }

    fn at(field: &str, problem: impl Into<String>) -> Self {
        Self::new(problem).under(field)
    }

    fn under(self, parent: &str) -> Self {
        let dot = if self.field.is_empty() || self.field.starts_with('[') {
            ""
        } else {
            "."
        };
        Self {
            field: format!("{parent}{dot}{}", self.field),
            ..self
        }
    }

    fn of(self, object: impl Into<String>) -> Error {
        Error::Field {
            object: object.into(),
            field: self.field,
            problem: self.problem,
        }
    }
}

/// Empty for anything but a string.
fn text(value: &serde_json::Value) -> &str {
    value.as_str().unwrap_or_default()
}

#[cfg(test)]
mod tests;
