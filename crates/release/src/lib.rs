//! From a release image to the images of its components.
//!
//! A Kubernetes [`Release`] follows from its reference alone. An OpenShift payload is read from a
//! [`registry`], which guarantees:
//! - Every layer and configuration, and every manifest that was asked for by digest, is checked
//!   against that digest before it is used.
//! - Credentials go only to the registry that they are for and to its token service. Answers are
//!   cached for each pull secret, and no error quotes one.
//! - Layers may be gzip, zstd or plain tar. Their size is bounded, and no path leaves the target folder.

pub mod etcd;
mod kubernetes;
mod overrides;
mod profile;
mod reference;
pub mod registry;

pub use kubernetes::{Image, Release, ReleaseError};
pub use overrides::Overrides;
pub use profile::Profile;
pub use reference::{Reference, ReferenceError};
