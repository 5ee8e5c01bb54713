//! What became of each component in a pass.

use std::collections::BTreeMap;

use crate::{Blocked, ComponentName, joined};

#[derive(Debug, PartialEq, Eq)]
pub enum Outcome {
    /// Written, and its workload is available and has no pod of an older template.
    Ready,
    RollingOut,
    /// Either the one thing that it waits for, with nothing written, or every failure.
    Blocked(Vec<Blocked>),
}

impl Outcome {
    /// It completes "waiting for ...".
    pub fn awaited(&self) -> Option<&str> {
        match self.blocks() {
            [only] if only.is_waiting() => Some(&only.message),
            _ => None,
        }
    }

    pub fn failures(&self) -> &[Blocked] {
        if self.awaited().is_some() {
            &[]
        } else {
            self.blocks()
        }
    }

    /// All of its objects are as planned, and those that it no longer has are pruned.
    pub fn is_applied(&self) -> bool {
        self.blocks().is_empty()
    }

    fn blocks(&self) -> &[Blocked] {
        match self {
            Self::Blocked(blocks) => blocks,
            Self::Ready | Self::RollingOut => &[],
        }
    }
}

/// One for each component of the plan.
#[derive(Debug, Default)]
pub struct Outcomes(pub(crate) BTreeMap<ComponentName, Outcome>);

impl Outcomes {
    pub fn get(&self, name: ComponentName) -> Option<&Outcome> {
        self.0.get(&name)
    }

    /// Sorted by name.
    pub fn iter(&self) -> impl Iterator<Item = (ComponentName, &Outcome)> {
        self.0.iter().map(|(name, outcome)| (*name, outcome))
    }

    pub fn failures(&self) -> impl Iterator<Item = &Blocked> {
        self.0.values().flat_map(Outcome::failures)
    }

    /// "COMPONENT waits for ...", of each that does.
    pub fn waits(&self) -> impl Iterator<Item = String> {
        self.iter()
            .filter_map(|(name, outcome)| Some(format!("{name} waits for {}", outcome.awaited()?)))
    }

    /// Fails with every failure in one message. Waiting is no failure.
    pub fn check(&self) -> Result<(), Blocked> {
        match self.failures().next() {
            Some(_) => Err(Blocked::failed(joined(self.failures()))),
            None => Ok(()),
        }
    }

    pub(crate) fn fail(&mut self, name: ComponentName, failure: Blocked) {
        match self.0.get_mut(&name) {
            Some(Outcome::Blocked(earlier)) => earlier.push(failure),
            _ => drop(self.0.insert(name, Outcome::Blocked(vec![failure]))),
        }
    }
}
