//! Typed views of HyperShift's custom resources, of AgentServiceConfig, and of our own.
//!
//! The specs of HostedCluster, HostedControlPlane and NodePool have a type for every field, and their
//! CRDs are generated from those types. Reading passes over fields that a newer CRD has added. No
//! view is written back whole, so those fields survive.

pub mod access;
pub mod agent_service;
pub mod annotations;
pub mod capi;
pub mod component;
mod condition;
pub mod continuous_backup;
pub mod control_plane;
pub mod control_plane_provider;
pub mod crd;
mod field;
pub mod fields;
pub mod guest;
pub mod hosted_cluster;
pub mod join;
mod kind;
pub mod kinds;
pub mod member;
pub mod node_pool;
pub mod providers;
pub mod quantity;
pub mod restore;
#[cfg(test)]
mod round_trip;
mod schema;
mod strict;
pub mod succession;
mod tls_profile;
pub mod upgrade;
pub mod upkeep;
mod verbatim;
pub mod views;
mod words;
pub mod workers;

pub use condition::{AS_EXPECTED, Condition, ConditionStatus, Conditions};
pub use field::{FieldError, drop_nulls, parse, parse_at, without_nulls};
pub use kind::{Kind, ObjectId};
pub use tls_profile::TlsProfile;
pub use verbatim::Verbatim;

pub const GROUP: &str = "hypershift.openshift.io";
pub const VERSION: &str = "v1beta1";
/// In bytes: the longest reason that a condition may have.
pub const MAX_REASON: usize = 1024;
pub const PULL_SECRET_ENTRY: &str = ".dockerconfigjson";

/// A label or annotation key of HyperShift's.
#[macro_export]
macro_rules! hypershift {
    ($name:literal) => {
        concat!("hypershift.openshift.io/", $name)
    };
}
