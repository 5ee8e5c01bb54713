//! The labels, placement and replicas that every workload gets.

use std::collections::{BTreeMap, BTreeSet};

use hostplane_api::hypershift;
use hostplane_control_plane::annotations::RESTART_DATE;
use hostplane_control_plane::placement::{self, Placement};
use hostplane_control_plane::{COMPONENT_LABEL, MANAGED_BY};
use hostplane_engine::{CONFIG_HASH, Manifest, Mount, kinds};
use hostplane_objects::{self as objects, LabelSelector, Pod, Volume};

use super::{Controller, KUBECONFIG_VOLUME, Priority, Strategy, Workload, running};
use crate::component::Parts;
use crate::{pki, spelling};

/// The first changes whenever a customer's signer does, and the second with the Services.
const RELOADED: [&str; 2] = ["client-ca", crate::components::api_server::DIRECT_HOSTS];

impl Parts {
    pub fn workload(&mut self, mut workload: Workload) {
        if let Some(account) = workload.guest_account {
            let secret = format!("{}-{KUBECONFIG_VOLUME}", self.name);
            pki::add_account_kubeconfig(workload.cx, self, &secret, account);
            workload
                .volumes
                .push(Volume::secret(&secret).named(KUBECONFIG_VOLUME));
        }
        self.add(workload.finish(self.name.0));
    }
}

impl Workload<'_> {
    fn finish(mut self, name: &str) -> Manifest {
        let live = self
            .cx
            .live
            .get::<running::Workload>(&self.controller.kind().named(name));
        let live = live.unwrap_or_default().into_view();
        if self.selector.is_empty() {
            self.selector.push(("app", name.into()));
        }
        let selector = self.selector(&live);
        let labels = self.pod_labels(name, &selector);
        let volumes = self.all_volumes();

        let mut pod = self.filled_pod(name, live.pod(), &volumes);
        self.place(&mut pod, &labels);
        pod.metadata.labels = Some(labels);
        let mut pod = self.annotated(pod, &volumes);
        spelling::keep_order(&mut pod.spec, live.pod());

        let sources: BTreeSet<_> = volumes.iter().flat_map(Volume::sources).collect();
        let mounts = sources.into_iter().map(|source| Mount {
            reloaded: source.kind == kinds::CONFIG_MAP && RELOADED.contains(&&*source.name),
            source,
        });
        let object = self.around(name, pod, selector).set(self.fields);
        Manifest {
            mounts: mounts.collect(),
            ..object.label(MANAGED_BY.0, MANAGED_BY.1)
        }
    }

    /// Before `debug-deployments` is applied.
    pub fn wanted_replicas(&self) -> u8 {
        self.replicas
            .unwrap_or_else(|| replicas(self.cx, self.priority, self.serves_requests))
    }

    /// A selector cannot be changed, so an older one stays. That of a Job is Kubernetes' own.
    fn selector(&self, live: &running::Workload) -> LabelSelector {
        let is_ours = matches!(
            self.controller,
            Controller::Deployment(_) | Controller::StatefulSet(_)
        );
        let older = live.spec.selector.clone().filter(|_| is_ours);
        older.unwrap_or_else(|| LabelSelector {
            match_labels: Some(self.selecting_labels().collect()),
            match_expressions: None,
        })
    }

    fn selecting_labels(&self) -> impl Iterator<Item = (String, String)> {
        self.selector
            .iter()
            .map(|(key, value)| ((*key).into(), value.clone()))
    }

    fn pod_labels(&self, name: &str, selector: &LabelSelector) -> BTreeMap<String, String> {
        let mut labels = self.cx.spec.labels.clone();
        labels.extend(self.pod.metadata.labels.clone().unwrap_or_default());
        labels.extend(self.selecting_labels());
        labels.extend(selector.match_labels.clone().unwrap_or_default());
        let own = [
            Some((COMPONENT_LABEL, name)),
            Some((placement::CONTROL_PLANE_LABEL, self.cx.namespace)),
            self.reaches_management
                .then_some((hypershift!("need-management-kas-access"), "true")),
            self.serves_requests
                .then_some((placement::REQUEST_SERVING_LABEL, "true")),
        ];
        labels.extend(
            own.into_iter()
                .flatten()
                .map(|(key, value)| (key.into(), value.into())),
        );
        labels
    }

    fn place(&self, pod: &mut Pod, labels: &BTreeMap<String, String>) {
        let cx = self.cx;
        let placement = Placement {
            namespace: cx.namespace,
            spec: &cx.spec,
            annotations: &cx.annotations,
            serves_requests: self.serves_requests,
            spread: (self.is_spread && self.wanted_replicas() > 1)
                .then_some(([placement::ZONE, placement::HOST], labels)),
        };
        pod.spec.tolerations = Some(placement.tolerations());
        pod.spec.affinity = Some(placement.affinity());
        if !cx.spec.node_selector.is_empty() {
            pod.spec.node_selector = Some(cx.spec.node_selector.clone());
        }
    }

    fn annotated(&self, pod: Pod, volumes: &[Volume]) -> Pod {
        let is_local =
            |volume: &&Volume| volume.spec.empty_dir.is_some() || volume.spec.host_path.is_some();
        let local: Vec<_> = volumes.iter().filter(is_local).map(Volume::name).collect();
        pod.annotate(hypershift!("release-image"), self.cx.release_image())
            .annotate(
                "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes",
                &local.join(","),
            )
            .annotate(CONFIG_HASH, "")
            .with(&self.cx.annotations.restart_date, |pod, date| {
                pod.annotate(RESTART_DATE, date)
            })
    }

    /// The object that runs the pod.
    fn around(&self, name: &str, pod: Pod, selector: LabelSelector) -> Manifest {
        let is_debugged = self.cx.annotations.debugged.contains(name);
        let replicas = if is_debugged {
            0
        } else {
            self.wanted_replicas()
        };
        match &self.controller {
            Controller::Deployment(strategy) => {
                let deployment = objects::Workload::deployment(name, pod)
                    .replicas(replicas.into())
                    .change(|spec| {
                        spec.selector = selector;
                        spec.revision_history_limit = Some(2);
                    });
                let deployment = match *strategy {
                    _ if replicas > 1 => {
                        let (surge, unavailable) =
                            placement::surge_and_unavailable(replicas, self.serves_requests);
                        deployment.rolling(u16::from(surge), u16::from(unavailable))
                    }
                    Strategy::Rolling { surge, unavailable } => {
                        deployment.rolling(surge, unavailable)
                    }
                    Strategy::Recreate => deployment.recreate(),
                    Strategy::Unset => deployment,
                };
                deployment.finish()
            }
            Controller::StatefulSet(fields) => objects::Workload::stateful_set(name, pod)
                .replicas(replicas.into())
                .change(|spec| spec.selector = selector)
                .finish()
                .set(fields.clone()),
            Controller::Job { backoff_limit } => objects::Workload::job(name, pod)
                .change(|spec| spec.backoff_limit = Some(*backoff_limit))
                .finish(),
            Controller::CronJob { schedule } => {
                objects::Workload::cron_job(name, schedule, pod).finish()
            }
        }
    }
}

/// How many replicas a workload has unless it says otherwise.
pub fn replicas(config: &crate::config::Config, priority: Priority, serves_requests: bool) -> u8 {
    let has_dedicated_nodes = serves_requests && config.annotations.dedicated_request_serving;
    match config.is_highly_available() {
        false => 1,
        true if has_dedicated_nodes || priority == Priority::ControlPlane => 2,
        true => 3,
    }
}
