//! Planning for an object that is stored already.

use super::Patch;
use crate::drift::first_difference;
use crate::{Live, Manifest};

impl Manifest {
    /// If `live` has gone meanwhile, the apply fails and makes no new object.
    pub fn only_for<V>(self, live: &Live<V>) -> Self {
        self.set(Patch::new().at(&["metadata", "uid"], live.uid().into()))
    }
}

impl Patch {
    /// As [`Self::holds_in`], for an object that passes through a program written in Go, such as a
    /// provider's webhook. That leaves out `false`, `0` and `""`, so their absence is no difference.
    pub fn holds_but_for_zero_values<V>(&self, live: &Live<V>) -> bool {
        first_difference(&self.0, live.json()).is_none()
    }
}
