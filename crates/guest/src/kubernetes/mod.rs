//! The plan for a Kubernetes guest, and the controller that applies it.

mod kubeadm;
mod plan;
mod resources;

pub use self::kubeadm::Kubeadm;
pub use self::resources::Resources;
