//! Approval of the kubelets' serving certificates, which Kubernetes leaves to others, and of their first client ones.

mod approver;
pub mod joining;
mod names;
mod request;

pub use self::approver::ServingCertificates;
