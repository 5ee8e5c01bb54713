//! Keeps the objects of a Kubernetes guest as its plan has them.

use std::sync::Arc;
use std::time::Duration;

use hostplane_api::upkeep::rotated;
use hostplane_api::workers::ClusterSettings;
use hostplane_control_plane::certificates::METRICS_SERVER;
use hostplane_engine::conditions::Finding;
use hostplane_engine::{
    Cluster, Component, Live, Outcome, Pass, Patch, Reconciler, Subject, Watch, joined, kinds,
};

use super::plan;
use crate::api_addresses::Resolved;
use crate::configured;
use crate::context::{Context, Permit, service_networks};
use crate::controller::{GuestController, whole_guest};
use crate::names::{AGENT, AGENT_BUNDLE, MANAGED, MANAGED_SELECTOR, SYSTEM_NAMESPACE};
use crate::views::ClusterSpec;

pub struct Resources(Arc<Context>);

impl GuestController for Resources {
    fn new(context: Arc<Context>) -> Self {
        Self(context)
    }

    fn affected_from_outside(_: &Context, changed: &Live) -> Vec<Subject> {
        let inputs = [
            ClusterSettings::CONFIG_MAP,
            AGENT,
            AGENT_BUNDLE,
            METRICS_SERVER.secret,
            rotated::CONFIG_MAP,
        ];
        whole_guest(changed.kind() == kinds::CONTROL_PLANE || inputs.contains(&changed.name()))
    }
}

impl Reconciler for Resources {
    const NAME: &'static str = "resources";

    fn watches(&self) -> Vec<Watch> {
        use kinds::{
            CLUSTER_ROLE, CLUSTER_ROLE_BINDING, DAEMON_SET, DEPLOYMENT, DISRUPTION_BUDGET,
        };
        use kinds::{CONFIG_MAP, ENDPOINT_SLICE, ENDPOINTS, SECRET, SERVICE, SERVICE_ACCOUNT};
        let access = [CLUSTER_ROLE, CLUSTER_ROLE_BINDING, SERVICE_ACCOUNT];
        let workloads = [
            CONFIG_MAP,
            SECRET,
            DAEMON_SET,
            DEPLOYMENT,
            DISRUPTION_BUDGET,
        ];
        let all = access
            .into_iter()
            .chain(workloads)
            .chain([kinds::ADMISSION_POLICY, kinds::ADMISSION_POLICY_BINDING])
            .chain([kinds::API_SERVICE, kinds::ROLE_BINDING])
            .chain([SERVICE, ENDPOINTS, ENDPOINT_SLICE]);
        all.map(|kind| Watch::labelled(kind, MANAGED_SELECTOR))
            .collect()
    }

    fn affected(&self, _: &Cluster, _: &Live) -> Vec<Subject> {
        whole_guest(true)
    }

    async fn reconcile(&self, _: &Cluster, _: &Subject) -> anyhow::Result<Option<Duration>> {
        let control_plane = match self.0.permit() {
            Permit::Granted(control_plane) => control_plane,
            Permit::Withheld(until) => return Ok(until),
        };
        let parts = self.converge(&control_plane).await;
        let parts = parts.unwrap_or_else(|error| vec![configured::error(&error)]);
        self.0.status.report_survey(Self::NAME, parts)?;
        Ok(Some(self.0.api_addresses.next_lookup().await))
    }
}

impl Resources {
    /// Returns its parts of the condition `GuestConfigured`.
    async fn converge(&self, control_plane: &Live) -> anyhow::Result<Vec<Finding>> {
        let Some(settings) = self.0.cluster_settings()? else {
            let message = format!("waiting for ConfigMap {}", ClusterSettings::CONFIG_MAP);
            return Ok(vec![configured::waiting(message)]);
        };
        let is_ipv4 = service_networks(control_plane)?
            .first()
            .is_none_or(|range| range.addr().is_ipv4());
        let release_image = ClusterSpec::of(control_plane).release_image;
        let live = self.0.guest.namespace(SYSTEM_NAMESPACE);
        let system = plan::system(&settings, &release_image, &self.0.home(), &live);
        let mut parts = self.apply(SYSTEM_NAMESPACE, system).await;

        // Last, because a name server may be slow.
        let resolved = match settings.api_server_is_routed {
            true => Resolved::default(),
            false => self.0.api_addresses.of(&settings.api_server.host).await,
        };
        let (component, obstacle) = plan::endpoints(&settings, &resolved, is_ipv4);
        parts.extend(self.apply("default", vec![component]).await);
        *self.0.applied.lock() = parts.iter().all(Finding::holds).then_some(settings);
        parts.extend(obstacle);
        Ok(parts)
    }

    async fn apply(&self, namespace: &str, mut components: Vec<Component>) -> Vec<Finding> {
        for manifest in components.iter_mut().flat_map(Component::manifests_mut) {
            manifest.merge(Patch::new().label(MANAGED, "true"));
        }
        let pass = Pass {
            report_drift: self.0.report_drift,
            ..Pass::new(self.0.guest.namespace(namespace), None)
        };
        let part = |(name, outcome): (_, &Outcome)| match outcome {
            Outcome::Ready => None,
            Outcome::RollingOut => Some(configured::note(format!("{name} waits for its pods"))),
            Outcome::Blocked(failures) => Some(match outcome.awaited() {
                Some(awaited) => configured::waiting(format!("{name} waits for {awaited}")),
                None => configured::failed(joined(failures)),
            }),
        };
        pass.run(&components)
            .await
            .iter()
            .filter_map(part)
            .collect()
    }
}
