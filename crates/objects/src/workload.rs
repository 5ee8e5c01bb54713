//! What runs pods, and what limits their eviction.

use hostplane_engine::{Kind, Manifest, Mount, kinds};
use k8s_openapi::api::policy::v1::PodDisruptionBudgetSpec;
use serde::Serialize;

use crate::apps::{self, DaemonSetSpec, DeploymentSpec, StatefulSetSpec};
use crate::batch::{CronJobSpec, JobSpec};
use crate::fields::{insert, manifest};
use crate::{LabelSelector, NumberOrText, ObjectMeta, Pod};

/// A Deployment, StatefulSet, DaemonSet, Job or CronJob, by the type of its spec.
///
/// `label` and `annotate` are for the object itself. Those of its pods belong to the [`Pod`].
pub struct Workload<S> {
    kind: &'static Kind,
    name: String,
    metadata: ObjectMeta,
    mounts: Vec<Mount>,
    pub spec: S,
}

impl<S: Serialize> Workload<S> {
    chain!(S);
    metadata!();

    /// The Secrets and ConfigMaps that its pods read. It waits for them, and a change of one that
    /// is not reloaded restarts the pods.
    pub fn reads(mut self, mounts: impl IntoIterator<Item = Mount>) -> Self {
        self.mounts.extend(mounts);
        self
    }

    pub fn finish(self) -> Manifest {
        Manifest {
            mounts: self.mounts,
            ..manifest(self.kind, &self.name, &self.metadata, &self.spec)
        }
    }

    fn new(kind: &'static Kind, name: &str, spec: S) -> Self {
        Self {
            kind,
            name: name.into(),
            metadata: ObjectMeta::default(),
            mounts: Vec::new(),
            spec,
        }
    }
}

macro_rules! select {
    () => {
        /// Gives its pods this label, and selects them by it.
        pub fn select(mut self, key: &str, value: &str) -> Self {
            insert(&mut self.spec.selector.match_labels, key, value);
            let pods = self.spec.template.metadata.get_or_insert_default();
            insert(&mut pods.labels, key, value);
            self
        }
    };
}

impl Workload<DeploymentSpec> {
    select!();

    pub fn deployment(name: &str, pod: Pod) -> Self {
        Self::new(kinds::DEPLOYMENT, name, DeploymentSpec::default())
            .change(|spec| spec.template = pod.template())
    }

    pub fn replicas(self, count: i32) -> Self {
        self.change(|spec| spec.replicas = Some(count))
    }

    /// The old pods end before the new ones start.
    pub fn recreate(self) -> Self {
        self.strategy("Recreate", None)
    }

    pub fn rolling(
        self,
        surge: impl Into<NumberOrText>,
        unavailable: impl Into<NumberOrText>,
    ) -> Self {
        let limits = apps::RollingUpdateDeployment {
            max_surge: Some(surge.into().0),
            max_unavailable: Some(unavailable.into().0),
        };
        self.strategy("RollingUpdate", Some(limits))
    }

    fn strategy(self, name: &str, rolling_update: Option<apps::RollingUpdateDeployment>) -> Self {
        let type_ = Some(name.into());
        self.change(|spec| {
            spec.strategy = Some(apps::DeploymentStrategy {
                type_,
                rolling_update,
            })
        })
    }
}

impl Workload<StatefulSetSpec> {
    select!();

    pub fn stateful_set(name: &str, pod: Pod) -> Self {
        Self::new(kinds::STATEFUL_SET, name, StatefulSetSpec::default())
            .change(|spec| spec.template = pod.template())
    }

    pub fn replicas(self, count: i32) -> Self {
        self.change(|spec| spec.replicas = Some(count))
    }

    /// The headless Service that gives each pod its name.
    pub fn service(self, name: &str) -> Self {
        self.change(|spec| spec.service_name = Some(name.into()))
    }

    /// A pod does not wait for the one before it to be ready.
    pub fn parallel(self) -> Self {
        self.change(|spec| spec.pod_management_policy = Some("Parallel".into()))
    }
}

impl Workload<DaemonSetSpec> {
    select!();

    pub fn daemon_set(name: &str, pod: Pod) -> Self {
        Self::new(kinds::DAEMON_SET, name, DaemonSetSpec::default())
            .change(|spec| spec.template = pod.template())
    }

    pub fn rolling(
        self,
        surge: Option<NumberOrText>,
        unavailable: impl Into<NumberOrText>,
    ) -> Self {
        let strategy = apps::DaemonSetUpdateStrategy {
            type_: Some("RollingUpdate".into()),
            rolling_update: Some(apps::RollingUpdateDaemonSet {
                max_surge: surge.map(|surge| surge.0),
                max_unavailable: Some(unavailable.into().0),
            }),
        };
        self.change(|spec| spec.update_strategy = Some(strategy))
    }
}

impl Workload<JobSpec> {
    pub fn job(name: &str, pod: Pod) -> Self {
        Self::new(kinds::JOB, name, JobSpec::default())
            .change(|spec| spec.template = pod.template())
    }
}

impl Workload<CronJobSpec> {
    pub fn cron_job(name: &str, schedule: &str, pod: Pod) -> Self {
        Self::new(kinds::CRON_JOB, name, CronJobSpec::default())
            .change(|spec| spec.schedule = schedule.into())
            .change_job(|job| job.template = pod.template())
    }

    /// For a field of the Jobs that it starts.
    pub fn change_job(self, change: impl FnOnce(&mut JobSpec)) -> Self {
        self.change(|spec| change(spec.job_template.spec.get_or_insert_default()))
    }
}

pub struct DisruptionBudget {
    name: String,
    spec: PodDisruptionBudgetSpec,
}

impl DisruptionBudget {
    chain!(PodDisruptionBudgetSpec);

    pub fn new(name: &str, pods: LabelSelector) -> Self {
        let spec = PodDisruptionBudgetSpec {
            selector: Some(pods),
            ..Default::default()
        };
        Self {
            name: name.into(),
            spec,
        }
    }

    pub fn max_unavailable(self, count: impl Into<NumberOrText>) -> Self {
        self.change(|spec| spec.max_unavailable = Some(count.into().0))
    }

    pub fn min_available(self, count: impl Into<NumberOrText>) -> Self {
        self.change(|spec| spec.min_available = Some(count.into().0))
    }

    /// A pod that is not ready may always be evicted, so that it holds up no drain.
    pub fn evicts_unhealthy(self) -> Self {
        self.change(|spec| spec.unhealthy_pod_eviction_policy = Some("AlwaysAllow".into()))
    }

    pub fn finish(self) -> Manifest {
        Manifest::with_spec(kinds::DISRUPTION_BUDGET, &self.name, &self.spec)
    }
}

into_object!(
    Workload<DeploymentSpec>,
    Workload<StatefulSetSpec>,
    Workload<DaemonSetSpec>,
    Workload<JobSpec>,
    Workload<CronJobSpec>,
    DisruptionBudget
);
