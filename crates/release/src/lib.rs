//! From a release image to the images of components.

mod kubernetes;
mod overrides;
mod profile;
mod reference;
pub mod registry;

pub use kubernetes::{Image, Release, ReleaseError};
pub use overrides::Overrides;
pub use profile::Profile;
pub use reference::{Reference, ReferenceError};
