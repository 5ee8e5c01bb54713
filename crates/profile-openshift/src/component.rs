//! How a component is declared, and what its plan consists of.

use std::fmt::Display;

use hostplane_engine::conditions::Finding;
use hostplane_engine::{Blocked, ComponentName, Desired, Object, ObjectId};

use crate::components::api_server;
use crate::config::Config;
use crate::context::Context;

/// An error holds up the component and its dependents, and stands in their conditions.
pub type Planned = anyhow::Result<()>;

/// Keys, addresses and settings that pods rest on. They need no release, and have no ControlPlaneComponent.
pub struct Prerequisite {
    pub name: ComponentName,
    pub needs: &'static [ComponentName],
    pub plan: fn(&Config, &mut Parts) -> Planned,
}

/// A workload and what belongs to it. Whatever it had and no longer plans is pruned.
pub struct Declaration {
    pub name: ComponentName,
    /// One that is switched off is not waited for.
    pub needs: &'static [ComponentName],
    pub is_enabled: fn(&Config) -> bool,
    pub plan: fn(&Context, &mut Parts) -> Planned,
}

impl Declaration {
    /// One that every cluster has, and that waits for the API server.
    pub const fn new(name: &'static str, plan: fn(&Context, &mut Parts) -> Planned) -> Self {
        Self {
            name: ComponentName(name),
            needs: &[api_server::NAME],
            is_enabled: |_| true,
            plan,
        }
    }

    /// It waits for these instead.
    pub const fn after(self, needs: &'static [ComponentName]) -> Self {
        Self { needs, ..self }
    }

    pub const fn only_if(self, is_enabled: fn(&Config) -> bool) -> Self {
        Self { is_enabled, ..self }
    }
}

/// What a plan fills in. `objects/` and `workload/` have the methods for the usual kinds.
pub struct Parts {
    pub name: ComponentName,
    /// In the order of writing, except that the workload goes last.
    pub objects: Vec<Object>,
    /// Deleted if the HostedControlPlane owns them. A [`Declaration`] seldom needs it.
    pub unwanted: Vec<ObjectId>,
    /// Taken after the objects are written.
    pub actions: Vec<Desired>,
    /// Conditions of the HostedControlPlane. They are set even if the plan then fails or waits.
    pub findings: Vec<(&'static str, Finding)>,
    /// The component is an operator, and the workloads that it made are not rolled out.
    pub awaited_operands: Option<String>,
}

impl Parts {
    pub fn new(name: ComponentName) -> Self {
        Self {
            name,
            objects: Vec::new(),
            unwanted: Vec::new(),
            actions: Vec::new(),
            findings: Vec::new(),
            awaited_operands: None,
        }
    }

    pub fn add(&mut self, object: impl Into<Object>) {
        self.objects.push(object.into());
    }
}

/// `what` completes "waiting for ...".
pub fn waiting(what: impl Display) -> anyhow::Error {
    Blocked::waiting(what).into()
}
