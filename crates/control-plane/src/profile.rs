//! What the controller asks of a profile.

use std::time::Duration;

use hostplane_api::FieldError;
use hostplane_api::component::Resource;
use hostplane_api::control_plane::{Endpoint, Release};
use hostplane_engine::conditions::Finding;
use hostplane_engine::{
    Blocked, Component, ComponentName, Live, Namespace, ObjectId, Outcomes, Watch,
};

use crate::Settings;
use crate::controller::components::Workloads;
use crate::controller::report::Report;

/// One sort of control plane. The methods from [`Self::plan`] to [`Self::conclude`] stand in the
/// order in which a pass calls them.
pub trait Profile: Send + Sync + 'static {
    /// What the later steps of a pass need to know of its plan.
    type Context: Send + Sync;

    /// A ControlPlaneComponent is also the list from which a component's objects are pruned. It
    /// then changes only once they are.
    const PRUNES_BY_RECORDS: bool = false;
    /// A pass that creates objects leaves good news in the ControlPlaneComponents to the next one,
    /// which follows at once. With dozens of components, that saves a quarter of a start's requests.
    const DEFERS_GOOD_NEWS: bool = false;
    /// Workloads of other operators in the namespace that count towards Degraded too.
    const FOREIGN_WORKLOADS: &'static [ComponentName] = &[];

    fn settings(&self) -> &Settings;

    /// All that can have a workload, and so a ControlPlaneComponent.
    fn components(&self) -> Vec<ComponentName>;

    /// Beyond those that every profile has.
    fn watches(&self) -> Vec<Watch> {
        Vec::new()
    }

    /// An error with the cause `Invalid` goes into the status, and any other fails the pass. While
    /// `is_paused`, it must write no object.
    fn plan(
        &self,
        report: &mut Report<'_>,
        is_paused: bool,
    ) -> impl Future<Output = Result<Plan<Self::Context>, Blocked>> + Send;

    /// It may hold components back.
    fn before_apply(
        &self,
        _report: &mut Report<'_>,
        _plan: &mut Plan<Self::Context>,
    ) -> impl Future<Output = anyhow::Result<()>> + Send {
        async { Ok(()) }
    }

    fn after_apply(&self, _report: &Report<'_>) -> impl Future<Output = anyhow::Result<()>> + Send {
        async { Ok(()) }
    }

    /// The version and the rollout. There are no `outcomes` if the plan was not applied.
    fn report_progress(
        &self,
        _report: &mut Report<'_>,
        _plan: &Plan<Self::Context>,
        _workloads: &Workloads,
        _outcomes: Option<&Outcomes>,
    ) {
    }

    /// The endpoint and the kubeconfigs. Without a plan, they stay as they were.
    fn report_addresses(
        &self,
        _report: &mut Report<'_>,
        _plan: Option<&Plan<Self::Context>>,
        _outcomes: Option<&Outcomes>,
    ) -> impl Future<Output = FrontDoor> + Send {
        async { FrontDoor::default() }
    }

    /// The last word on the conditions, such as that a cluster without replicas is not Available.
    fn conclude(&self, _report: &mut Report<'_>, _is_applied: bool) {}

    /// After a plan was applied, and with the conditions as they are about to be written: notes on
    /// the object which requests have been carried out.
    fn record_requests(
        &self,
        _report: &mut Report<'_>,
        _plan: &Plan<Self::Context>,
    ) -> impl Future<Output = anyhow::Result<()>> + Send {
        async { Ok(()) }
    }

    /// In place of a pass, where the namespace has no control plane to run.
    fn tidy(&self, _namespace: Namespace<'_>) -> impl Future<Output = anyhow::Result<()>> + Send {
        async { Ok(()) }
    }

    /// One step of what must happen before a deleted control plane goes. It returns when to take
    /// the next one, or `None` once there is none.
    fn prepare_deletion(
        &self,
        _namespace: Namespace<'_>,
        _object: &Live,
    ) -> impl Future<Output = anyhow::Result<Option<Duration>>> + Send {
        async { Ok(None) }
    }

    /// For a healthy control plane in which nothing has changed for `rested`: what to probe in
    /// place of a pass. `None` if something may have fallen due.
    fn while_resting(
        &self,
        _namespace: Namespace<'_>,
        _object: &Live,
        _rested: Duration,
    ) -> Option<FrontDoor> {
        None
    }
}

/// What one pass is to bring about.
pub struct Plan<C> {
    pub components: Vec<Component>,
    /// One for each component that has a workload.
    pub records: Vec<Record>,
    /// The components whose ControlPlaneComponent is to go.
    pub retired: Vec<ComponentName>,
    /// `None` while it cannot be read.
    pub release: Option<Release>,
    /// For ValidReleaseInfo. A plan may go on without a part of its release.
    pub release_fault: Option<Blocked>,
    /// False for a plan that only serves to report.
    pub is_applicable: bool,
    /// Settings that have no effect.
    pub unused: Vec<FieldError>,
    /// Further conditions, set once the plan is applied.
    pub findings: Vec<(&'static str, Finding)>,
    /// The longest time until the next pass, where that may be shorter than usual.
    pub recheck: Option<Duration>,
    pub context: C,
}

impl<C> Plan<C> {
    pub fn new(components: Vec<Component>, context: C) -> Self {
        Self {
            components,
            records: Vec::new(),
            retired: Vec::new(),
            release: None,
            release_fault: None,
            is_applicable: true,
            unused: Vec::new(),
            findings: Vec::new(),
            recheck: None,
            context,
        }
    }
}

/// What the plan says of one component.
pub struct Record {
    pub name: ComponentName,
    /// `None` leaves the list as it is.
    pub resources: Option<Vec<Resource>>,
    /// It is an operator, and the workloads that it made are not rolled out.
    pub awaited_operands: Option<String>,
}

impl Record {
    pub fn new<'a>(name: ComponentName, objects: impl Iterator<Item = &'a ObjectId>) -> Self {
        let resource = |id: &ObjectId| Resource {
            group: id.kind.group.into(),
            kind: id.kind.name.into(),
            name: id.name.clone(),
        };
        Self {
            name,
            resources: Some(objects.map(resource).collect()),
            awaited_operands: None,
        }
    }
}

/// Where clients reach the API server, as far as the operator can try it.
#[derive(Default)]
pub struct FrontDoor {
    pub endpoint: Option<Endpoint>,
    /// The name that somebody has to put into DNS.
    pub dns_name: Option<String>,
    /// The Route that leads there, until somebody else's router admits it.
    pub unadmitted: Option<ObjectId>,
}
