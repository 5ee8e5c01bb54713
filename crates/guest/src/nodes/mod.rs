//! The Nodes: their pool's labels and taints, their number, and their versions, health and addresses.

mod addresses;
mod count;
mod health;
mod marks;
mod pools;
mod versions;

pub use self::count::NodeCount;
pub use self::pools::Nodes;
pub use self::versions::KubeletVersions;
