//! What every workload has in common.

use std::collections::{BTreeMap, BTreeSet};

use hostplane_api::hypershift;
use hostplane_control_plane::annotations::RESTART_DATE;
use hostplane_control_plane::placement::{self, Placement};
use hostplane_control_plane::{COMPONENT_LABEL, MANAGED_BY};
use hostplane_engine::object::{Fields, pod_template, pod_template_mut};
use hostplane_engine::{CONFIG_HASH, Manifest, Mount, kinds};
use serde_json::{Value, json};

use super::{Container, KUBECONFIG_VOLUME, Priority, Volume, Workload};
use crate::component::Parts;
use crate::pki;

/// Kubernetes wants a limit equal to the request of this resource.
const SWIFT_INTERFACE: &str = "aro.openshift.io/swift-nic";
/// The first changes whenever a customer's signer does, and the second with the Services.
const RELOADED: [&str; 2] = ["client-ca", crate::components::api_server::DIRECT_HOSTS];
/// Of an `emptyDir`: room for the largest snapshot.
const FOLDER_SIZE: &str = "20Gi";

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
        let live = self.cx.live.get(&self.kind.named(name)).unwrap_or_default();
        let replicas = self.wanted_replicas();
        let volumes = self.all_volumes();
        if self.selector.is_empty() {
            self.selector.push(("app", name.into()));
        }
        let selector: BTreeMap<_, _> = self.selector.iter().cloned().collect();
        // A selector cannot be changed, so the pods must keep the labels of an older one.
        let selector = live["spec"]
            .get("selector")
            .cloned()
            .unwrap_or_else(|| json!({ "matchLabels": selector }));
        let is_replicated = [kinds::DEPLOYMENT, kinds::STATEFUL_SET].contains(&self.kind);
        let labels = self.pod_labels(name, is_replicated.then_some(&selector));

        self.fill_pod(name, pod_template(self.kind, &live), &volumes);
        self.place(&labels, replicas);
        self.template["metadata"]["labels"] = json!(labels);
        self = self.annotated(&volumes);
        if is_replicated {
            let is_debugged = self.cx.annotations.debugged.contains(name);
            self = self.replicated(if is_debugged { 0 } else { replicas }, selector);
        }
        self = self.label_object(MANAGED_BY.0, MANAGED_BY.1);
        *pod_template_mut(self.kind, &mut self.body) = self.template;

        let sources: BTreeSet<_> = volumes.iter().flat_map(Volume::sources).collect();
        let mounts = sources.into_iter().map(|source| Mount {
            reloaded: source.kind == kinds::CONFIG_MAP && RELOADED.contains(&&*source.name),
            source,
        });
        Manifest {
            mounts: mounts.collect(),
            ..Manifest::new(self.kind, name, self.body)
        }
    }

    /// Before `debug-deployments` is applied.
    pub fn wanted_replicas(&self) -> u8 {
        self.replicas
            .unwrap_or_else(|| replicas(self.cx, self.priority, self.serves_requests))
    }

    fn all_volumes(&mut self) -> Vec<Volume> {
        let temporary = Volume::empty("tmp-dir");
        let mut volumes = Vec::<Volume>::new();
        let mounted = self
            .init_containers
            .iter()
            .chain(&self.containers)
            .flat_map(|container| &container.volumes);
        for volume in mounted
            .chain(&self.volumes)
            .chain([&temporary])
            .filter(|volume| volume.is_defined())
        {
            if volumes.iter().all(|earlier| earlier.name != volume.name) {
                volumes.push(volume.clone());
            }
        }
        let rank = |volume: &Volume| {
            self.volume_order
                .split_whitespace()
                .position(|name| name == volume.name)
        };
        volumes.sort_by_key(|volume| rank(volume).unwrap_or(usize::MAX));

        let with_temporary = |container: Container| {
            let has_own = container.body["volumeMounts"]
                .items()
                .iter()
                .any(|mount| mount["mountPath"] == "/tmp");
            container.when(!has_own, |container| {
                container.mount(temporary.clone(), "/tmp")
            })
        };
        self.containers = std::mem::take(&mut self.containers)
            .into_iter()
            .map(with_temporary)
            .collect();
        volumes
    }

    fn pod_labels(&self, name: &str, selector: Option<&Value>) -> BTreeMap<String, String> {
        let entries = |map: &Value| {
            let entries = map.as_object().into_iter().flatten();
            entries
                .map(|(key, value)| (key.clone(), value.text().to_owned()))
                .collect::<Vec<_>>()
        };
        let mut labels = self.cx.spec.labels.clone();
        labels.extend(entries(&self.template["metadata"]["labels"]));
        labels.extend(
            self.selector
                .iter()
                .map(|(key, value)| ((*key).into(), value.clone())),
        );
        labels.extend(
            selector
                .into_iter()
                .flat_map(|selector| entries(&selector["matchLabels"])),
        );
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

    fn fill_pod(&mut self, name: &str, live: &Value, volumes: &[Volume]) {
        let cx = self.cx;
        let finished = |container: &Container, is_init: bool| {
            let mut body = container.body.clone();
            body["imagePullPolicy"] = "IfNotPresent".into();
            body["terminationMessagePolicy"] = "FallbackToLogsOnError".into();
            if !is_init {
                body["securityContext"]["readOnlyRootFilesystem"] = true.into();
                // Administrators and autoscalers tune these in place.
                let mut running = live["spec"]["containers"].items().iter();
                if let Some(running) = running.find(|running| running["name"] == body["name"]) {
                    body["resources"] = running["resources"].clone();
                }
            }
            let overrides = cx
                .annotations
                .requests
                .get(&(name.into(), body["name"].text().into()));
            for (resource, amount) in overrides.into_iter().flatten() {
                body["resources"]["requests"][resource] = amount.as_str().into();
                if resource == SWIFT_INTERFACE {
                    body["resources"]["limits"][resource] = amount.as_str().into();
                }
            }
            body
        };
        let pod = &mut self.template["spec"];
        pod["containers"] = self
            .containers
            .iter()
            .map(|container| finished(container, false))
            .collect();
        if !self.init_containers.is_empty() {
            pod["initContainers"] = self
                .init_containers
                .iter()
                .map(|container| finished(container, true))
                .collect();
        }
        pod["volumes"] = volumes.iter().map(Volume::to_json).collect();
        cx.annotations.memory_limits.apply(pod, FOLDER_SIZE);
        pod["automountServiceAccountToken"] = (pod["automountServiceAccountToken"] == true).into();
        pod["priorityClassName"] = self.priority.class(&cx.annotations).into();
        if let Some(user) = cx.settings.run_as_user {
            pod["securityContext"] = json!({ "runAsUser": user });
            if self.kind == kinds::STATEFUL_SET {
                pod["securityContext"]["fsGroup"] = user.into();
            }
        }
    }

    fn place(&mut self, labels: &BTreeMap<String, String>, replicas: u8) {
        let cx = self.cx;
        let placement = Placement {
            namespace: cx.namespace,
            spec: &cx.spec,
            annotations: &cx.annotations,
            serves_requests: self.serves_requests,
            spread: (self.is_spread && replicas > 1)
                .then_some(([placement::ZONE, placement::HOST], labels)),
        };
        let pod = &mut self.template["spec"];
        pod["tolerations"] = json!(placement.tolerations());
        pod["affinity"] = json!(placement.affinity());
        if !cx.spec.node_selector.is_empty() {
            pod["nodeSelector"] = json!(cx.spec.node_selector);
        }
    }

    fn annotated(self, volumes: &[Volume]) -> Self {
        let cx = self.cx;
        let local: Vec<_> = volumes
            .iter()
            .filter(|volume| volume.is_local())
            .map(|volume| &*volume.name)
            .collect();
        self.annotate(hypershift!("release-image"), cx.release_image())
            .annotate(
                "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes",
                &local.join(","),
            )
            .annotate(CONFIG_HASH, "")
            .with(cx.annotations.restart_date.as_ref(), |pod, date| {
                pod.annotate(RESTART_DATE, date)
            })
    }

    fn replicated(mut self, replicas: u8, selector: Value) -> Self {
        self.body["spec"]["replicas"] = replicas.into();
        self.body["spec"]["selector"] = selector;
        if self.kind != kinds::DEPLOYMENT {
            return self;
        }
        self.body["spec"]["revisionHistoryLimit"] = 2.into();
        let limits = placement::surge_and_unavailable(replicas, self.serves_requests);
        self.when(replicas > 1, |deployment| {
            deployment.rolling(limits.0, limits.1)
        })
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
