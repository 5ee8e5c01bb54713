//! The plan for a Kubernetes guest, and the controllers that keep the guest to it.

mod availability;
mod handover;
mod kubeadm;
mod manifests;
mod plan;
mod resources;

pub use self::availability::AddOns;
pub use self::handover::Handovers;
pub use self::kubeadm::Kubeadm;
pub use self::manifests::Manifests;
pub use self::resources::Resources;
