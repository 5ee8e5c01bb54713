//! What the plan consists of.

use hostplane_engine::conditions::Finding;
use hostplane_engine::{Blocked, Desired, Live};

use crate::configured;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Location {
    Guest,
    Management,
    /// Where KubeVirt's machines are, which may be the management cluster.
    Infrastructure,
}

pub struct PlannedObject {
    pub location: Location,
    /// Empty for a kind that has none.
    pub namespace: String,
    pub desired: Desired,
}

#[derive(Default)]
pub struct Plan {
    /// In the order of writing.
    pub objects: Vec<PlannedObject>,
    /// Of the HostedControlPlane.
    pub conditions: Vec<(&'static str, Finding)>,
    /// What could not be planned: the rest of the named topic, or a single object.
    pub blocked: Vec<(Option<&'static str>, Blocked)>,
}

impl Plan {
    /// An object of the guest that has no namespace.
    pub fn add(&mut self, desired: Desired) {
        self.add_in("", desired);
    }

    /// Several of those.
    pub fn extend(&mut self, all: impl IntoIterator<Item = Desired>) {
        all.into_iter().for_each(|desired| self.add(desired));
    }

    /// An object in a namespace of the guest.
    pub fn add_in(&mut self, namespace: &str, desired: Desired) {
        self.add_at(Location::Guest, namespace, desired);
    }

    pub fn add_at(&mut self, location: Location, namespace: &str, desired: Desired) {
        self.objects.push(PlannedObject {
            location,
            namespace: namespace.into(),
            desired,
        });
    }

    /// For a source whose absence must not hold up the rest of its topic.
    pub fn awaits(&mut self, source: Result<Live, Blocked>) -> Option<Live> {
        source.map_err(|why| self.blocked.push((None, why))).ok()
    }

    /// What is blocked, as parts of the condition `GuestConfigured`.
    pub fn obstacles(&self) -> Vec<Finding> {
        let part = |(topic, why): &(Option<&str>, Blocked)| {
            let message = topic.map_or_else(|| why.to_string(), |topic| format!("{topic}: {why}"));
            match why.is_waiting() {
                true => configured::waiting(message),
                false => configured::failed(message),
            }
        };
        self.blocked.iter().map(part).collect()
    }
}
