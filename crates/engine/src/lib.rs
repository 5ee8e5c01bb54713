//! The engine behind every controller. It knows no component.
//!
//! A controller reads a [`Namespace`] from the cache, plans [`Component`]s in a pure function, and
//! hands them to a [`Pass`], which writes what differs. Objects are JSON values throughout, so the
//! engine is compiled once and not once per kind.

mod cache;
mod cluster;
pub mod conditions;
mod controller;
mod drift;
pub mod events;
mod exec;
pub mod finalizer;
pub mod hash;
mod kind;
mod lanes;
pub mod leader;
mod metrics;
pub mod object;
mod ownership;
mod pass;
pub mod patch;
mod pause;
mod plan;
mod queue;
mod requests;
mod rollout;
mod samples;
pub mod tenancy;
mod text;
mod unread;
mod watch;

pub use cluster::{Cluster, Namespace};
pub use controller::{Controller, PerNamespace, Reconciler, Subject};
pub use exec::{Exec, Verdict};
pub use kind::{Kind, kinds};
pub use metrics::Metrics;
pub use object::{Data, ObjectId};
pub use ownership::is_written_by_others;
pub use pass::{CONFIG_HASH, Failure, Outcome, Pass, config_hash};
pub use pause::Pause;
pub use plan::{
    Component, ComponentName, Derived, Inputs, Key, KeyRecipe, Manifest, Marks, Mount, Object,
    Recipe, Supply,
};
pub use queue::{Controllers, Waker, run};
pub use requests::{RequestError, is_conflict};
pub use rollout::Rollout;
pub use samples::Sample;
pub use watch::Watch;
