//! The table of controllers, and how changes in the management cluster reach them.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, ensure};
use futures::future::try_join_all;
use hostplane_engine::object::Fields;
use hostplane_engine::{Cluster, Controllers, Kind, Reconciler, Subject, Waker, Watch, kinds};
use hostplane_release::Profile;
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::context::{self, Context};
use crate::data_plane::DataPlane;
use crate::nodes::{KubeletVersions, NodeCount, Nodes};
use crate::openshift;
use crate::resources::Resources;
use crate::rotations::Rotations;
use crate::serving::ServingCertificates;

/// Adding a controller touches its own module and this list. An empty entry is one of OpenShift's.
const CHOICES: &[Choice] = &[
    Choice {
        name: "resources",
        parts: &[add::<Resources>, add::<DataPlane>, add::<Rotations>],
    },
    Choice {
        name: "kubelet-serving",
        parts: &[add::<ServingCertificates>],
    },
    Choice {
        name: "node",
        parts: &[add::<Nodes>, add::<KubeletVersions>],
    },
    Choice {
        name: "nodecount",
        parts: &[add::<NodeCount>],
    },
    Choice {
        name: "controller-manager-ca",
        parts: &[],
    },
    Choice {
        name: "drainer",
        parts: &[],
    },
    Choice {
        name: "hcpstatus",
        parts: &[],
    },
    Choice {
        name: "inplaceupgrader",
        parts: &[],
    },
    Choice {
        name: "machine",
        parts: &[],
    },
];

/// A controller that watches the guest, and has further input in the control plane's namespace.
pub trait GuestController: Reconciler {
    fn new(context: Arc<Context>) -> Self;

    /// The passes that are due because `object` in the management cluster came, changed or went.
    /// Of the HostedControlPlane, only a change of the spec is told, or of [`openshift::input`].
    fn affected_from_outside(
        context: &Context,
        kind: &'static Kind,
        object: &Value,
    ) -> Vec<Subject>;

    /// Without one, it shares the cache [`Context::guest`].
    fn own_cache(_: &Context) -> Option<OwnCache> {
        None
    }
}

/// The cluster that one controller's passes get. Its watches, of which it needs one at least, neither
/// widen nor hold up those of others.
pub struct OwnCache {
    pub cluster: Cluster,
    pub only_namespace: Option<String>,
}

/// The passes of a controller whose one subject is the whole guest.
pub fn whole_guest(is_affected: bool) -> Vec<Subject> {
    is_affected.then(Subject::default).into_iter().collect()
}

/// A word of `--controllers`.
pub struct Choice {
    pub name: &'static str,
    pub parts: &'static [Part],
}

/// [`add`], for some controller.
pub type Part = fn(&Arc<Context>, &mut Inside) -> Listener;

/// Both profiles take the same words.
pub fn check(names: Option<&[String]>) -> anyhow::Result<()> {
    let Some(names) = names else { return Ok(()) };
    ensure!(
        names.iter().any(|name| !name.is_empty()),
        "--controllers: at least one is required"
    );
    for name in names {
        CHOICES
            .iter()
            .find(|choice| choice.name == name)
            .with_context(|| {
                let known: Vec<_> = CHOICES.iter().map(|choice| choice.name).collect();
                format!("--controllers: {name:?} is none of {}", known.join(", "))
            })?;
    }
    Ok(())
}

pub fn parts_of(choices: &[Choice], is_chosen: impl Fn(&str) -> bool) -> Vec<Part> {
    choices
        .iter()
        .filter(|choice| is_chosen(choice.name))
        .flat_map(|choice| choice.parts)
        .copied()
        .collect()
}

pub struct Listener {
    waker: Waker,
    affected: fn(&Context, &'static Kind, &Value) -> Vec<Subject>,
}

/// The guest's controllers.
pub struct Inside {
    sharing: Controllers,
    apart: Vec<(Controllers, Option<String>)>,
}

impl Inside {
    pub async fn run(self) -> anyhow::Result<()> {
        let all = self.apart.into_iter().chain([(self.sharing, None)]);
        try_join_all(all.map(|(controllers, namespace)| controllers.run(namespace)))
            .await
            .map(drop)
    }
}

pub fn add<C: GuestController>(context: &Arc<Context>, inside: &mut Inside) -> Listener {
    let controller = C::new(context.clone());
    let waker = match C::own_cache(context) {
        None => inside.sharing.add(controller),
        Some(OwnCache {
            cluster,
            only_namespace,
        }) => {
            let mut alone = Controllers::new(Arc::new(cluster));
            let waker = alone.add(controller);
            inside.apart.push((alone, only_namespace));
            waker
        }
    };
    Listener {
        waker,
        affected: C::affected_from_outside,
    }
}

/// Watches the control plane's namespace for the guest's controllers. It has no pass of its own.
pub struct Relay {
    context: Arc<Context>,
    listeners: Vec<Listener>,
    /// What counts of the control plane, as last told.
    told: Mutex<Option<Value>>,
}

impl Relay {
    pub fn start(context: &Arc<Context>, names: Option<&[String]>) -> (Self, Inside) {
        let is_named = |word: &str| names.map(|names| names.iter().any(|name| name == word));
        let parts = match context.profile {
            Profile::Kubernetes => parts_of(CHOICES, |word| is_named(word).unwrap_or(true)),
            Profile::OpenShift => openshift::parts(context, is_named),
        };
        let mut inside = Inside {
            sharing: Controllers::new(context.guest.clone()),
            apart: Vec::new(),
        };
        let listeners = parts.iter().map(|add| add(context, &mut inside)).collect();
        (
            Self {
                context: context.clone(),
                listeners,
                told: Mutex::default(),
            },
            inside,
        )
    }

    pub fn has_listeners(&self) -> bool {
        !self.listeners.is_empty()
    }

    /// Our own report must not start the passes that lead to the next one.
    fn has_input_changed(&self) -> bool {
        let input = |object: Value| {
            let further =
                (self.context.profile == Profile::OpenShift).then(|| openshift::input(&object));
            json!([object.uid(), object["metadata"]["generation"], further])
        };
        let now = self.context.control_plane().map(input);
        std::mem::replace(&mut *self.told.lock(), now.clone()) != now
    }
}

impl Reconciler for Relay {
    const NAME: &'static str = "relay";

    fn watches(&self) -> Vec<Watch> {
        let always = [kinds::CONTROL_PLANE, kinds::CONFIG_MAP, kinds::SECRET].map(Watch::all);
        let further = if self.context.profile == Profile::OpenShift {
            openshift::WATCHES
        } else {
            &[]
        };
        [&always, further, &[Watch::optional(kinds::MACHINE)]].concat()
    }

    fn affected(&self, _: &Cluster, changed: &hostplane_engine::Live) -> Vec<Subject> {
        let kind = changed.kind();
        let object = changed.json();
        let is_other = |object| context::profile(&object) != Some(self.context.profile);
        if kind == kinds::CONTROL_PLANE
            && self
                .context
                .control_plane_of_any_profile()
                .is_some_and(is_other)
        {
            self.context.profile_changed.notify_one();
        } else if kind != kinds::CONTROL_PLANE || self.has_input_changed() {
            for Listener { waker, affected } in &self.listeners {
                affected(&self.context, kind, object)
                    .into_iter()
                    .for_each(|subject| waker.wake(subject));
            }
        }
        Vec::new()
    }

    async fn reconcile(&self, _: &Cluster, _: &Subject) -> anyhow::Result<Option<Duration>> {
        Ok(None)
    }
}
