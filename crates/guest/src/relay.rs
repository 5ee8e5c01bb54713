//! How changes in the management cluster reach the guest's controllers.

use std::sync::Arc;
use std::time::Duration;

use futures::future::try_join_all;
use hostplane_api::ConditionStatus;
use hostplane_api::views::Labels;
use hostplane_engine::{Cluster, Controllers, Live, Reconciler, Subject, Waker, Watch, kinds};
use hostplane_release::Profile;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::Value;

use crate::context::{self, Context};
use crate::controller::{GuestController, OwnCache};
use crate::views::WithStatus;

/// [`add`], for some controller.
pub type Constructor = fn(&Arc<Context>, &mut GuestControllers) -> Listener;

pub struct Listener {
    waker: Waker,
    affected: fn(&Context, &Live) -> Vec<Subject>,
}

pub struct GuestControllers {
    sharing: Controllers,
    /// Each has a cache of its own, which may hold one namespace only.
    apart: Vec<(Controllers, Option<String>)>,
}

impl GuestControllers {
    pub async fn run(self) -> anyhow::Result<()> {
        let all = self.apart.into_iter().chain([(self.sharing, None)]);
        try_join_all(all.map(|(controllers, namespace)| controllers.run(namespace)))
            .await
            .map(drop)
    }
}

pub fn add<C: GuestController>(context: &Arc<Context>, inside: &mut GuestControllers) -> Listener {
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

/// What the controllers read of the control plane. The generation stands for its spec.
#[derive(Clone, Default, PartialEq)]
struct Input {
    uid: String,
    generation: Option<i64>,
    annotations: Labels,
    labels: Labels,
    status: InputStatus,
    is_scaled_down: Option<ConditionStatus>,
}

#[derive(Clone, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct InputStatus {
    control_plane_endpoint: Value,
    platform: Value,
}

impl Input {
    fn of(object: &Live, profile: Profile) -> Self {
        let spec = Self {
            uid: object.uid().into(),
            generation: object.generation(),
            ..Self::default()
        };
        match profile {
            Profile::Kubernetes => spec,
            Profile::OpenShift => Self {
                annotations: object.annotations(),
                labels: object.labels(),
                status: object.view::<WithStatus<_>>().status,
                is_scaled_down: object
                    .condition("CVOScaledDown")
                    .map(|condition| condition.status),
                ..spec
            },
        }
    }
}

/// Watches the control plane's namespace for the guest's controllers. It has no pass of its own.
pub struct Relay {
    context: Arc<Context>,
    listeners: Vec<Listener>,
    told: Mutex<Option<Input>>,
}

impl Relay {
    pub fn start(context: &Arc<Context>, controllers: &[Constructor]) -> (Self, GuestControllers) {
        let mut inside = GuestControllers {
            sharing: Controllers::new(context.guest.clone()),
            apart: Vec::new(),
        };
        let listeners = controllers
            .iter()
            .map(|add| add(context, &mut inside))
            .collect();
        let relay = Self {
            context: context.clone(),
            listeners,
            told: Mutex::default(),
        };
        (relay, inside)
    }

    pub fn has_listeners(&self) -> bool {
        !self.listeners.is_empty()
    }

    /// Our own report must not start the passes that lead to the next one.
    fn has_input_changed(&self) -> bool {
        let control_plane = self.context.control_plane();
        let now = control_plane.map(|object| Input::of(&object, self.context.profile));
        std::mem::replace(&mut *self.told.lock(), now.clone()) != now
    }

    fn has_profile_changed(&self) -> bool {
        let control_plane = self.context.control_plane_of_any_profile();
        control_plane.is_some_and(|object| context::profile(&object) != Some(self.context.profile))
    }
}

impl Reconciler for Relay {
    const NAME: &'static str = "relay";

    fn watches(&self) -> Vec<Watch> {
        let mut all =
            Vec::from([kinds::CONTROL_PLANE, kinds::CONFIG_MAP, kinds::SECRET].map(Watch::all));
        all.push(Watch::optional(kinds::MACHINE));
        if self.context.profile == Profile::OpenShift {
            all.extend([kinds::SERVICE, kinds::DEPLOYMENT].map(Watch::all));
            all.push(Watch::optional(kinds::MACHINE_SET));
        }
        all
    }

    fn affected(&self, _: &Cluster, changed: &Live) -> Vec<Subject> {
        let is_control_plane = changed.kind() == kinds::CONTROL_PLANE;
        if is_control_plane && self.has_profile_changed() {
            self.context.profile_changed.notify_one();
        } else if !is_control_plane || self.has_input_changed() {
            for Listener { waker, affected } in &self.listeners {
                for subject in affected(&self.context, changed) {
                    waker.wake(subject);
                }
            }
        }
        Vec::new()
    }

    async fn reconcile(&self, _: &Cluster, _: &Subject) -> anyhow::Result<Option<Duration>> {
        Ok(None)
    }
}
