//! From a [`Context`] to components, without I/O.

mod admission;
mod certificates;
mod configuration;
mod hardware;
mod image_service;
mod network;
mod pod;
mod publishing;
mod secrets;
mod service;
mod storage;
mod trust;

use std::collections::{BTreeMap, BTreeSet};

use hostplane_engine::{Blocked, Component, ComponentName, Object, ObjectId};

pub use self::admission::{API_SERVICE, BINDING, ROLE, ownerless};
pub use self::configuration::must_gather_images;
pub use self::image_service::{FINALIZER as IMAGES_FINALIZER, PARAMETERS, needs_replacing};
pub use self::storage::requested_size;
use crate::context::Context;
use crate::reason::Reason;

#[derive(Default)]
pub struct Plan {
    /// The first that fails or waits gives the condition its reason.
    pub components: Vec<Component>,
    pub reasons: BTreeMap<ComponentName, Reason>,
    pub established_keys: BTreeSet<ObjectId>,
}

impl Plan {
    fn component(&mut self, name: &'static str, reason: Reason) -> &mut Component {
        self.reasons.insert(ComponentName(name), reason);
        self.components
            .push_mut(Component::new(ComponentName(name)))
    }

    fn add(
        &mut self,
        name: &'static str,
        reason: Reason,
        object: impl Into<Object>,
    ) -> &mut Component {
        let component = self.component(name, reason);
        component.add(object);
        component
    }

    /// Those of `names` that this kind of cluster and this spec have.
    fn present(&self, names: &[&'static str]) -> Vec<ComponentName> {
        names
            .iter()
            .map(|name| ComponentName(name))
            .filter(|name| self.reasons.contains_key(name))
            .collect()
    }
}

pub fn plan(context: &Context) -> Result<Plan, Blocked> {
    let tls = context.tls_profile()?;
    let mut plan = Plan::default();
    storage::plan(context, &mut plan);
    network::plan(context, &mut plan);
    secrets::plan(context, &mut plan);
    publishing::plan(context, &mut plan);
    let trust = trust::plan(context, &mut plan);
    let configuration = configuration::plan(context, tls.as_ref(), &trust, &mut plan);
    service::plan(context, &configuration, &trust, &mut plan);
    admission::plan(context, tls.as_ref(), &mut plan);
    if context.config.has_image_service() {
        image_service::plan(context, tls.as_ref(), &mut plan);
    }
    Ok(plan)
}
