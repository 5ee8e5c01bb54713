//! The plan for a Kubernetes guest, and the controller that applies it.

mod plan;
mod resources;

pub use self::resources::Resources;
