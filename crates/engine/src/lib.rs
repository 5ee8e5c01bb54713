//! The engine behind every controller. It knows no component.
//!
//! Every controller has one shape:
//!
//! 1. **Observe.** It reads typed [`Live`] objects from the cache of a [`Namespace`].
//! 2. **Plan.** A pure function returns [`Component`]s: objects, actions, and what each waits for.
//! 3. **Apply.** A [`Pass`] walks their graph, and a [`Report`] writes the status.
//!
//! # Guarantees
//!
//! - A pass over objects that are as planned sends no write.
//! - A component that is [`Blocked`] holds up only those that need it.
//! - A [`Key`] is never made again, and neither a key nor a volume claim is ever pruned.
//! - A write to an object that was read fails with a conflict if that has changed since. The
//!   change then starts the next pass.
//! - No two passes of a controller over one [`Subject`] overlap, and tenants take turns.
//!
//! Objects are JSON inside the engine, so that it is compiled once and not once for each kind.
//! Its raw requests are private: a controller writes through a [`Pass`], a [`Desired`] state, a
//! [`Patch`] or a [`Report`]. Where the order of writes matters, or a write depends on what was
//! read, it takes [`Step`]s.
//!
//! # Example
//!
//! A controller that keeps a ConfigMap with the address of a Service:
//!
//! ```no_run
//! use std::time::Duration;
//!
//! use hostplane_api::views::Service;
//! use hostplane_engine::{
//!     Component, ComponentName, Controller, Lister, Manifest, Namespace, Pass, Watch, kinds,
//! };
//!
//! fn plan(objects: &dyn Lister) -> Component {
//!     let mut component = Component::new(ComponentName("address"));
//!     let id = kinds::SERVICE.named("web");
//!     match objects.get::<Service>(&id) {
//!         Some(service) => {
//!             let data = [("address".into(), service.spec.cluster_ip.clone().into())].into();
//!             component.add(Manifest::with_data(kinds::CONFIG_MAP, "address", &data));
//!         }
//!         None => component.wait_for(id),
//!     }
//!     component
//! }
//!
//! struct Addresses;
//!
//! impl Controller for Addresses {
//!     const NAME: &'static str = "addresses";
//!
//!     fn watches(&self) -> Vec<Watch> {
//!         vec![Watch::all(kinds::SERVICE), Watch::all(kinds::CONFIG_MAP)]
//!     }
//!
//!     async fn reconcile(&self, namespace: Namespace<'_>) -> anyhow::Result<Option<Duration>> {
//!         let outcomes = Pass::new(namespace, None).run(&[plan(&namespace)]).await;
//!         outcomes.check()?;
//!         Ok(None)
//!     }
//! }
//! ```

mod blocked;
mod cache;
mod cluster;
pub mod conditions;
mod controller;
mod demand;
mod drift;
pub mod events;
mod exec;
pub mod given;
pub mod hash;
mod lanes;
pub mod leader;
mod lister;
mod live;
mod manifest;
mod metrics;
pub mod object;
mod outcome;
mod ownership;
mod pages;
mod pass;
pub mod patch;
mod pause;
mod plan;
mod queue;
mod raw;
pub mod readiness;
mod report;
mod requests;
mod rollout;
mod samples;
mod sweep;
mod unread;
mod watch;
mod write;

pub use blocked::{Blocked, Cause, joined};
pub use cluster::{Cluster, Fleet, Namespace};
pub use controller::{Controller, PerNamespace, Reconciler, Subject};
pub use exec::{Exec, Verdict};
pub use hostplane_api::{Kind, ObjectId, kinds};
pub use lister::Lister;
pub use live::Live;
pub use manifest::{Manifest, Mount};
pub use metrics::Metrics;
pub use object::Data;
pub use outcome::{Outcome, Outcomes};
pub use ownership::{handed_to, is_written_by_others};
pub use pass::{CONFIG_HASH, Forecast, KEY_LOST, Pass, Restart, config_hash};
pub use pause::Pause;
pub use plan::{
    Component, ComponentName, Derived, Inputs, Key, KeyRecipe, Marks, Object, Recipe, Supply,
};
pub use queue::{Controllers, Waker, run};
pub use report::Report;
pub use requests::{RequestError, is_conflict, is_denial};
pub use rollout::Rollout;
pub use samples::Sample;
pub use unread::api_resource;
pub use watch::Watch;
pub use write::{
    Defaulted, Desired, Direct, FINALIZER, Occurrences, Patch, Presence, Step, to_json,
};
