//! Writes that are safe only in their order.

use crate::{Desired, Live, Namespace, Pass, Patch, RequestError};

/// A desired state, with the object as it was when that state was planned.
///
/// Unlike an action of a [`crate::Component`], a step fails with a conflict if the object has come
/// or changed since. So it may depend on what was read, such as the replicas that an autoscaler set.
pub struct Step {
    pub desired: Desired,
    observed: Option<Live>,
}

impl Step {
    /// Without an `observed` object, the step creates one.
    pub fn new<V>(desired: Desired, observed: Option<&Live<V>>) -> Self {
        let observed = observed.map(|live| Live::new(live.kind(), live.json().clone()));
        Self { desired, observed }
    }

    pub fn update<V>(live: &Live<V>, fields: Patch) -> Self {
        Self::new(Desired::if_present(live.id()).always(fields), Some(live))
    }

    /// Deletes the very object that was read, and no later one of its name.
    pub fn delete<V>(live: &Live<V>) -> Self {
        Self::new(Desired::absent(live.id()), Some(live))
    }
}

impl Pass<'_> {
    /// Returns the object as it then is, if there is one.
    pub async fn take(&self, step: Step) -> anyhow::Result<Option<Live>> {
        self.namespace
            .ensure_from(step.observed, &step.desired)
            .await
    }

    /// Takes the steps one after the other. None is taken after one has failed.
    pub async fn take_all(&self, steps: Vec<Step>) -> anyhow::Result<()> {
        for step in steps {
            self.take(step).await?;
        }
        Ok(())
    }
}

impl Namespace<'_> {
    /// Deletes the object, or fails with a conflict if it has changed since it was read.
    pub async fn delete_as_read<V>(&self, live: &Live<V>) -> Result<(), RequestError> {
        self.delete_unchanged(live.kind(), live.json()).await
    }
}
