//! From a release image to the images of components.

mod kubernetes;
mod overrides;
mod reference;

pub use kubernetes::{Image, Release, ReleaseError};
pub use overrides::Overrides;
pub use reference::{Reference, ReferenceError};
