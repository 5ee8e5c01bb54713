//! One target under libFuzzer. `scripts/fuzz` builds and runs it.

#![no_main]

use std::sync::LazyLock;

use hostplane_fuzz::{TARGETS, Target};

/// It also writes the seeds into the corpus, which is the folder of the target's name.
static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    let name = std::env::var("HOSTPLANE_FUZZ").unwrap_or_default();
    let target = TARGETS
        .iter()
        .find(|target| target.name == name)
        .expect("HOSTPLANE_FUZZ names a target");
    for (number, seed) in (target.seeds)().iter().enumerate() {
        std::fs::write(format!("{name}/seed-{number}"), seed).expect("the corpus exists");
    }
    target
});

libfuzzer_sys::fuzz_target!(init: LazyLock::force(&TARGET), |input: &[u8]| {
    (TARGET.run)(input);
});
