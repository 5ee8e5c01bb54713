//! From a release image to the images of components.

mod kubernetes;
mod overrides;
mod reference;

pub use kubernetes::{Image, Release, ReleaseError};
pub use overrides::Overrides;
pub use reference::{Reference, ReferenceError};

#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}
