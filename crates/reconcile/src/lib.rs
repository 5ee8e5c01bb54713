//! The engine behind every controller. It knows no component.
//!
//! A controller reads a [`Namespace`] from the cache, plans [`Component`]s in a pure function, and
//! hands them to a [`Pass`], which writes what differs. Objects are JSON values throughout, so the
//! engine is compiled once and not once per kind.

mod cache;
mod cluster;
pub mod conditions;
mod drift;
pub mod events;
mod kind;
pub mod leader;
mod metrics;
pub mod object;
mod ownership;
mod pass;
mod plan;
mod queue;
mod requests;
mod rollout;
mod watch;

pub use cluster::{Cluster, Namespace, Watch};
pub use kind::{Kind, kinds};
pub use metrics::Metrics;
pub use object::{Data, ObjectId};
pub use pass::{Failure, Outcome, Pass};
pub use plan::{Component, ComponentName, Derived, Inputs, Key, KeyRecipe, Mount, Object, Plain, Recipe};
pub use queue::{Controller, run};
pub use requests::RequestError;
pub use rollout::Rollout;
