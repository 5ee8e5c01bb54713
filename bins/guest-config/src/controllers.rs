//! The table of controllers, and how changes in the management cluster reach them.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, ensure};
use hostplane_reconcile::object::Fields;
use hostplane_reconcile::{Cluster, Controllers, Kind, Reconciler, Subject, Waker, Watch, kinds};
use parking_lot::Mutex;
use serde_json::Value;

use crate::context::Context;
use crate::data_plane::DataPlane;
use crate::nodes::{NodeCount, Nodes};
use crate::resources::Resources;
use crate::serving::ServingCertificates;

/// Adding a controller touches its own module and this list. An empty entry is one of OpenShift's.
const CHOICES: &[Choice] = &[
    Choice { name: "resources", parts: &[add::<Resources>, add::<DataPlane>] },
    Choice { name: "kubelet-serving", parts: &[add::<ServingCertificates>] },
    Choice { name: "node", parts: &[add::<Nodes>] },
    Choice { name: "nodecount", parts: &[add::<NodeCount>] },
    Choice { name: "controller-manager-ca", parts: &[] },
    Choice { name: "drainer", parts: &[] },
    Choice { name: "hcpstatus", parts: &[] },
    Choice { name: "inplaceupgrader", parts: &[] },
    Choice { name: "machine", parts: &[] },
];

/// A controller that watches the guest, and has further input in the control plane's namespace.
pub trait GuestController: Reconciler {
    fn new(context: Arc<Context>) -> Self;

    /// The passes that are due because `object` in the management cluster came, changed or went.
    /// Of the HostedControlPlane, only a change of the spec is told.
    fn affected_from_outside(context: &Context, kind: &'static Kind, object: &Value) -> Vec<Subject>;
}

/// The passes of a controller whose one subject is the whole guest.
pub fn whole_guest(is_affected: bool) -> Vec<Subject> {
    is_affected.then(Subject::default).into_iter().collect()
}

/// A word of `--controllers`.
pub struct Choice {
    name: &'static str,
    parts: &'static [fn(&Arc<Context>, &mut Controllers) -> Listener],
}

pub fn choose(names: Option<&[String]>) -> anyhow::Result<Vec<&'static Choice>> {
    let Some(names) = names else { return Ok(CHOICES.iter().collect()) };
    ensure!(names.iter().any(|name| !name.is_empty()), "--controllers: at least one is required");
    for name in names {
        CHOICES.iter().find(|choice| choice.name == name).with_context(|| {
            let known: Vec<_> = CHOICES.iter().map(|choice| choice.name).collect();
            format!("--controllers: {name:?} is none of {}", known.join(", "))
        })?;
    }
    Ok(CHOICES.iter().filter(|choice| names.iter().any(|name| name == choice.name)).collect())
}

struct Listener {
    waker: Waker,
    affected: fn(&Context, &'static Kind, &Value) -> Vec<Subject>,
}

fn add<C: GuestController>(context: &Arc<Context>, controllers: &mut Controllers) -> Listener {
    Listener { waker: controllers.add(C::new(context.clone())), affected: C::affected_from_outside }
}

/// Watches the control plane's namespace for the guest's controllers. It has no pass of its own.
pub struct Relay {
    context: Arc<Context>,
    listeners: Vec<Listener>,
    /// The control plane's UID and generation, as last told.
    told: Mutex<Option<(String, u64)>>,
}

impl Relay {
    pub fn start(context: &Arc<Context>, chosen: &[&Choice], guest: &mut Controllers) -> Self {
        let listeners =
            chosen.iter().flat_map(|choice| choice.parts).map(|add| add(context, guest)).collect();
        Self { context: context.clone(), listeners, told: Mutex::default() }
    }

    pub fn has_listeners(&self) -> bool {
        !self.listeners.is_empty()
    }

    /// Our own report must not start the passes that lead to the next one.
    fn has_spec_changed(&self) -> bool {
        let version = |object: Value| (object.uid().to_owned(), object["metadata"]["generation"].count());
        let now = self.context.control_plane().map(version);
        std::mem::replace(&mut *self.told.lock(), now.clone()) != now
    }
}

impl Reconciler for Relay {
    const NAME: &'static str = "relay";

    fn watches(&self) -> Vec<Watch> {
        let always = [kinds::CONTROL_PLANE, kinds::CONFIG_MAP, kinds::SECRET].map(Watch::all);
        always.into_iter().chain([Watch::optional(kinds::MACHINE)]).collect()
    }

    fn affected(&self, _: &Cluster, kind: &'static Kind, object: &Value) -> Vec<Subject> {
        if kind != kinds::CONTROL_PLANE || self.has_spec_changed() {
            for Listener { waker, affected } in &self.listeners {
                affected(&self.context, kind, object).into_iter().for_each(|subject| waker.wake(subject));
            }
        }
        Vec::new()
    }

    async fn reconcile(&self, _: &Cluster, _: &Subject) -> anyhow::Result<Option<Duration>> {
        Ok(None)
    }
}
